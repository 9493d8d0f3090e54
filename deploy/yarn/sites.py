"""The configuration files of the cluster that dev-yarn runs."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

PORTS = (
    "namenode", "namenode_http", "datanode", "datanode_http", "datanode_ipc",
    "rm", "rm_http", "rm_scheduler", "rm_tracker", "rm_admin", "nm", "nm_http", "nm_localizer",
)  # fmt: skip

# These JVMs are small or short-lived, so starting quickly matters more than peak speed.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")

LOGGING = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.hdfs.server.namenode.FSNamesystem.audit=WARN
"""


def write(folder: Path, ports: Mapping[str, int], java_home: Path, mark: str) -> None:
    at = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    conf = folder / "conf"
    write_site(conf / "core-site.xml", core(folder, at))
    write_site(conf / "hdfs-site.xml", hdfs(at))
    write_site(conf / "yarn-site.xml", resource_manager(at) | node_manager(folder, at, java_home, mark))
    write_site(conf / "capacity-scheduler.xml", scheduler())
    (conf / "log4j.properties").write_text(LOGGING)
    # HDFS's jar leaves out its web pages, and its servers refuse to start without their folders.
    for name in ("hdfs", "datanode", "static"):
        (folder / "web" / "webapps" / name).mkdir(parents=True, exist_ok=True)


def write_site(path: Path, properties: Mapping[str, object]) -> None:
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")


def core(folder: Path, at: Mapping[str, str]) -> dict[str, object]:
    return {
        "fs.defaultFS": f"hdfs://{at['namenode']}",
        "hadoop.tmp.dir": folder / "data",
        "ipc.client.connect.retry.interval": 250,
    }


def hdfs(at: Mapping[str, str]) -> dict[str, object]:
    return {
        "dfs.replication": 1,
        "dfs.namenode.http-address": at["namenode_http"],
        "dfs.namenode.safemode.extension": 0,
        "dfs.datanode.hostname": "127.0.0.1",
        "dfs.datanode.address": at["datanode"],
        "dfs.datanode.http.address": at["datanode_http"],
        "dfs.datanode.ipc.address": at["datanode_ipc"],
        "dfs.heartbeat.interval": 1,
        # Closing a file waits this long whenever the DataNode's report is a moment late.
        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 20,
        "dfs.client.block.write.locateFollowingBlock.retries": 12,
    }


def resource_manager(at: Mapping[str, str]) -> dict[str, object]:
    return {
        "yarn.resourcemanager.hostname": "127.0.0.1",
        "yarn.resourcemanager.address": at["rm"],
        "yarn.resourcemanager.webapp.address": at["rm_http"],
        "yarn.resourcemanager.scheduler.address": at["rm_scheduler"],
        "yarn.resourcemanager.resource-tracker.address": at["rm_tracker"],
        "yarn.resourcemanager.admin.address": at["rm_admin"],
        "yarn.resourcemanager.connect.retry-interval.ms": 500,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "yarn.scheduler.minimum-allocation-mb": 128,
    }


def node_manager(folder: Path, at: Mapping[str, str], java_home: Path, mark: str) -> dict[str, object]:
    return {
        "yarn.nodemanager.hostname": "127.0.0.1",
        "yarn.nodemanager.address": at["nm"],
        "yarn.nodemanager.webapp.address": at["nm_http"],
        "yarn.nodemanager.localizer.address": at["nm_localizer"],
        "yarn.nodemanager.log-dirs": folder / "logs" / "containers",
        # Three applications with Spark's defaults: a driver and two executors of 1,408 MB each.
        "yarn.nodemanager.resource.memory-mb": 3 * 3 * 1408,
        "yarn.nodemanager.resource.cpu-vcores": 9,
        "yarn.nodemanager.pmem-check-enabled": "false",
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.container-monitor.enabled": "false",
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        "yarn.nodemanager.env-whitelist": "PATH,LANG,TZ",
        "yarn.nodemanager.admin-env": "MALLOC_ARENA_MAX=4",
        "yarn.nodemanager.admin-env.JAVA_HOME": java_home,
        "yarn.nodemanager.admin-env.JAVA_TOOL_OPTIONS": " ".join(QUICK_JVM),
        "yarn.nodemanager.admin-env.SPARK_LOCAL_IP": "127.0.0.1",
        "yarn.nodemanager.admin-env.SPARK_LOCAL_HOSTNAME": "localhost",
        f"yarn.nodemanager.admin-env.{mark}": folder,
    }


def scheduler() -> dict[str, object]:
    return {
        "yarn.scheduler.capacity.maximum-am-resource-percent": 1.0,
        "yarn.scheduler.capacity.root.queues": "default",
        "yarn.scheduler.capacity.root.default.capacity": 100,
    }
