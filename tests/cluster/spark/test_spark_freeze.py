"""A warm JVM on a node that loses its lease, at a site whose default file system is HDFS."""

import socket

import psutil

from tests.support.cluster import Cluster, eventually
from tests.support.spark import prepare_spark, succeeded, write_folder

CORE_SITE = """<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://127.0.0.1:{port}</value></property>
</configuration>"""
SCRIPT = """
    import os, sys
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    print("JVM", spark._jvm.java.lang.ProcessHandle.current().pid())
    if os.environ["RAFTLINE_ATTEMPT"] == "1":
        spark._jvm.java.lang.Thread.sleep(600_000)
    spark.range(3).write.parquet(sys.argv[1])
"""


def test_the_jvm_freezes_with_its_task_and_the_next_attempt_writes_to_local_storage(tmp_path):
    prepare_spark()
    workflow = {"name": "frozen", "tasks": {"t": {"spark": {"app": "job.py", "args": ["${output}"]}}}}
    with socket.socket() as no_name_node:
        no_name_node.bind(("127.0.0.1", 0))
        core_site = CORE_SITE.format(port=no_name_node.getsockname()[1])
        env = {"HADOOP_CONF_DIR": str(write_folder(tmp_path / "site", {"core-site.xml": core_site}))}
        with Cluster(tmp_path, settings={"lease": "3s"}, env=env) as cluster:
            handle = cluster.client().run(workflow, folder=write_folder(tmp_path / "app", {"job.py": SCRIPT}))
            eventually(lambda: handle.status().tasks[0].attempts and "JVM " in handle.logs("t"), 200, 0.3)
            jvm = psutil.Process(int(handle.logs("t").split("JVM ")[1].split()[0]))
            node = handle.status().tasks[0].attempts[0].node

            cluster.pause_service(node)
            eventually(lambda: jvm.status() == psutil.STATUS_STOPPED)
            (task,) = succeeded(handle).tasks
            assert ([attempt.outcome for attempt in task.attempts], task.rows) == (["lost", "succeeded"], 3)
            cluster.resume_service(node)
            eventually(lambda: not jvm.is_running())
