"""Installs, starts and times the systems that Raftline is measured against."""

import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from tests.support.databases import Postgres
from tests.support.waiting import eventually

CACHE = user_cache_path("raftline")


def program(name):
    folder = CACHE / "bench-tools"
    if not (folder / "bin" / name).exists():
        packages = ["etcd", "temporalio-cli"]
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *packages], check=True
        )
    return folder / "bin" / name


def python():
    """The peers' libraries pin their own protobuf, so they get their own environment."""
    folder = CACHE / "bench-workflow-peers"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "dbos", "temporalio"], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _seconds(script, *arguments):
    command = [python(), Path(__file__).with_name(script), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


@contextmanager
def _running(*command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def dbos_seconds(work, count, repeats):
    with Postgres(fsync="on", synchronous_commit="on") as server:
        return _seconds("with_dbos.py", server.create_database().url, work, count, repeats)


def temporal_seconds(work, count, repeats):
    port, temporal = free_port(), program("temporal")
    address = f"127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as folder,
        _running(temporal, "server", "start-dev", "--headless", "-p", port, "-f", f"{folder}/db"),
    ):
        health = [temporal, "operator", "cluster", "health", "--address", address]
        eventually(lambda: subprocess.run(health, capture_output=True).returncode == 0, 60)
        return _seconds("with_temporal.py", address, work, count, repeats)


def _etcd_call(port, path, body, timeout_s):
    request = urllib.request.Request(f"http://127.0.0.1:{port}/v3/{path}", json.dumps(body).encode())
    with suppress(OSError), urllib.request.urlopen(request, timeout=timeout_s) as response:
        return json.load(response)


def etcd_failover_seconds(how=signal.SIGKILL):
    """From the signal to the next acknowledged write, by a client that retries every 50 ms."""
    ports = {f"e{n}": (free_port(), free_port()) for n in range(3)}
    members = ",".join(f"{name}=http://127.0.0.1:{peer}" for name, (_, peer) in ports.items())
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        processes = {}
        for name, (client, peer) in ports.items():
            options = {"name": name, "data-dir": f"{folder}/{name}", "initial-cluster": members}
            options |= dict.fromkeys(
                ["listen-client-urls", "advertise-client-urls"], f"http://127.0.0.1:{client}"
            )
            options |= dict.fromkeys(
                ["listen-peer-urls", "initial-advertise-peer-urls"], f"http://127.0.0.1:{peer}"
            )
            command = [program("etcd"), *(f"--{key}={value}" for key, value in options.items())]
            processes[client] = stack.enter_context(_running(*command))
        write = {"key": "aw==", "value": "dg=="}
        for port in processes:
            eventually(lambda port=port: _etcd_call(port, "kv/put", write, 1), 30)
        statuses = {port: _etcd_call(port, "maintenance/status", {}, 5) for port in processes}
        leader = next(port for port, s in statuses.items() if s["leader"] == s["header"]["member_id"])
        survivor = next(port for port in processes if port != leader)
        began = time.perf_counter()
        processes[leader].send_signal(how)
        while not _etcd_call(survivor, "kv/put", write, 0.05):
            assert time.perf_counter() - began < 30, "etcd elected no leader"
        return time.perf_counter() - began
