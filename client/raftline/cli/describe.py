"""Words for how a run ended, shared by `status` and the progress displays."""

from raftline.results import Run
from raftline.wording import count, elapsed


def run_outcome(run: Run) -> str:
    took = f" after {elapsed(run.started_at, run.ended_at)}" if run.started_at else ""
    recovered = f", recovered {count(run.recoveries, 'time')}" if run.recoveries else ""
    reason = f": {run.reason}" if run.reason and run.state != "succeeded" else ""
    return f"Run {run.id} {run.state}{took}{recovered}{reason}".rstrip(".;:") + "."


def next_steps(run: Run, file: str = "FILE") -> list[str]:
    """`file` is the workflow's, or empty if the command made the workflow up."""
    from shlex import quote

    failed = [task.name for task in run.tasks if task.state == "failed" and task.attempts]
    steps = [f"Read its log:  raftline logs {run.id} {quote(name)}" for name in failed[:1]]
    if run.state in ("failed", "interrupted", "canceled") and run.recovery != "never":
        steps.append(f"Resume it:     raftline recover {run.id}")
        if failed and file:
            # A run keeps the files that it began with, so a plain `recover` would not see the fix.
            steps.append(f"With a fix:    raftline recover {run.id} --workflow {quote(file)}")
    return steps
