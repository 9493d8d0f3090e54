"""The table that shows a run's progress at a terminal."""

from collections import Counter

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from raftline.cli.output import COLORS, clean
from raftline.results import Run, Task
from raftline.wording import count, elapsed, task_detail, task_place, task_time

_MARKS = {"succeeded": "✓", "failed": "✗", "lost": "✗", "killed": "✗", "skipped": "-"}
_SHOWN_FIRST = ("failed", "lost", "killed", "running", "waiting", "pending", "succeeded", "skipped")
_BAR_WIDTH = 16


class LiveTable:
    def __init__(self) -> None:
        self._run: Run | None = None
        self._console = Console(stderr=True)
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(console=self._console, get_renderable=self._render, redirect_stdout=False)
        self._live.start()

    def show(self, run: Run) -> None:
        self._run = run

    def close(self) -> None:
        self._live.stop()

    def _render(self) -> RenderableType:
        run = self._run
        if not run:
            return Text()
        title = Text.assemble(
            (clean(run.workflow), "bold"),
            (f"  {run.state}", COLORS[run.state]),
            f"  {run.tasks_done}/{run.task_count} tasks  {elapsed(run.started_at, run.ended_at)}",
            (f"  {clean(run.reason)}" if not run.ended else "", "yellow"),
        )
        room = max(self._console.height - 6, 3)
        chosen = {task.name for task in sorted(run.tasks, key=lambda t: _SHOWN_FIRST.index(t.state))[:room]}
        table = Table.grid(padding=(0, 1), expand=True)
        for _ in range(6):
            table.add_column(no_wrap=True)
        table.add_column(no_wrap=True, ratio=1)
        phase = ""
        for task in run.tasks:
            if task.name in chosen:
                table.add_row(*self._row(task, task.phase if task.phase != phase and run.phases[1:] else ""))
                phase = task.phase
        hidden = Counter(task.state for task in run.tasks if task.name not in chosen)
        rest = ", ".join(f"{number} {state}" for state, number in hidden.items())
        return Group(title, table, *([Text(f"and {rest}", "dim")] if hidden else []))

    def _row(self, task: Task, phase: str) -> list[RenderableType]:
        color = COLORS.get(task.state, "dim")
        attempt = f"attempt {len(task.attempts)}" if len(task.attempts) > 1 else ""
        words = "; ".join(filter(None, [attempt, count(task.rows, "row"), task_detail(task)]))
        detail: RenderableType = Text(clean(words), "dim", no_wrap=True, overflow="ellipsis")
        if task.state == "running" and task.progress:
            # The total is an estimate, so the bar stops short of full.
            total = (
                max(task.progress.total_rows, task.progress.rows * 1.02) if task.progress.total_rows else None
            )
            with_bar = Table.grid(padding=(0, 1), expand=True)
            with_bar.add_column(width=_BAR_WIDTH)
            with_bar.add_column(ratio=1)
            with_bar.add_row(ProgressBar(total, task.progress.rows, width=_BAR_WIDTH), detail)
            detail = with_bar
        return [
            Text(clean(phase), "dim"),
            self._spinner if task.state == "running" else Text(_MARKS.get(task.state, "·"), color),
            Text(clean(task.name)),
            Text(task.state, color),
            Text(clean(task_place(task))),
            Text(task_time(task), justify="right"),
            detail,
        ]
