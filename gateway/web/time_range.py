"""The stretch of the data's time that a request asks for."""

from datetime import datetime

from msgspec import Struct

from ...core.durations import parse_duration
from ...core.errors import InputError
from ...core.times import EARLIEST, LATEST, from_datetime
from ..store import History, schema
from ..store.journal import wall_clock


class TimeRange(Struct, frozen=True):
    """It ends at `until` or the node's latest report, and begins at `since` or `last` before."""

    last: str = "1d"
    since: str | None = None
    until: str | None = None

    def of(self, history: History, node: str) -> tuple[int, int]:
        stop = _time(self.until) if self.until else latest(history, node) + 1
        start = _time(self.since) if self.since else stop - parse_duration(self.last)
        if start >= stop:
            raise InputError("the range must begin before it ends")
        return max(start, EARLIEST), stop


def latest(history: History, node: str) -> int:
    """The time of the node's last report, which a wrong clock or a replay puts far from now."""
    for table in (schema.scores, schema.rollups):
        query = history.select(table, table.c.node == node).with_only_columns(table.c.last_time)
        for row in list(history.rows(query.order_by(table.c.id.desc()).limit(1))):
            return row.last_time
    return wall_clock()


def _time(text: str) -> int:
    try:
        return min(max(from_datetime(datetime.fromisoformat(text)), EARLIEST), LATEST)
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a time such as 2027-01-02T10:00Z") from None
