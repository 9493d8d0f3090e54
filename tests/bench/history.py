"""How a cluster with a long queue and a long history compares with an empty one."""

import signal
import statistics
import time

from tests.bench.control import chain_of, cluster_of, failover_seconds, submit_seconds
from tests.bench.report import figure, ratio, timed
from tests.support.cluster import eventually

HELPING = 100_000


def measure(cluster, client, label):
    submit = statistics.median(submit_seconds(cluster, 2_000))
    figure(f"{label}: submissions", [2_000 / submit], "/s")
    listing = figure(f"{label}: list 50 runs", [1e3 * s for s in timed(client.runs, 20)], "ms")
    kills = [1e3 * failover_seconds(cluster, client, signal.SIGKILL) for _ in range(5)]
    cluster.start()
    return submit, listing, figure(f"{label}: failover", kills, "ms")


def abort_all(client):
    client.abort_all()
    eventually(lambda: not client.cluster_status().queued_runs, 120)


def history():
    """100,000 queued and 1,000,000 ended runs, three nodes. The ended runs were aborted while queued."""
    with cluster_of(3, 0) as cluster:
        client = cluster.client()
        empty = measure(cluster, client, "empty")
        leader, term = cluster.leader(), client.cluster_status().term
        behind = next(name for name in cluster.names if name != leader)
        cluster.kill_node(behind)
        for helping in range(1, 11):
            client.run_many(chain_of(3), [{}] * HELPING)
            abort_all(client)
            if helping in (1, 2, 10):
                memory = cluster.service(leader).memory_info().rss / 1e6
                figure(f"the leader's memory after {helping * HELPING:,} ended runs", [memory], "MB")
        client.run_many(chain_of(3), [{}] * HELPING)
        began = time.perf_counter()
        cluster.start()
        cluster.client(behind).runs()
        figure("a node catches up from a snapshot", [time.perf_counter() - began], "s")
        figure("elections while filling and catching up", [client.cluster_status().term - term], "")
        full = measure(cluster, client, "full")
    for what, before, after in zip(("submit", "list", "failover"), empty, full, strict=True):
        ratio(f"{what}, speed of the empty cluster", before / after, 0.5)
