"""Commands that stop, resume and remove runs."""

from pathlib import Path
from typing import Annotated

import typer

from raftline._connection.target import parse_seconds
from raftline.cli.common import Detach, Json, RunId, Timeout, command, connect
from raftline.cli.following import started
from raftline.cli.output import done
from raftline.errors import InvalidRequestError
from raftline.wording import count


@command("cancel", "3f9c")
def cancel(run: RunId, as_json: Json = False, timeout: Timeout = None) -> None:
    """Let a run's running tasks finish, and start nothing new."""
    with connect(timeout) as client:
        found = client.status(client.cancel(run))
    message = (
        f"Run {found.id} is {found.state}."
        if found.ended
        else f"Run {found.id} ends when its running tasks do."
    )
    done(message, found, as_json)


@command("abort", "3f9c", "--all")
def abort(
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A run's id, or a unique prefix of it.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every queued or running run that you may change.")
    ] = False,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Kill a run's tasks. An aborted run cannot be recovered."""
    if every == (run is not None):
        raise InvalidRequestError("Give either a run or --all.")
    with connect(timeout) as client:
        aborted = client.abort_all() if run is None else client.abort(run)
    which = f"run {aborted.run_ids[0]}" if aborted.count == 1 else count(aborted.count, "run")
    done(f"Aborted {which}.", aborted, as_json)


@command("recover", "3f9c", "3f9c --from transform", "3f9c --skip rates", "3f9c --workflow workflow.yaml")
def recover(
    run: RunId,
    from_phase: Annotated[
        str, typer.Option("--from", metavar="PHASE", help="Repeat from this phase on.")
    ] = "",
    skip: Annotated[list[str] | None, typer.Option(metavar="TASK", help="Waive a failed task.")] = None,
    workflow: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A corrected workflow and its folder. Kept tasks must not change."),
    ] = None,
    detach: Detach = False,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Resume a failed, interrupted or canceled run from its last checkpoint."""
    with connect(timeout) as client:
        handle = client.recover(run, from_phase=from_phase, skip=skip or (), workflow=workflow)
        started(client, handle, detach, as_json, verb="Resumed", file=str(workflow or "FILE"))


@command("rollback", "3f9c")
def rollback(run: RunId, as_json: Json = False, timeout: Timeout = None) -> None:
    """Drop all of a stopped run that is past its last checkpoint."""
    with connect(timeout) as client:
        found = client.status(client.rollback(run))
    done(
        f"Rolled run {found.id} back. It keeps {found.tasks_done} of {count(found.task_count, 'task')}.",
        found,
        as_json,
    )


@command("purge", "--older-than 30d", "--older-than 90d --recoverable", "3f9c 81ab")
def purge(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="RUN", help="These runs, recoverable or not.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Runs that ended at least this long ago.")
    ] = None,
    recoverable: Annotated[
        bool,
        typer.Option(
            "--recoverable", help="With --older-than, take failed, interrupted and canceled runs too."
        ),
    ] = False,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Remove ended runs with their files."""
    if bool(runs) == (older_than is not None):
        raise InvalidRequestError(
            "Give either runs or --older-than, as in `raftline purge --older-than 30d`."
        )
    age_s = None if older_than is None else parse_seconds(older_than, "--older-than")
    with connect(timeout) as client:
        purged = client.purge(*runs or (), older_than_s=age_s, include_recoverable=recoverable)
    done(f"Purged {count(len(purged), 'run')}.", {"count": len(purged), "run_ids": purged}, as_json)
