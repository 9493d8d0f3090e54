"""A real node on a disk that fills up or goes bad stops and says why, and gives no wrong answer."""

import contextlib
import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from raftline.errors import RaftlineError
from tests.support.cluster import Cluster, eventually

QUICK = {"name": "quick", "params": {"text": ""}, "tasks": {"a": {"command": "true"}}}
UP = [sys.executable, "-m", "raftline_node", "up", "--detach"]


class SmallDiskCluster(Cluster):
    """One node whose home is a small tmpfs. It is mounted in a namespace that ends with the test."""

    def __init__(self, tmp):
        super().__init__(tmp, nodes=1)
        is_root = os.geteuid() == 0
        unshare = ["unshare", "--mount", *([] if is_root else ["--user", "--map-root-user"])]
        script = 'mount -t tmpfs -o size=48m tmpfs "$0" && echo && exec cat'
        self._holder = subprocess.Popen(
            [*unshare, "sh", "-c", script, tmp], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline(), "This test needs root or unprivileged user namespaces."
        as_root = [] if is_root else ["--user", "--preserve-credentials"]
        self._prefix = ["nsenter", f"--target={self._holder.pid}", "--mount", *as_root]
        self.home = Path(f"/proc/{self._holder.pid}/root{self.home}")

    def __exit__(self, *failure):
        super().__exit__(*failure)
        self._holder.communicate()

    def run(self, command, **options):
        return super().run([*self._prefix, *command], **options)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with SmallDiskCluster(tmp_path_factory.mktemp("disk")) as cluster:
        yield cluster


def refused_start(cluster):
    done = cluster.run(UP, check=False)
    assert done.returncode != 0 and not cluster.is_running("n1")
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_a_full_disk_stops_the_node_and_loses_no_acknowledged_run(cluster):
    client, ballast = cluster.client(resilience_timeout=0), cluster.home / "ballast"
    acknowledged = [client.run(QUICK).wait().id]
    with pytest.raises(OSError) as full, ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    assert full.value.errno == errno.ENOSPC

    with contextlib.suppress(RaftlineError):
        for number in range(200):
            acknowledged.append(client.run(QUICK, {"text": f"{number:04}" * 20_000}).id)
    eventually(lambda: not cluster.is_running("n1"))
    assert any(cause in cluster.log("n1") for cause in ("disk is full", "No space left"))

    ballast.unlink()
    cluster.start()
    client = cluster.client()
    assert set(acknowledged) <= {run.id for run in client.runs(limit=None)}
    assert client.run(QUICK).wait().state == "succeeded"


@pytest.mark.parametrize("pattern", ["raft/journal.db", "state/state-*.db"])
def test_a_damaged_page_stops_the_node_and_names_the_file(cluster, pattern):
    cluster.stop()
    (path,) = cluster.folder("n1").glob(pattern)
    files = {file: file.read_bytes() for file in path.parent.glob(f"{path.name}*")}
    for file, sound in files.items():
        file.write_bytes(sound[:4096] + bytes(byte ^ 0x55 for byte in sound[4096:8192]) + sound[8192:])
    assert path.name in refused_start(cluster)
    for file, sound in files.items():
        file.write_bytes(sound)
    cluster.start()
    assert cluster.client().run(QUICK).wait().state == "succeeded"
