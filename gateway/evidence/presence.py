"""A node that has stopped reporting."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ...core.arrays import Ints
from ...core.manifest import NodeSpec
from ...core.messages import Evidence
from ...core.schedules import Schedule, joined
from ...core.times import EARLIEST, HOUR, LATEST, MINUTE, WEEK, to_datetime
from ..ingest.alignment import Part, Span
from .finding import HABIT, MISSED, Finding, Gaps, default_patience

OFFLINE = "offline"
NEWCOMER = HOUR  # that a node may pause before it has shown its pace
LEEWAY = 15 * MINUTE  # by which a node may be switched off early, or be slow to start
HORIZON = 10 * WEEK  # a node that its schedule keeps off for nearly all of this is never offline


@dataclass
class Presence:
    """What is remembered of one node."""

    last: int  # the time of its last tick, or of the first that it was expected in
    period: int
    reported: int = EARLIEST  # the time of its last report in a tick
    missed: int = 0  # ticks since `last`
    offline: bool = False
    stopped: bool = False  # it said goodbye
    gaps: Gaps = field(default_factory=Gaps)


class PresenceCheck:
    def __init__(
        self,
        nodes: dict[str, Presence],
        specs: Mapping[str, NodeSpec],
        tick: int,
        switched_off: Sequence[Schedule] = (),
    ):
        self._nodes, self._specs, self._tick = nodes, specs, tick
        self._switched_off = switched_off

    def run(self, span: Span, excused: Collection[str]) -> Iterator[Finding]:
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
                yield from self.returned(node, int(span.times[own[0].rows[0]]))
            if len(own) == 1 and len(own[0].rows) == len(span.times) and presence.missed == 0:
                presence.last = int(span.times[-1])  # the usual case: it is in every tick
            else:
                rows = np.concatenate([np.empty(0, np.int64), *(part.rows for part in own)])
                yield from self._gaps(node, rows, span.times)
            presence.gaps.readings += sum(len(part.rows) for part in own)

    def returned(self, node: str, time: int) -> Iterator[Finding]:
        if (presence := self._nodes.get(node)) and presence.offline:
            presence.offline = False
            yield Finding(time, OFFLINE, Evidence(node, None, to_datetime(time)), over=True)

    def silent(self, time: int, unheard: bool, lasted: int) -> Iterator[Finding]:
        """No node has reported for this long, so no tick closes and only the gateway's clock can
        tell. If not even heartbeats are heard, the nodes that said no goodbye are cut off."""
        for node, presence in sorted(self._nodes.items()):
            if presence.offline:
                continue
            patience = self._patience(node, 0)
            if self._schedules(node):  # being cut off is what happens to it every night
                gone = patience and self._overdue_at(node, presence.last, patience) <= time
            else:
                gone = 0 < patience <= lasted or (unheard and not presence.stopped)
            if gone:
                presence.offline = True
                yield Finding(time, OFFLINE, Evidence(node, None, to_datetime(presence.last)))

    def _patience(self, node: str, reading: int) -> int:
        presence, least = self._nodes[node], self._least_patience(node)
        if 0 < presence.gaps.readings + reading <= HABIT:
            return max(least, NEWCOMER)
        return presence.gaps.patience(reading, least)

    def _least_patience(self, node: str) -> int:
        # Training has taken the nights of a node that is switched off for its usual gaps.
        spec = None if self._schedules(node) else self._specs.get(node)
        return (spec and spec.offline_after) or default_patience(self._nodes[node].period)

    def _schedules(self, node: str) -> tuple[Schedule, ...]:
        return tuple(one for one in self._switched_off if one.names(node))

    def _overdue_at(self, node: str, last: int, patience: int) -> int:
        """When it will have been silent for so long, in the times at which it should be on."""
        schedules = self._schedules(node)
        return _after_time_on(schedules, last, patience) if schedules else last + patience

    def _gaps(self, node: str, rows: Ints, times: Ints) -> Iterator[Finding]:
        presence, least = self._nodes[node], self._least_patience(node)
        # Each gap runs from one report to the next, or to the end of the span.
        starts, ends = np.append(-1 - presence.missed, rows), np.append(rows, len(times))
        for gap in np.flatnonzero(ends - starts > MISSED // 2).tolist():
            last, patience = (
                int(times[starts[gap]]) if gap else presence.last,
                self._patience(node, gap),
            )
            due = max(
                starts[gap] + MISSED, times.searchsorted(self._overdue_at(node, last, patience))
            )
            if patience and not presence.offline and 0 <= due < ends[gap]:
                presence.offline = True
                yield Finding(int(times[due]), OFFLINE, Evidence(node, None, to_datetime(last)))
            if gap < len(rows):
                yield from self.returned(node, back := int(times[ends[gap]]))
                if back > self._overdue_at(node, last, least // 2):
                    presence.gaps.note(gap, back - last)
        presence.missed = int(len(times) - 1 - starts[-1])
        presence.last = int(times[rows[-1]]) if len(rows) else presence.last


@lru_cache(maxsize=4096)  # a node that is off is asked about at every tick
def _after_time_on(switched_off: tuple[Schedule, ...], start: int, length: int) -> int:
    for reach in (length + WEEK, length + HORIZON):
        due = start + length
        for off, on in joined(switched_off, start, start + reach, LEEWAY):
            due += on - max(off, start) if off < due else 0
        if due <= start + reach:
            return due
    return LATEST
