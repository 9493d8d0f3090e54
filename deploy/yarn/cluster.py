"""Starts and stops the daemons of the cluster that dev-yarn runs."""

import contextlib
import fcntl
import getpass
import hashlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from . import sites

POM = Path(__file__).resolve().with_name("pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "raftline"
START_TIMEOUT_S = 240
DAEMONS = {
    "namenode": "org.apache.hadoop.hdfs.server.namenode.NameNode",
    "datanode": "org.apache.hadoop.hdfs.server.datanode.DataNode",
    "resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
}
OPENS = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.lang", "java.nio", "sun.nio.ch")]
# Every process of a cluster inherits this variable, which is how `down` finds containers.
MARK = "RAFTLINE_DEV_YARN"

# Their daemons may not have bound them yet.
_given_ports: set[int] = set()


def find_tool(name: str) -> Path:
    found = shutil.which(name)
    if not found:
        sys.exit(f"dev-yarn needs `{name}` on the PATH.")
    return Path(found).resolve()


def java_home() -> Path:
    return Path(os.environ.get("JAVA_HOME") or find_tool("java").parents[1])


def fetch_jars() -> Path:
    jars = CACHE / f"hadoop-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "hadoop.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            print("Fetching Hadoop's servers with Maven (100 MB, once)", file=sys.stderr)
            partial = jars.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            if subprocess.run([find_tool("mvn"), "-q", "-B", "-f", POM, *goal], stdout=sys.stderr).returncode:
                sys.exit("Maven could not fetch Hadoop.")
            partial.rename(jars)
    return jars


def free_ports(count: int) -> list[int]:
    """Ports below the ephemeral range, so that no outgoing connection takes a stopped daemon's."""
    ports: list[int] = []
    for port in range(random.randrange(20000, 32000), 32768):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given_ports:
                ports.append(port)
        if len(ports) == count:
            _given_ports.update(ports)
            return ports
    sys.exit("There are not enough free ports.")


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.conf = self.folder / "conf"
        self.environment = os.environ | {MARK: str(self.folder)}

    def up(self) -> None:
        if not (self.folder / "data" / "dfs" / "name").exists():
            self.configure()
            self.format()
        try:
            self.start(*DAEMONS)
            user = getpass.getuser()
            self.ask("namenode_http", f"/webhdfs/v1/user/{user}?op=MKDIRS&user.name={user}", "PUT")
        except BaseException:
            self.down()
            raise

    def configure(self) -> None:
        for name in ("conf", "logs", "pids"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        ports = dict(zip(sites.PORTS, free_ports(len(sites.PORTS)), strict=True))
        sites.write(self.folder, ports, java_home(), MARK)
        (self.folder / "ports.json").write_text(json.dumps(ports))

    def format(self) -> None:
        if self.launch("namenode", "-format", "-nonInteractive").wait():
            sys.exit(f"Could not format HDFS: see {self.folder}/logs/namenode.log")

    def down(self) -> None:
        self.stop(*DAEMONS)
        mark = f"{MARK}={self.folder}".encode()
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if mark in environ.read_bytes().split(b"\0"):
                    os.kill(int(environ.parent.name), signal.SIGKILL)

    def start(self, *daemons: str) -> None:
        started = {daemon: self.launch(daemon) for daemon in daemons if not self.pid(daemon)}

        def ready() -> bool:
            for daemon, process in started.items():
                if process.poll() is not None:
                    sys.exit(f"The {daemon} stopped: see {self.folder}/logs/{daemon}.log")
            return all(self.serves(daemon) for daemon in daemons)

        wait_until(ready, f"Hadoop did not start: see {self.folder}/logs")

    def stop(self, *daemons: str) -> None:
        for pid in filter(None, map(self.pid, daemons)):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not any(map(self.pid, daemons)), "Hadoop did not stop")

    def launch(self, daemon: str, *arguments: str) -> subprocess.Popen[bytes]:
        java = [str(java_home() / "bin" / "java"), f"-Ddev-yarn={self.folder}/{daemon}", "-Xmx512m"]
        options = [*sites.QUICK_JVM, *OPENS, f"-Dhadoop.log.dir={self.folder}/logs"]
        with (self.folder / "logs" / f"{daemon}.log").open("ab") as log:
            process = subprocess.Popen(
                [*java, *options, DAEMONS[daemon], *arguments],
                env=self.environment | {"CLASSPATH": f"{self.conf}:{fetch_jars()}/*:web"},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.folder / "pids" / daemon).write_text(str(process.pid))
        return process

    def pid(self, daemon: str) -> int | None:
        """The daemon's process id, unless it has ended or the id now belongs to something else."""
        file = self.folder / "pids" / daemon
        if not file.exists():
            return None
        listing = subprocess.run(["ps", "-ww", "-o", "args=", "-p", file.read_text()], capture_output=True)
        return int(file.read_text()) if os.fsencode(self.folder / daemon) in listing.stdout else None

    def serves(self, daemon: str) -> bool:
        try:
            if daemon in ("resourcemanager", "nodemanager"):
                metrics = json.loads(self.ask("rm_http", "/ws/v1/cluster/metrics"))["clusterMetrics"]
                return daemon == "resourcemanager" or bool(metrics["activeNodes"])
            query = "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
            state = json.loads(self.ask("namenode_http", query))["beans"][0]
            return daemon == "namenode" or (state["NumLiveDataNodes"] and state["FSState"] == "Operational")
        except (OSError, LookupError, ValueError):
            return False

    def url(self, port: str) -> str:
        return f"http://127.0.0.1:{json.loads((self.folder / 'ports.json').read_text())[port]}"

    def ask(self, port: str, path: str, method: str = "GET") -> bytes:
        request = urllib.request.Request(self.url(port) + path, None, {"Accept": "application/json"})
        request.method = method
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as reply:
            return bytes(reply.read())


def wait_until(condition: Callable[[], bool], failure: str) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(failure)
        time.sleep(0.3)
