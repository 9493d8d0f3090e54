"""What a client sees while nodes die, freeze and lose their quorum."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import Cluster, eventually


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("failover")) as cluster:
        yield cluster


@pytest.fixture
def cluster(started):
    started.start()
    return started


@pytest.mark.parametrize("fault", ["kill_node", "pause_service"])
def test_submitting_through_the_leaders_end_gives_no_error_and_no_duplicate(cluster, fault):
    # Its one task is skipped, so that the test spends its time on submissions.
    workflow = {"name": fault, "params": {"go": False}, "tasks": {"a": {"command": "true", "when": "go"}}}
    leader = cluster.leader()
    client = cluster.client(address=cluster.addresses[leader])
    client.cluster_status()
    acknowledged, enough = [], threading.Event()

    def submit():
        while not enough.is_set():
            acknowledged.append(client.run(workflow).id)

    with ThreadPoolExecutor(16) as pool:
        submitters = [pool.submit(submit) for _ in range(16)]
        try:
            eventually(lambda: len(acknowledged) > 200)
            getattr(cluster, fault)(leader)
            before = len(acknowledged)
            eventually(lambda: len(acknowledged) > before + 200 or any(each.done() for each in submitters))
        finally:
            enough.set()
            if fault == "pause_service":
                cluster.resume_service(leader)
    for each in submitters:
        each.result()
    assert sorted(run.id for run in client.runs(workflow=fault, limit=None)) == sorted(acknowledged)


def test_a_log_and_a_watch_go_on_with_no_gap_or_repeat_when_their_node_dies(cluster, tmp_path):
    count = 'i=0; until test -e "$gate"; do echo $((i += 1)); sleep 0.01; done; echo end'
    handle = cluster.client().run(
        {"params": {"gate": str(tmp_path / "gate")}, "tasks": {"a": {"command": count}}}
    )
    runner = eventually(lambda: handle.status().tasks[0].attempts)[0].node
    serving = next(name for name in cluster.names if name != runner)
    client = cluster.client(address=cluster.addresses[serving])
    log, watch = client.stream_logs(handle.id, "a"), client.watch(handle.id)
    text = next(log)
    assert next(watch).state == "running"
    cluster.kill_node(serving)
    while text.count("\n") < 100:
        text += next(log)
    (tmp_path / "gate").touch()
    *numbers, end = (text + "".join(log)).split()
    assert (numbers, end) == ([str(n + 1) for n in range(len(numbers))], "end")
    assert list(watch)[-1].state == "succeeded"


def test_with_no_quorum_the_cli_says_so_and_exits_3_at_its_timeout(cluster, tmp_path):
    (tmp_path / "w.yaml").write_text("tasks: {a: {command: 'true'}}")
    cluster.kill_node("n1")
    cluster.kill_node("n2")
    began = time.monotonic()
    done = cluster.cli("run", tmp_path / "w.yaml", check=False, env={"INFA_CLIENT_RESILIENCE_TIMEOUT": "6"})
    assert time.monotonic() - began >= 6
    assert (done.returncode, done.stdout) == (3, "")
    assert all(words in done.stderr for words in ("Retrying", "no quorum", "timeout of 6 s"))


def test_the_clusters_limit_caps_the_timeout_and_down_ends_all_retrying(cluster):
    cluster.cli("cluster", "config", "resilience_limit", "2s")
    for name in cluster.names:
        cluster.kill_node(name)
    done = cluster.cli("runs", "--resilience-timeout", "1h", check=False)
    assert done.returncode == 3 and "timeout of 2 s" in done.stderr
    cluster.cli("down")
    done = cluster.cli("runs", check=False)
    assert done.returncode == 3 and "raftline up" in done.stderr and "Retrying" not in done.stderr
