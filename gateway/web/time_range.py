"""The stretch of the data's time that a request asks for."""

from datetime import UTC, datetime, tzinfo

from msgspec import Struct

from ...core.durations import parse_duration
from ...core.errors import InputError
from ...core.times import EARLIEST, LATEST, from_datetime
from ..store import History
from ..store.journal import wall_clock
from ..store.latest import last_report


class TimeRange(Struct, frozen=True):
    """It ends at `until` or the node's latest report, and begins at `since` or `last` before."""

    last: str = "1d"
    since: str | None = None
    until: str | None = None

    def of(self, history: History, node: str, zone: tzinfo = UTC) -> tuple[int, int]:
        """`zone` is that of times which name none."""
        stop = _time(self.until, zone) if self.until else latest(history, node) + 1
        start = _time(self.since, zone) if self.since else stop - parse_duration(self.last)
        if start >= stop:
            raise InputError("the range must begin before it ends")
        return max(start, EARLIEST), stop


def latest(history: History, node: str) -> int:
    return wall_clock() if (time := last_report(history, node)) is None else time


def _time(text: str, zone: tzinfo) -> int:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a time such as 2027-01-02T10:00Z") from None
    return min(max(from_datetime(time.replace(tzinfo=time.tzinfo or zone)), EARLIEST), LATEST)
