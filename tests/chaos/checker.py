"""Compares what tasks wrote with what clients were told. It shares no code with Raftline.

Tasks append their marks to one file, so the order of its lines is the order of events, with no clock.
"""

from collections import defaultdict
from typing import NamedTuple


class Mark(NamedTuple):
    position: int
    kind: str  # start, beat, end or fail
    submission: int
    run: str
    task: str
    attempt: int
    node: str
    # The attempt of the task `first` whose variable this one was given.
    saw: str


def parse_marks(text):
    marks = []
    for position, line in enumerate(text.splitlines()):
        kind, submission, run, task, attempt, node, saw = line.split()
        marks.append(Mark(position, kind, int(submission), run, task, int(attempt), node, saw))
    return marks


def find_violations(marks, acknowledged, told, final):
    """`acknowledged` maps each submission to its run's id.

    `told` and `final` map run ids to what a client saw when the run ended, and once all was over:
    {"state": ..., "tasks": {name: {"after": [...], "attempts": [[node, outcome], ...]}}}.
    """
    by_run = defaultdict(lambda: defaultdict(list))
    for mark in marks:
        by_run[mark.run][mark.task].append(mark)
        if mark.kind == "start" and acknowledged.get(mark.submission) != mark.run:
            yield f"duplicate run: submission {mark.submission} also ran as {mark.run}"
    for run in final.keys() - set(acknowledged.values()):
        yield f"duplicate run: no client was told of {run}"
    for run in acknowledged.values():
        if run not in final:
            yield f"lost run: {run}"
            continue
        if final[run]["state"] in ("queued", "running"):
            yield f"stuck run: {run} is {final[run]}"
        elif final[run]["state"] != "succeeded":
            yield f"failed run: {run} is {final[run]}"
        elif told.get(run) != final[run]:
            yield f"false status: {run} was {told.get(run)}, and is {final[run]}"
        else:
            yield from _check_status(run, final[run]["tasks"], by_run[run])
    for run, tasks in by_run.items():
        for task, its_marks in tasks.items():
            yield from _check_attempts(f"{run} {task}", its_marks)


def _check_attempts(where, marks):
    started, newest = set(), 0
    for mark in marks:
        if mark.kind == "start":
            if mark.attempt in started:
                yield f"started twice: {where}, attempt {mark.attempt}"
            started.add(mark.attempt)
        if mark.attempt < newest:
            yield f"two at once: {where}, attempts {mark.attempt} and {newest}, at line {mark.position + 1}"
            return
        newest = mark.attempt


def _check_status(run, tasks, marks):
    for name, task in tasks.items():
        where, attempts = f"{run} {name}", task["attempts"]
        outcomes = [outcome for _, outcome in attempts]
        if outcomes[-1:] != ["succeeded"] or not set(outcomes[:-1]) <= {"lost", "failed"}:
            yield f"false status: {where} has the outcomes {outcomes}"
        for number, outcome in enumerate(outcomes, 1):
            proof = {"succeeded": "end", "failed": "fail"}.get(outcome)
            if proof and not any(mark.kind == proof and mark.attempt == number for mark in marks[name]):
                yield f"false status: {where}, attempt {number}, is {outcome} and wrote no {proof} mark"
        for mark in marks[name]:
            if mark.attempt > len(attempts) or attempts[mark.attempt - 1][0] != mark.node:
                yield f"false status: {where} does not show attempt {mark.attempt} on {mark.node}"
        for before in task["after"] if marks[name] else ():
            if any(mark.position > marks[name][0].position for mark in marks[before]):
                yield f"out of order: {where} began before {before} was over"
            winner = str(len(tasks[before]["attempts"]))
            if before == "first" and any(mark.saw != winner for mark in marks[name]):
                yield f"stale result: {where} did not get the variable of attempt {winner} of {before}"
