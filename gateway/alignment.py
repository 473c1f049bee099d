"""Lines up the nodes' reports by tick, and decides when a tick is complete.

A tick closes when every live node has passed it, or after a grace period. Reports for a closed
tick are late. A node's first report in a tick stands for it, so what a tick holds does not
depend on the order in which different nodes' messages came.

Data times are microseconds; `now` is seconds on any steady clock.
"""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np

from ..core.arrays import Ints
from ..core.reports import Reports, coalesce
from ..core.times import EARLIEST, LATEST, MINUTE, nearest_tick

GRACE = 30.0  # seconds that a tick waits for a live node, and that a silent node counts as live
PATIENCE = 10  # graces that reports may wait ahead of their site
MAX_WAITING = 1_000_000  # reports of one node that may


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
        self.waiting, self.tick, self.nodes, self.grace = waiting, tick, nodes, grace
        self._heard: dict[str, float] = {}
        self._last_heard: float | None = None
        self._last_report = -math.inf
        self._frontier = deque[tuple[float, int]]()  # when the leading node passed which time
        self._held_since: dict[str, float] = {}  # when each node last had a report released
        self._behind: set[str] = set()
        self._unaligned: list[tuple[str, Reports]] = []

    def hear(self, node: str, now: float) -> None:
        self._heard[node] = self._last_heard = now

    def add(self, node: str, reports: Reports, now: float) -> Reports | None:
        """Queue reports for their ticks, and hand back those that are late."""
        waiting = self.waiting
        if now - self._last_report >= self.grace:
            # After a silence of the whole site, the first node back waits for the others.
            self._heard = dict.fromkeys([*self.nodes, *waiting.passed], now)
        self._heard[node] = self._last_heard = self._last_report = now

        times = reports.times
        # A slow node need not be waited for until its next report is near.
        reach = int(times[-1]) + max(0, reports.period - self.tick) // 2
        waiting.passed[node] = self._end_of_tick(reach)
        late = times < waiting.closed
        (self._behind.add if late[-1] else self._behind.discard)(node)
        if not late.all():
            waiting.reports.setdefault(node, []).append(reports.take(~late))
            self._held_since.setdefault(node, now)
        return reports.take(late) if late.any() else None

    def ahead(self, now: float) -> set[str]:
        """Nodes whose reports have waited longer than any tick does."""
        return {node for node, since in self._held_since.items() if now - since > 1.5 * self.grace}

    def astray(self, now: float) -> set[str]:
        """Nodes that report, but for other times than the rest of the site."""
        return {node for node in self._behind | self.ahead(now) if self._is_live(node, now)}

    def silence(self, now: float) -> float:
        """Seconds since any node was heard, or since this was first asked."""
        self._last_heard = now if self._last_heard is None else self._last_heard
        return now - self._last_heard

    def due(self, now: float) -> int:
        """The time up to which ticks can close."""
        waiting = self.waiting
        if not waiting.reports:
            return waiting.closed
        live = [waiting.passed.get(n, EARLIEST) for n in self._heard if self._is_live(n, now)]
        leader = max(waiting.passed.values())
        if not self._frontier or leader != self._frontier[-1][1]:
            self._frontier.append((now, leader))
        while len(self._frontier) > 1 and now - self._frontier[1][0] >= self.grace:
            self._frontier.popleft()

        # A node that is already late has nothing to add to the open ticks.
        keeping_up = [time for time in live if time >= waiting.closed]
        agreed = min(keeping_up, default=waiting.closed)
        if now - self._frontier[0][0] >= self.grace:
            agreed = max(agreed, self._frontier[0][1])
        # A leap in time takes a majority, or one wrong clock would make every other node late.
        majority = median_low(live or waiting.passed.values())
        return agreed if agreed <= majority else min(agreed, max(majority, self._next_leap()))

    def close(self, until: int, now: float) -> Span | None:
        """Close the ticks before `until`."""
        waiting = self.waiting
        ready: list[tuple[str, Reports]] = []
        for node in sorted(waiting.reports):
            expired = now - self._held_since.setdefault(node, now) > PATIENCE * self.grace
            crowded = sum(map(len, waiting.reports[node])) > MAX_WAITING
            if until <= waiting.closed and not expired and not crowded:
                continue
            kept: list[Reports] = []
            for reports in coalesce(waiting.reports.pop(node)):
                inside = reports.times < until
                if inside.any():
                    ready.append((node, reports.take(inside)))
                    self._held_since[node], expired = now, False
                if not inside.all():
                    kept.append(reports.take(~inside))
            if kept and not expired and sum(map(len, kept)) <= MAX_WAITING:
                waiting.reports[node] = kept
            else:
                self._unaligned += [(node, reports) for reports in kept]
                del self._held_since[node]
        if not ready:
            return None
        span = self._line_up(ready)
        waiting.closed = min(until, self._end_of_tick(int(span.times[-1])))
        return span

    def take_unaligned(self) -> list[tuple[str, Reports]]:
        """Reports that are in no tick: second in theirs, or far ahead of the site."""
        unaligned, self._unaligned = self._unaligned, []
        return unaligned

    def _line_up(self, ready: list[tuple[str, Reports]]) -> Span:
        firsts: list[tuple[str, Reports]] = []
        latest: dict[str, int] = {}
        for node, reports in ready:
            ticks = nearest_tick(reports.times, self.tick)
            highest = np.maximum.accumulate(np.append(latest.get(node, ticks[0] - 1), ticks))
            first, latest[node] = ticks > highest[:-1], highest[-1]
            if first.any():
                firsts.append((node, reports.take(first)))
            if not first.all():
                self._unaligned.append((node, reports.take(~first)))

        times = np.concatenate([reports.times for _, reports in firsts])
        numbers, rows = np.unique(nearest_tick(times, self.tick), return_inverse=True)
        tick_times = np.full(len(numbers), EARLIEST)
        np.maximum.at(tick_times, rows, times)
        each = np.split(rows, np.cumsum([len(reports) for _, reports in firsts[:-1]], dtype=int))
        return Span(tick_times, [Part(*one, rows) for one, rows in zip(firsts, each, strict=True)])

    def _next_leap(self) -> int:
        """Where the waiting reports stop following on from the closed ticks."""
        waiting = self.waiting
        parts = [reports for queue in waiting.reports.values() for reports in queue]
        times = np.sort(np.concatenate([reports.times for reports in parts]))
        if waiting.closed > EARLIEST:
            times = np.append(waiting.closed - 1, times)
        leap = max(5 * MINUTE, 10 * self.tick, *(10 * reports.period for reports in parts))
        gaps = np.flatnonzero(np.diff(times) > leap)
        return self._end_of_tick(int(times[gaps[0]])) if len(gaps) else LATEST

    def _end_of_tick(self, time: int) -> int:
        half = self.tick // 2
        return ((time + half) // self.tick + 1) * self.tick - half

    def _is_live(self, node: str, now: float) -> bool:
        return now - self._heard.get(node, -math.inf) < self.grace
