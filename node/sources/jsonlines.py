"""Readings as JSON lines, such as `{"time": "2027-01-02T10:00:00Z", "temperature": 21.5}`."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, cast

from ...core.errors import InputError
from ...core.times import EARLIEST, LATEST, SECOND, from_datetime
from .payloads import number, parse_json, pick
from .source import Tap

# Training takes none of these for a channel, so neither does a node.
_NOT_CHANNELS = {"time", "node", "label", "anomaly", "changepoint"}


class Reading(NamedTuple):
    time: int
    values: dict[str, float]


def is_channel(name: str) -> bool:
    return 0 < len(name) <= 256 and name.isprintable() and name.lower() not in _NOT_CHANNELS


def parse_line(line: bytes, now: int, taps: Mapping[str, Tap]) -> Reading:
    """A line with no time was read `now`. With no taps, each of its fields is a channel."""
    if not isinstance(document := parse_json(line), dict):
        raise InputError('it is not a JSON object such as {"temperature": 21.5}')
    fields = cast(dict[str, object], document)
    if taps:
        values = {name: taps[name].scaled(value) for name, value in pick(fields, taps).items()}
    else:
        values = {name: number(value) for name, value in fields.items() if is_channel(name)}
    stamp = fields.get("time")
    return Reading(now if stamp is None else _time(stamp), values)


def _time(stamp: object) -> int:
    try:
        if isinstance(stamp, str):
            time = from_datetime(datetime.fromisoformat(stamp))
        else:
            time = round(number(stamp) * SECOND)
        if EARLIEST <= time <= LATEST:
            return time
    except (ValueError, OverflowError):
        pass
    raise InputError(f"the time {str(stamp)[:40]!r} is neither ISO 8601 nor seconds since 1970")
