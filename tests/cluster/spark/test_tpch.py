"""All of TPC-H as one workflow, against DuckDB's results."""

import decimal
import importlib.resources
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest

from tests.support.cluster import Cluster, eventually
from tests.support.spark import by_name, prepare_spark, succeeded

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]


def comparable(rows):
    """The two engines give an average different numbers of digits."""
    return [[float(v) if isinstance(v, decimal.Decimal) else v for v in row] for row in rows]


def test_22_queries_match_with_a_node_killed_on_the_way(tmp_path):
    data = tmp_path / "data"
    generate = [Path(sys.executable).with_name("tpchgen-cli"), "parquet", "-s", "0.01", "--output-dir", data]
    subprocess.run(generate, check=True, capture_output=True)
    reference = duckdb.connect(config={"autoinstall_known_extensions": False})
    (extension,) = importlib.resources.files("duckdb_extension_tpch").glob("**/tpch.duckdb_extension")
    reference.load_extension(str(extension))
    for table in TABLES:
        reference.read_parquet(str(data / f"{table}.parquet")).create_view(table)
    queries = {f"q{n}": text for n, text in reference.sql("FROM tpch_queries()").fetchall()}
    assert len(queries) == 22

    extract = {table: {"command": f'cp "{data}/{table}.parquet" "$RAFTLINE_OUTPUT"'} for table in TABLES}
    report = {
        name: {"sql": text, "inputs": [t for t in TABLES if t in text]} for name, text in queries.items()
    }
    phases = [{"name": "extract", "tasks": extract}, {"name": "report", "tasks": report}]
    prepare_spark()
    with Cluster(tmp_path, nodes=3, slots=1, settings={"lease": "3s"}) as cluster:
        client = cluster.client()
        handle = client.run({"name": "tpch", "phases": phases})

        def busy_node():
            tasks = [task for task in client.status(handle.id).tasks if task.name in queries]
            running = [task for task in tasks if task.state == "running" and task.attempts[-1].pid]
            return (
                any(task.state == "succeeded" for task in tasks) and running and running[-1].attempts[-1].node
            )

        cluster.kill_node(eventually(busy_node, 300, 0.2))
        tasks = by_name(succeeded(handle))

    outcomes = [attempt.outcome for task in tasks.values() for attempt in task.attempts]
    assert "lost" in outcomes
    assert outcomes.count("succeeded") == len(tasks)
    for name, text in queries.items():
        ours = comparable(
            row.values() for row in pyarrow.parquet.read_table(tasks[name].output.uri).to_pylist()
        )
        theirs = comparable(reference.sql(text).fetchall())
        assert len(ours) == len(theirs) == tasks[name].rows > 0, name
        for row, expected in zip(ours, theirs, strict=True):
            numbers = [pytest.approx(v, abs=1e-5) if isinstance(v, float) else v for v in expected]
            assert row == numbers, name
