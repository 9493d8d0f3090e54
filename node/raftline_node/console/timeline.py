"""Places a run's attempts, elections and recoveries on one axis of time."""

from datetime import UTC, datetime, timedelta

from raftline.results import Attempt, Event, Run
from raftline_node.console.wording import percent

MARKED_KINDS = ("election", "recovered", "node", "cancel", "abort", "rollback", "late")

_MAX_MARKS = 50
_MAX_TICKS = 8
_MAX_BARS_PER_TASK = 50
_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)
_UNITS_S = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


class Timeline:
    def __init__(self, run: Run, events: list[Event]) -> None:
        begun = [task for task in run.tasks if task.attempts]
        self._start = run.submitted_at
        self._end = run.ended_at or datetime.now(UTC)
        self.tasks = sorted(begun, key=lambda task: self._began(task.attempts[0]))
        self.marks = events[-_MAX_MARKS:]
        self.unmarked = len(events) - len(self.marks)
        self._span_s = max((self._end - self._start).total_seconds(), 0.1) * 1.02

    def at(self, moment: datetime) -> str:
        return percent(max((moment - self._start).total_seconds(), 0), self._span_s)

    def bars(self, attempts: list[Attempt]) -> list[tuple[Attempt, str, str]]:
        """Each with where it starts and how wide it is. The briefest is still wide enough to see."""
        bars = []
        for attempt in attempts[-_MAX_BARS_PER_TASK:]:
            took_s = ((attempt.ended_at or self._end) - self._began(attempt)).total_seconds()
            width = percent(max(took_s, self._span_s / 200), self._span_s)
            bars.append((attempt, self.at(self._began(attempt)), width))
        return bars

    @property
    def ticks(self) -> list[tuple[str, str]]:
        least_s = self._span_s / _MAX_TICKS
        step_s = next((step for step in _STEPS_S if step >= least_s), (least_s // 86_400 + 1) * 86_400)
        unit, unit_s = next((pair for pair in _UNITS_S.items() if pair[1] <= step_s), ("s", 1))
        times_s = [index * step_s for index in range(int(self._span_s * 0.96 / step_s) + 1)]
        return [(self.at(self._start + timedelta(seconds=s)), f"{s / unit_s:g}{unit}") for s in times_s]

    def _began(self, attempt: Attempt) -> datetime:
        return attempt.started_at or attempt.assigned_at or self._start
