"""docs/getting-started.md, followed word for word. Installing and the demo have tests of their own."""

import re
import sys
import zipfile
from pathlib import Path

from tests.support.cluster import Cluster

GUIDE = (Path(__file__).parents[2] / "docs/getting-started.md").read_text()
JOB = """
import sys, helpers
from pyspark.sql import SparkSession
print(helpers.WORD, sys.argv[1], SparkSession.builder.getOrCreate().conf.get("spark.sql.shuffle.partitions"))
"""


def test_the_guide_works_as_written(tmp_path):
    parts = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", GUIDE, re.M))
    blocks = {title: re.findall(r"^```\w+\n(.*?)^```", text, re.M | re.S) for title, text in parts.items()}
    del blocks["Install"], blocks["See a failover"]
    cluster = Cluster(tmp_path, env={"BROWSER": "true"})
    cluster.env["PATH"] = f"{Path(sys.executable).parent}:{cluster.env['PATH']}"

    def shell(lines, run_id="", **options):
        lines = lines.replace("RUN", run_id[:6]).replace("raftline up", "raftline up --port 0")
        return cluster.run(["sh", "-ec", lines], cwd=tmp_path, **options)

    try:
        alone, on_a_cluster, looking = blocks["Run a workflow"]
        assert "The best region since 2027-01-01 is" in shell(alone).stderr
        run_id = shell(on_a_cluster).stdout.split()[-1]
        seen = shell(looking, run_id).stdout
        assert "The best region since 2027-01-03 is south" in seen and "305.09" in seen

        file = tmp_path / "hello/workflow.yaml"
        sound = file.read_text()
        file.write_text(re.sub("command: .*", "command: exit 1", sound))
        failed = shell("raftline run hello/workflow.yaml", check=False)
        run_id = failed.stdout.strip()
        assert failed.returncode == 1 and f"recover {run_id} --workflow hello/workflow.yaml" in failed.stderr
        file.write_text(sound)
        shell(*blocks["Recover from a failure"], run_id)
        assert [task.name for task in cluster.client().status(run_id).tasks if task.attempts[1:]] == [
            "report"
        ]

        (tmp_path / "job.py").write_text(JOB)
        with zipfile.ZipFile(tmp_path / "lib.zip", "w") as library:
            library.writestr("helpers.py", "WORD = 'zipped'")
        run_id = shell(*blocks["Bring your own Spark job"]).stdout.strip()
        assert "zipped 2027-01-02 8" in cluster.cli("logs", run_id).stdout

        assert cluster.run([sys.executable, "-c", *blocks["From Python"]], cwd=tmp_path).stdout == "south\n"
        shell(*blocks["Stop"])
        assert not any(map(cluster.is_running, cluster.names))
    finally:
        cluster.__exit__()
    assert [title for title, found in blocks.items() if found] == [
        "Run a workflow",
        "Recover from a failure",
        "Bring your own Spark job",
        "From Python",
        "Stop",
    ], "The guide has examples that this test does not run."
