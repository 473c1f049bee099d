"""Plain limits, such as "above 8 °C for 30 minutes": how they are written, and when one is broken.

A node's alarm, the gateway and a backtest all follow a limit with `Breach`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .arrays import Floats, Ints
from .durations import parse_duration
from .errors import InputError
from .manifest import LARGEST, Channel, Limit
from .patterns import names_channel
from .reports import Health, Reports
from .times import SECOND, spoken

LIMIT = "limit"  # the kind of its incidents and alarms

_FORM = re.compile(
    r"(?P<pattern>((?! (above|below) ).)+?):? "
    r"(?P<side>above|below) (?P<value>[-+]?\d*\.?\d+(e[-+]?\d+)?)"
    r"( ?(?P<unit>(?!for\b)[^\d\s.,]\S{0,15}( (?!for\b)[^\d\s]\S{0,14})?))?( for (?P<time>.+))?"
)
_WORDS = {"seconds?": "s", "minutes?|mins": "min", "hours?": "h", "days?": "d"}


class LimitRule(NamedTuple):
    pattern: str
    limit: Limit
    unit: str


def parse_limit(text: str) -> LimitRule:
    match = _FORM.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
    if not match or abs(float(match["value"])) > LARGEST:
        raise InputError(
            f"{text!r} does not have the form of --limit 'fridge*/temperature above 8 °C for 30min'"
        )
    time = match["time"]
    for word, unit in _WORDS.items():
        time = time and re.sub(f"({word})$", unit, time)
    side = "above" if match["side"] == "above" else "below"
    limit = Limit(side, float(match["value"]), parse_duration(time) / SECOND if time else 0.0)
    return LimitRule(match["pattern"].strip(), limit, match["unit"] or "")


def with_limits(rules: Iterable[LimitRule], node: str, channel: Channel) -> Channel:
    """The channel with the limits that name it. If it has no unit, it takes theirs."""
    for rule in rules:
        if names_channel(rule.pattern, node, channel.name):
            limits = tuple(dict.fromkeys([*channel.limits, rule.limit]))
            channel = replace(channel, limits=limits, unit=channel.unit or rule.unit)
    return channel


def quote(limit: Limit, unit: str) -> str:
    """Such as `above 8 °C for 30 min`."""
    lasting = f" for {spoken(limit.seconds * SECOND)}" if limit.seconds else ""
    return f"{limit.side} {limit.value:.12g} {unit}".rstrip() + lasting


class Crossing(NamedTuple):
    row: int
    since: int  # the time of the first reading beyond the limit
    over: bool  # whether the channel has come back


@dataclass
class Breach:
    """What is remembered of one limit on one channel."""

    limit: Limit
    since: int | None = None  # the time of the first of the readings in a row that are beyond it
    raised: bool = False

    def follow(self, times: Ints, values: Floats) -> Iterator[Crossing]:
        """Take the next readings. A NaN neither breaks the limit nor ends a breach."""
        limit, rows = self.limit, np.flatnonzero(~np.isnan(values))
        times, values = times[rows], values[rows]
        beyond = values > limit.value if limit.side == "above" else values < limit.value
        if not len(rows) or (self.since is None and not beyond.any()):
            return
        starts: list[int] = np.flatnonzero(np.append(True, np.diff(beyond))).tolist()
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
            since = int(times[start]) if self.since is None else self.since
            self.since = since if beyond[start] else None
            due = times[start:stop] - since >= round(limit.seconds * SECOND)
            if self.raised and not beyond[start]:
                self.raised = False
                yield Crossing(int(rows[start]), since, over=True)
            elif beyond[start] and not self.raised and due.any():
                self.raised = True
                yield Crossing(int(rows[start + due.argmax()]), since, over=False)


def breaches_of(channel: Channel, known: Iterable[Breach]) -> list[Breach]:
    """One for each of the channel's limits, carrying on those that are `known`."""
    carried = {breach.limit: breach for breach in known}
    return [carried.get(limit) or Breach(limit) for limit in channel.limits]


def valid_values(reports: Reports, column: int, rows: Ints, values: Floats) -> Floats:
    """A channel's readings, which belong to these `rows` of the reports, with NaN for those of a
    frame in which it left its valid range. That says that the sensor is broken, and no more."""
    flags = reports.flags
    broken = flags["row"][(flags["channel"] == column) & (flags["health"] == Health.OUT_OF_RANGE)]
    return np.where(np.isin(rows, broken), np.nan, values) if len(broken) else values
