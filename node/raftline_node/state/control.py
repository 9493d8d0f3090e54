"""Stops runs: cancel and abort."""

from raftline.v1 import run_pb2 as pb
from raftline.v1 import run_service_pb2 as api
from raftline_node.state import progress
from raftline_node.state.caller import Caller
from raftline_node.state.errors import CONFLICT, INVALID, Refusal
from raftline_node.state.machine import command
from raftline_node.state.model import State
from raftline_node.state.run import RUNNING, Run, state_name
from raftline_node.v1.state_pb2 import HALT_ABORT, HALT_CANCEL


def own_run(state: State, prefix: str, caller: Caller) -> Run:
    run = state.find_run(prefix)
    caller.require_owner(run.header.user, f"run {run.id}")
    return run


@command(api.CancelRunRequest)
def cancel(state: State, body: api.CancelRunRequest, caller: Caller) -> api.CancelRunResponse:
    run = own_run(state, body.run, caller)
    if not run.live and run.header.state != pb.RUN_STATE_CANCELED:
        raise Refusal(CONFLICT, f"run {run.id} has already ended: it is {state_name(run.header.state)}")
    if run.live and run.record.halt < HALT_CANCEL:
        run.note(state.now_ms, "cancel", "running tasks finish, and nothing new starts", user=caller.user)
        progress.halt(state, run, HALT_CANCEL, f"canceled by {caller.user}")
        progress.advance(state, run)
    return api.CancelRunResponse(run_id=run.id)


@command(api.AbortRunRequest)
def abort(state: State, body: api.AbortRunRequest, caller: Caller) -> api.AbortRunResponse:
    if body.all and body.run:
        raise Refusal(INVALID, "name one run or ask for all, not both")
    if body.all:
        runs = abort_all(state, caller)
    else:
        runs = [own_run(state, body.run, caller)]
        if runs[0].header.state == pb.RUN_STATE_SUCCEEDED:
            raise Refusal(CONFLICT, f"run {runs[0].id} has already succeeded")
        _abort(state, runs[0], caller)
    return api.AbortRunResponse(count=len(runs), run_ids=[run.id for run in runs[:1000]])


def abort_all(state: State, caller: Caller) -> list[Run]:
    runs = [run for run in state.runs.values() if caller.is_admin or run.header.user == caller.user]
    # Held runs go first, so that none is let in by the end of the run ahead of it.
    runs.sort(key=lambda run: (run.record.admitted, run.record.seq))
    for run in runs:
        _abort(state, run, caller)
    return runs


def _abort(state: State, run: Run, caller: Caller) -> None:
    if run.record.halt == HALT_ABORT:
        return
    run.note(state.now_ms, "abort", "running tasks are killed, and it cannot be recovered", user=caller.user)
    progress.halt(state, run, HALT_ABORT, f"aborted by {caller.user}")
    if not run.live:
        progress.end(state, run, pb.RUN_STATE_ABORTED)
        return
    for index in run.plan.members[run.record.phase]:
        if run.tasks[index].state == RUNNING:
            task = state.edit(run, index)
            task.stop, task.wants_submitter = True, False
            state.topics.update(("unplaced", "node:" + task.placement.node))
    progress.advance(state, run)
