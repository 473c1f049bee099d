"""Lines up the nodes' reports by tick.

Reports for a closed tick are late. A node's first report in a tick stands for it, so what a tick
holds does not depend on the order in which different nodes' messages came.

Data times are microseconds; `now` is seconds on any steady clock.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from ...core.arrays import Ints
from ...core.reports import Reports, coalesce
from ...core.times import EARLIEST, LATEST, MINUTE, nearest_tick, start_of_tick
from .clock import SiteClock

GRACE = 30.0  # seconds that a tick waits for a live node, and that a silent node counts as live
PATIENCE = 10  # such waits that reports may spend ahead of their site
MAX_WAITING = 64 << 20  # bytes, past which the nodes that hold the most must wait too


@dataclass(frozen=True)
class Part:
    node: str
    reports: Reports
    rows: Ints  # each report's tick, counting into `Span.times`


@dataclass(frozen=True)
class Span:
    """Ticks that have just closed. Those in which no node reported are left out."""

    times: Ints  # of the last report in each tick
    parts: list[Part]  # by node name, then by time


@dataclass
class Waiting:
    closed: int = EARLIEST  # reports before this time are late
    passed: dict[str, int] = field(default_factory=dict[str, int])
    reports: dict[str, list[Reports]] = field(default_factory=dict[str, list[Reports]])


class Aligner:
    def __init__(self, waiting: Waiting, tick: int, nodes: Collection[str], grace: float) -> None:
        self.waiting, self.tick, self.grace = waiting, tick, grace
        self.clock = SiteClock(waiting.passed, tick, nodes, grace)
        self._held_since: dict[str, float] = {}  # when each node last had a report released
        self._given_up: set[str] = set()  # nodes whose last reports waited in vain
        self._crowded: list[tuple[str, Reports]] = []
        self._strays: list[tuple[str, Reports]] = []
        self._weigh()

    def add(self, node: str, reports: Reports, now: float) -> Reports | None:
        """Queue reports for their ticks, and hand back those that are late."""
        waiting, times = self.waiting, reports.frames["time"]
        first, last = int(times.min()), int(times[-1])
        # A slow node need not be waited for until its next report is near.
        reach = last + max(0, reports.period - self.tick) // 2
        self.clock.report(node, self._end_of_tick(reach), waiting.closed, now)
        late = None
        if first < waiting.closed:
            closed = times < waiting.closed
            late, reports = reports.take(closed), reports.take(~closed)
        if len(reports):
            waiting.reports.setdefault(node, []).append(reports)
            self._held_since.setdefault(node, now)
            self._sizes[node] += reports.size
            self._size += reports.size
        return late

    def is_full(self, node: str) -> bool:
        """Whether this node has its share of the room for waiting reports, and none is to spare."""
        return self._size > MAX_WAITING and self._sizes[node] * len(self._sizes) >= self._size

    def ahead(self, now: float) -> set[str]:
        """Nodes whose reports have waited longer than any tick does."""
        long = (n for n, since in self._held_since.items() if now - since > 1.5 * self.clock.wait)
        return self._given_up.union(long)

    def astray(self, now: float) -> set[str]:
        """Nodes that report, but for other times than the rest of the site."""
        return {
            node for node in {*self.clock.behind, *self.ahead(now)} if self.clock.is_live(node, now)
        }

    def due(self, now: float) -> int:
        """The time up to which ticks can close."""
        waiting = self.waiting
        if (earlier := self.clock.way_back(now)) is not None:
            waiting.closed = min(waiting.closed, earlier)
        if not waiting.reports:
            return waiting.closed
        complete = self.clock.complete(waiting.closed, now)
        return max(complete, self._next_leap()) if self.clock.is_quiet(now) else complete

    def close(self, until: int, now: float) -> Span | None:
        """Close the ticks before `until`."""
        waiting, too_long = self.waiting, now - PATIENCE * self.clock.wait
        if until <= waiting.closed and min(self._held_since.values(), default=now) >= too_long:
            return None
        ready: list[tuple[str, Reports]] = []
        for node in sorted(waiting.reports):
            since = self._held_since.pop(node, now)
            due, kept = self._split(node, until)
            ready += [(node, reports) for reports in due]
            if due:
                self._given_up.discard(node)
            if not due and since < too_long:
                self._given_up.add(node)
                self._strays += [(node, reports) for reports in kept]
            elif kept:
                waiting.reports[node], self._held_since[node] = kept, now if due else since
        self._weigh()
        if not ready:
            return None
        span = self._line_up(ready)
        waiting.closed = min(until, self._end_of_tick(int(span.times[-1])))
        return span

    def take_crowded(self) -> list[tuple[str, Reports]]:
        """Reports that are in no tick, since another of their node's came first in it."""
        crowded, self._crowded = self._crowded, []
        return crowded

    def take_strays(self) -> list[tuple[str, Reports]]:
        """Reports that are in no tick, since their node's clock was far ahead of the site's."""
        strays, self._strays = self._strays, []
        return strays

    def _split(self, node: str, until: int) -> tuple[list[Reports], list[Reports]]:
        """Take a node's waiting reports: those before `until`, and those to go on waiting."""
        due, kept = list[Reports](), list[Reports]()
        for reports in coalesce(self.waiting.reports.pop(node)):
            inside = reports.frames["time"] < until
            if not (count := np.count_nonzero(inside)):
                kept.append(reports)
                continue
            due.append(reports.take(inside))
            # What came before a due report, for a later time, is from a clock since set right.
            stale, kept = kept, []
            if count < len(inside):
                after = np.arange(len(inside)) > np.flatnonzero(inside)[-1]
                stale.append(reports.take(~inside & ~after))
                kept = [reports.take(after)] if after[-1] else []
            self._strays += [(node, one) for one in stale if len(one)]
        return due, kept

    def _line_up(self, ready: list[tuple[str, Reports]]) -> Span:
        times = np.concatenate([reports.frames["time"] for _, reports in ready])
        rows = np.unique(nearest_tick(times, self.tick), return_inverse=True)[1]
        # With each node's rows lifted over the last one's, one pass finds every report that is
        # the first in its tick, and no earlier than one before it.
        lengths = [len(reports) for _, reports in ready]
        ranks = np.unique([node for node, _ in ready], return_inverse=True)[1]
        highest = np.maximum.accumulate(rows + np.repeat(ranks, lengths) * len(rows))
        first = np.diff(highest, prepend=-1) > 0
        bounds = pairwise(accumulate(lengths, initial=0))
        if not first.all():
            each = [
                (*one, first[start:stop]) for one, (start, stop) in zip(ready, bounds, strict=True)
            ]
            self._crowded += [(n, r.take(~mask)) for n, r, mask in each if not mask.all()]
            return self._line_up([(n, r.take(mask)) for n, r, mask in each if mask.any()])

        tick_times = np.full(rows.max() + 1, EARLIEST)
        np.maximum.at(tick_times, rows, times)
        parts = [
            Part(*one, rows[start:stop]) for one, (start, stop) in zip(ready, bounds, strict=True)
        ]
        return Span(tick_times, parts)

    def _next_leap(self) -> int:
        """Where the waiting reports stop following on from the closed ticks."""
        waiting = self.waiting
        parts = [reports for queue in waiting.reports.values() for reports in queue]
        times = np.sort(np.concatenate([[waiting.closed - 1], *(one.times for one in parts)]))
        leap = max(5 * MINUTE, 10 * self.tick, *(10 * reports.period for reports in parts))
        gaps = np.flatnonzero(np.diff(times) > leap)
        return self._end_of_tick(int(times[gaps[0]])) if len(gaps) else LATEST

    def _weigh(self) -> None:
        queues = self.waiting.reports.items()
        self._sizes = Counter({node: sum(one.size for one in queue) for node, queue in queues})
        self._size = self._sizes.total()

    def _end_of_tick(self, time: int) -> int:
        return start_of_tick(time, self.tick) + self.tick
