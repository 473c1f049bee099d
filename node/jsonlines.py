"""Readings as JSON lines, such as `{"time": "2027-01-02T10:00:00Z", "temperature": 21.5}`."""

import json
import math
from datetime import datetime
from typing import NamedTuple, cast

from ..core.errors import InputError
from ..core.times import EARLIEST, LATEST, SECOND, from_datetime

MAX_LINE = 1 << 20  # bytes; 561 channels with long names take about 25 KiB

# Training takes none of these for a channel, so neither does a node.
_NOT_CHANNELS = {"time", "node", "label", "anomaly", "changepoint"}


class Reading(NamedTuple):
    time: int
    values: dict[str, float]


def parse_line(line: bytes, now: int) -> Reading:
    """A line with no time was read `now`. A value that is no number is missing."""
    if len(line) > MAX_LINE:
        raise InputError(f"it is longer than {MAX_LINE:,} bytes")
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON ({error})") from error
    if not isinstance(fields, dict):
        raise InputError('it is not a JSON object such as {"temperature": 21.5}')
    fields = cast(dict[str, object], fields)
    stamp = fields.get("time")
    values = {key: _number(fields[key]) for key in fields if key.lower() not in _NOT_CHANNELS}
    return Reading(now if stamp is None else _time(stamp), values)


def _number(value: object) -> float:
    try:
        return float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return math.nan


def _time(stamp: object) -> int:
    try:
        if isinstance(stamp, str):
            time = from_datetime(datetime.fromisoformat(stamp))
        else:
            time = round(_number(stamp) * SECOND)
        if EARLIEST <= time <= LATEST:
            return time
    except (ValueError, OverflowError):
        pass
    raise InputError(f"the time {str(stamp)[:40]!r} is neither ISO 8601 nor seconds since 1970")
