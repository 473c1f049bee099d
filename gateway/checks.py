"""Symptoms that need no model: a node that is offline, and channels that its node has flagged."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Ints, run_lengths
from ..core.manifest import Channel, NodeSpec
from ..core.messages import Evidence
from ..core.reports import Health
from ..core.times import EARLIEST, MINUTE, to_datetime
from .ingest.alignment import Part, Span
from .symptoms import Onset, Recovery, Symptom

OFFLINE = "offline"
MISSED_TICKS = 8  # at least: after an outage of the whole site, nodes do not return at once


def default_patience(period: int) -> int:
    """How long a gap may last, where training saw none longer."""
    return max(MISSED_TICKS * period, min(60 * period, 5 * MINUTE))


@dataclass
class Trouble:
    since: int
    raised: int = 0  # the `Health` that has been made a symptom


@dataclass
class Presence:
    """What is remembered of one node."""

    last: int  # the time of its last tick, or of the first that it was expected in
    period: int
    reported: int = EARLIEST  # the time of its last report in a tick
    missed: int = 0  # ticks since `last`
    offline: bool = False
    stopped: bool = False  # it said goodbye
    troubles: dict[str, Trouble] = field(default_factory=dict[str, Trouble])


class Checks:
    def __init__(self, nodes: dict[str, Presence], specs: Mapping[str, NodeSpec], tick: int):
        self._nodes, self._specs, self._tick = nodes, specs, tick

    def run(self, span: Span, excused: Collection[str]) -> Iterator[Symptom]:
        """`excused` nodes are not offline, though they are in none of these ticks."""
        parts: dict[str, list[Part]] = {}
        for part in span.parts:
            parts.setdefault(part.node, []).append(part)
        for node in sorted({*self._nodes, *self._specs, *parts}):
            own = parts.get(node, [])
            if not own and node in excused:
                if (presence := self._nodes.get(node)) and not presence.offline:
                    presence.last, presence.missed = int(span.times[-1]), 0
                continue
            if node not in self._nodes:
                first = 0 if node in self._specs else own[0].rows[0]
                self._nodes[node] = Presence(int(span.times[first]), self._tick)
            presence = self._nodes[node]
            if own:
                reports = own[-1].reports
                presence.period, presence.reported = reports.period, int(reports.frames["time"][-1])
            if len(own) == 1 and len(own[0].rows) == len(span.times) and presence.missed == 0:
                presence.last = int(span.times[-1])  # the usual case: it is in every tick
            else:
                rows = np.concatenate([np.empty(0, np.int64), *(part.rows for part in own)])
                yield from self._presence(node, rows, span.times)
            for part in own:
                yield from self._channels(part, span.times[part.rows])

    def _presence(self, node: str, rows: Ints, times: Ints) -> Iterator[Symptom]:
        presence, key = self._nodes[node], f"{OFFLINE} {node!r}"
        spec = self._specs.get(node)
        patience = (spec and spec.offline_after) or default_patience(presence.period)
        # Each gap runs from one report to the next, or to the end of the span.
        starts, ends = np.append(-1 - presence.missed, rows), np.append(rows, len(times))
        for gap in np.flatnonzero(ends - starts > MISSED_TICKS).tolist():
            last = int(times[starts[gap]]) if gap else presence.last
            due = max(starts[gap] + MISSED_TICKS, np.searchsorted(times, last + patience))
            if patience and not presence.offline and due < ends[gap]:
                presence.offline = True
                yield Onset(int(times[due]), key, Evidence(node, None, to_datetime(last)), OFFLINE)
            if presence.offline and gap < len(rows):
                presence.offline = False
                yield Recovery(int(times[ends[gap]]), key)
        presence.missed = int(len(times) - 1 - starts[-1])
        presence.last = int(times[rows[-1]]) if len(rows) else presence.last

    def _channels(self, part: Part, times: Ints) -> Iterator[Symptom]:
        troubles, flags = self._nodes[part.node].troubles, part.reports.flags
        if not troubles and not len(flags):
            return
        spec = self._specs.get(part.node)
        known = {channel.name: channel for channel in spec.channels} if spec else {}
        names = part.reports.channels or tuple(known)
        indices: list[int] = np.unique(flags["channel"]).tolist()
        flagged = {names[i]: i for i in indices if i < len(names)}
        for name in sorted({*troubles, *flagged}):
            health = np.zeros(len(times), np.int64)
            own = flags[flags["channel"] == flagged.get(name, -1)]
            health[own["row"]] = own["health"]
            yield from self._channel(part, known.get(name, Channel(name)), health, times)

    def _channel(
        self, part: Part, channel: Channel, health: Ints, times: Ints
    ) -> Iterator[Symptom]:
        troubles, key = self._nodes[part.node].troubles, f"health {part.node!r} {channel.name!r}"
        before = troubles.pop(channel.name, Trouble(int(times[0])))
        began = np.arange(len(times)) + 1 - run_lengths(health[:, None] > 0)[:, 0]
        since = np.append(before.since, np.append(times[1:], times[-1]))[began]
        patience = channel.missing_after or default_patience(part.reports.period)
        brief = (health == Health.MISSING) & ((times - since < patience) | (patience == 0))
        raised = np.where(brief, 0, health)

        for row in np.flatnonzero(np.diff(raised, prepend=before.raised)).tolist():
            if not raised[row]:
                yield Recovery(int(times[row]), key)
                continue
            actual = _reading(part, row, channel.name)
            start = to_datetime(since[row])
            evidence = Evidence(part.node, channel.name, start, actual, unit=channel.unit)
            yield Onset(int(times[row]), key, evidence, Health(raised[row]).name.lower())
        if health[-1]:
            troubles[channel.name] = Trouble(int(since[-1]), int(raised[-1]))


def _reading(part: Part, row: int, channel: str) -> float | None:
    readings, channels = part.reports.readings, part.reports.channels
    values = readings["values"][readings["row"] == row]
    if not len(values) or channel not in channels:
        return None
    value = float(values[-1, channels.index(channel)])
    return value if np.isfinite(value) else None
