"""Words for a run and its tasks, shared by `status` and the progress displays."""

from raftline.cli.output import count, elapsed, size
from raftline.results import Progress, Run, Task

_EFFECTS = {
    "unknown": "not yet known whether it wrote",
    "applied": "it wrote",
    "not_applied": "it wrote nothing",
}


def task_time(task: Task) -> str:
    if not task.attempts or task.state in ("pending", "waiting"):
        return ""
    return elapsed(task.attempts[-1].started_at, task.attempts[-1].ended_at)


def task_place(task: Task) -> str:
    if not task.attempts or task.state in ("pending", "waiting"):
        return ""
    return "YARN" if task.attempts[-1].yarn else task.attempts[-1].node


def task_detail(task: Task) -> str:
    last = task.attempts[-1] if task.attempts else None
    parts = [task.reason.partition("\n")[0]]
    if task.state == "running" and last and last.yarn and last.yarn.id:
        parts.append(f"{last.yarn.id} {last.yarn.state}".strip())
    if task.state == "running" and task.progress:
        parts.append(progress_text(task.progress))
    if task.cache:
        parts.append(f"cache {task.cache}")
    if task.effect and task.state in ("failed", "lost", "killed"):
        parts.append(_EFFECTS[task.effect])
    return "; ".join(filter(None, parts))


def progress_text(progress: Progress) -> str:
    total = f" of about {progress.total_rows:,}" if progress.total_rows > progress.rows else ""
    return f"{progress.rows:,}{total} rows, {size(progress.bytes)}, {progress.rows_per_second:,.0f} rows/s"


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
