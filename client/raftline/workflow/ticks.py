"""When a schedule ticks, and what a tick gives its run's parameters."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from raftline.v1.common_pb2 import Value
from raftline.v1.workflow_pb2 import Schedule
from raftline.workflow.errors import WorkflowError, nearest, quoted
from raftline.workflow.templates import render

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
# No clock change is larger than this.
_SHIFT = timedelta(hours=3)


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError):
        hint = nearest(name, available_timezones()) or "; use a name such as Europe/Berlin"
        raise WorkflowError(f"there is no time zone {quoted(name)}{hint}", ("timezone",)) from None


def local_time(time_ms: int, timezone: str) -> datetime:
    return datetime.fromtimestamp(time_ms / 1000, zone(timezone))


def to_ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def ticks_after(schedule: Schedule, after_ms: int) -> Iterator[int]:
    """The times of all later ticks, rising.

    As in cron, a fixed time of day that a clock change skips ticks when the change is over, and one
    that it repeats ticks the first time only.
    """
    cron = _SHORTHANDS.get(schedule.cron.strip().lower(), schedule.cron)
    start = local_time(after_ms, schedule.timezone)
    # Begun just after a clock change, cronsim would count from the wall clock and could miss a tick.
    earlier = (start.astimezone(UTC) - _SHIFT).astimezone(start.tzinfo)
    try:
        if len(cron) > 500 or len(cron.split()) not in (5, 6):
            raise CronSimError("give minute, hour, day of month, month and day of week")
        moments = CronSim(cron, start if earlier.utcoffset() == start.utcoffset() else earlier)
    except (CronSimError, ValueError) as error:
        raise WorkflowError(f"cron {quoted(schedule.cron)}: {str(error).lower()}", ("cron",)) from None
    for moment in moments:
        if (tick_ms := to_ms(moment)) > after_ms:
            yield (after_ms := tick_ms)


def tick_params(schedule: Schedule, tick_ms: int) -> dict[str, Value]:
    moment = local_time(tick_ms, schedule.timezone)
    values = {
        "scheduled.time": moment,
        "scheduled.date": moment.date(),
        "scheduled.previous_date": moment.date() - timedelta(days=1),
    }
    return {name: Value(text=render(text, values)) for name, text in schedule.params.items()}
