"""An ingest through a JDBC driver, on a real YARN."""

from tests.support.databases import PASSWORD, USER, maven_jar
from tests.support.yarn import PATIENCE_S, SMALL


def test_an_ingest_on_yarn_reads_every_row_and_moves_its_watermark(jobs, postgres):
    database = postgres.create_database()
    database.execute("CREATE TABLE t AS SELECT id, nullif(id % 9, 0) AS k FROM generate_series(1, 500) id")
    url = f"jdbc:postgresql://127.0.0.1:{postgres.port}/{database.name}?user={USER}"
    driver = maven_jar("org.postgresql", "postgresql", "42.7.4")
    jobs.client.add_connection("jdbc", url, password=PASSWORD, driver=driver)
    incremental = {"column": "id", "initial": 101}
    action = {"connection": "jdbc", "table": "t", "split_by": "k", "incremental": incremental}
    run = jobs.run({"t": {"ingest": action, "engine": "yarn", "spark_options": SMALL}})
    task = run.wait(PATIENCE_S).task("t")
    assert (task.state, task.rows, task.output.watermark) == ("succeeded", 400, 500), task.reason
    assert task.attempts[0].yarn_id and PASSWORD not in run.logs("t")
