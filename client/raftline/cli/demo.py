"""`raftline demo`: a Spark pipeline that finishes although its cluster's leader is killed."""

import os
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import typer

from raftline.cli import describe
from raftline.cli.common import Json, command, connect
from raftline.cli.following import note_log_tails, watch
from raftline.cli.hosting import require_node_extra, throwaway_cluster
from raftline.cli.output import note, print_json, print_table
from raftline.client import Client
from raftline.errors import InvalidRequestError
from raftline.results import Run

_WORKFLOW = Path(__file__).parent.parent / "examples" / "demo" / "workflow.yaml"
_ORDERS = 200_000


@command("demo", "")
def demo(as_json: Json = False) -> None:
    """Watch a Spark pipeline finish while its cluster's leader is killed.

    It starts three nodes in a temporary folder, kills the leader with SIGKILL while Spark runs, checks
    the output, and removes everything.
    """
    require_node_extra()
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InvalidRequestError(
            "Spark needs Java 17 or later. On Debian or Ubuntu: apt install default-jre-headless"
        )
    note("Starting three nodes.")
    with throwaway_cluster(nodes=3) as home, connect("60s", home=home) as client:
        (scratch := home / "demo").mkdir()
        note(f"{client.cluster_status().leader} is the leader. Submitting a pipeline with a PySpark task.")
        run, killed = _run_through_a_kill(client, scratch)
        note_log_tails(client, run)
        note(describe.run_outcome(run))
        if run.state != "succeeded":
            raise typer.Exit(1)
        revenue = dict(sorted((region, cents) for region, cents in client.show(run.id, "revenue").rows))
        starts = Counter((scratch / "starts").read_text().split())
        note("Stopping the nodes.")
    checks = {
        "The leader was killed while Spark ran": killed is not None,
        "Spark's sums equal the same sums in plain Python": revenue == _revenue_in_plain_python(),
        "No finished task ran twice": _none_ran_twice(run, starts),
    }
    if as_json:
        print_json(
            {
                "ok": all(checks.values()),
                "killed": killed,
                "revenue_cents": revenue,
                "starts": starts,
                "run": run,
            }
        )
    else:
        print_table(
            ["REGION", "REVENUE"], ([region, f"{cents / 100:,.2f}"] for region, cents in revenue.items())
        )
        print()
        print_table(
            ["RESULT", "CHECK"], (["ok" if held else "failed", check] for check, held in checks.items())
        )
        note(
            "\nNext, your own:  raftline init hello && raftline run hello/workflow.yaml --local",
            trusted=True,
        )
    raise typer.Exit(0 if all(checks.values()) else 1)


def _run_through_a_kill(client: Client, scratch: Path) -> tuple[Run, str | None]:
    handle = client.run(_WORKFLOW, {"orders": _ORDERS, "scratch": scratch})
    ended = threading.Event()

    def kill_midway() -> str | None:
        while not (scratch / "midway").exists():
            if ended.wait(0.05):
                return None
        try:
            return _kill_leader(client, handle.status())
        finally:
            (scratch / "killed").touch()

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_midway)
        try:
            run = watch(client, handle.id)
        finally:
            ended.set()
    return run, killing.result()


def _kill_leader(client: Client, run: Run) -> str:
    cluster = client.cluster_status()
    leader, worker = cluster.node(cluster.leader), run.task("revenue").attempts[-1].node
    note(f"Spark is at work on {worker}. Killing the leader, {leader.name}, with SIGKILL.")
    killed_at_s = time.monotonic()
    for pid in (leader.manager_pid, leader.pid):  # The manager first, or it would restart the service.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    while (successor := client.cluster_status().leader) == leader.name:
        time.sleep(0.01)
    note(f"{successor} is the new leader, {time.monotonic() - killed_at_s:.2f} s later.")
    if worker == leader.name:
        note(
            "The Spark task died with that node. It starts again elsewhere once the node's lease has lapsed."
        )
    else:
        note("The Spark task was not disturbed.")
    return leader.name


def _revenue_in_plain_python() -> dict[str, int]:
    revenue: Counter[str] = Counter()
    for order in range(1, _ORDERS + 1):
        if order % 13:
            revenue[("north", "east", "south", "west")[order % 7 % 4]] += order * 7919 % 20000 + 100
    return dict(revenue)


def _none_ran_twice(run: Run, starts: Counter[str]) -> bool:
    """Only an attempt that was lost with its node may account for a further start."""
    lost = Counter(task.name for task in run.tasks for attempt in task.attempts if attempt.outcome == "lost")
    return all(1 <= starts[task.name] <= 1 + lost[task.name] for task in run.tasks)
