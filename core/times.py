"""Time is a whole number of microseconds since 1970 in UTC, so that alignment is exact."""

from datetime import UTC, datetime, timedelta

import numpy as np

from .arrays import Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_datetime(time: int) -> datetime:
    return _EPOCH + int(time) * _MICROSECOND


def from_datetime(moment: datetime) -> int:
    """A moment with no time zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND


# A day inside what `datetime` can hold, so that rounding to a tick stays printable.
EARLIEST = from_datetime(datetime(1, 1, 2))
LATEST = from_datetime(datetime(9999, 12, 30))


def iso(times: Ints) -> list[str]:
    """ISO 8601 in UTC. All have a fraction of a second if any needs one."""
    unit = "us" if (times % SECOND).any() else "s"
    return np.datetime_as_string(times.view("datetime64[us]"), unit, "UTC").tolist()


def nearest_tick(times: Ints, tick: int) -> Ints:
    """Number the times by the nearest multiple of `tick`, which forgives jitter either way."""
    return (times + tick // 2) // tick


def start_of_tick(time: int, tick: int) -> int:
    """The first time that has the same nearest tick as this one."""
    return (time + tick // 2) // tick * tick - tick // 2


def spoken(duration: float) -> str:
    """A duration as people say it: `40 ms`, `90 s`, `2.5 h`."""
    units = ((DAY, "days"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s"))
    for size, name in units:
        if duration >= (size if size == SECOND else 2 * size):
            return f"{round(duration / size, 1):g} {name}"
    return f"{duration / 1000:g} ms" if duration else "0 s"
