"""One campaign: three nodes on hosts of their own, steady load, one fault after another, then the check."""

import asyncio
import json
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass

from tests.chaos import checker
from tests.chaos.faults import KINDS, Faults
from tests.chaos.load import Load
from tests.support.hosts import HostCluster

# A short lease, so that many faults outlast it, and no limit that would end a run or a node for good.
SETTINGS = {"lease": "2s", "max_recoveries": 1000, "restart.max": 1000}
# Within the lease, past it, and past the leader's margin too.
HOLDS_S = (0.3, 1, 3, 5.5, 5.5)
CALM_S = 1.5
SETTLE_S = 120
# A later fault would free a stuck run and hide it, so this often the faults wait for the open runs to end.
LULL_EVERY_S = 90


@dataclass
class Result:
    faults: Counter
    runs: int
    outcomes: Counter
    violations: list
    slowest_s: float


def run_campaign(folder, seconds, seed, runs_per_second=7.0, say=print):
    """The seed fixes the faults and the runs, but not the timing of real processes."""
    marks = folder / "marks"
    marks.touch()
    with HostCluster(folder, slots=8, settings=SETTINGS) as cluster:
        faults, load, final = asyncio.run(_drive(cluster, marks, seconds, seed, runs_per_second, say))
        crashes = [
            f"crash: {name} logged {line[:2000]}"
            for name in cluster.names
            for path in cluster.folder(name).glob("node.log*")
            for line in path.read_text(errors="replace").splitlines()
            if '"exception"' in line
        ]
    history = {"acknowledged": load.acknowledged, "told": load.told, "final": final}
    (folder / "history.json").write_text(json.dumps(history))
    violations = checker.find_violations(checker.parse_marks(marks.read_text()), **history)
    tasks = (task for run in final.values() for task in run["tasks"].values())
    outcomes = Counter(outcome for task in tasks for _, outcome in task["attempts"])
    violations = [*violations, *load.errors, *crashes]
    return Result(faults, len(load.acknowledged), outcomes, violations, load.slowest_s)


async def _drive(cluster, marks, seconds, seed, runs_per_second, say):
    load = Load(cluster, marks, random.Random(f"load {seed}"))
    given_up = threading.Event()
    hurting = asyncio.create_task(asyncio.to_thread(_hurt, cluster, load, seconds, seed, given_up, say))
    try:
        await load.submit_until(hurting.done, runs_per_second)
    finally:
        given_up.set()
    return await hurting, load, await load.settle(SETTLE_S)


def _hurt(cluster, load, seconds, seed, given_up, say):
    rng = random.Random(f"faults {seed}")
    faults, counts, deck = Faults(cluster), Counter(), []
    began_s = lull_s = time.monotonic()

    def note(what):
        say(f"{time.monotonic() - began_s:6.1f} s  {len(load.told):6} runs done  {what}")

    def strike():
        victims = rng.sample(cluster.names, len(cluster.names))
        if rng.random() < 0.5:
            victims.sort(key=cluster.leader().__ne__)
        hold_s = rng.choice(HOLDS_S)
        # Now and then two at once, which may cost the quorum.
        for victim in victims[: rng.choice((1, 1, 2))]:
            # From a shuffled deck, so that a short campaign too has many kinds.
            deck[:] = deck or rng.sample(KINDS, len(KINDS))
            if faults.cause(deck[-1], victim):
                counts[deck[-1]] += 1
                note(f"{deck.pop()} {victim}, for {hold_s} s")
        given_up.wait(hold_s)

    while not given_up.wait(CALM_S) and time.monotonic() - began_s < seconds:
        # A node that won't start is a finding, and must not cost the history its check.
        for step in (strike, faults.mend):
            try:
                step()
            except Exception as error:
                load.errors.append(f"cluster error: {error!r}")
                note(load.errors[-1])
        if time.monotonic() - lull_s > LULL_EVERY_S:
            note("no faults until the open runs have ended")
            load.expect_open_runs_to_end(SETTLE_S, given_up)
            lull_s = time.monotonic()
    return counts
