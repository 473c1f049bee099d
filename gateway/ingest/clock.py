"""Decides how far a site's time has come, from nodes whose clocks and links cannot be trusted.

A tick is complete when every live node has passed it, or a grace period after most reporting
nodes have. So one wrong clock never moves the site. If most nodes carry on at an earlier time,
it was the site that went wrong, and it goes back to them.

Data times are microseconds; `now` is seconds on any steady clock.
"""

import math
from collections import deque
from collections.abc import Collection
from statistics import median_low

from ...core.times import EARLIEST, SECOND


class SiteClock:
    def __init__(self, passed: dict[str, int], tick: int, nodes: Collection[str], grace: float):
        """`passed` holds the end of each node's latest tick."""
        self._passed, self._nodes, self._grace = passed, nodes, grace
        self.wait = grace + tick / SECOND  # nodes report at any moment of a tick
        self._heard: dict[str, float] = {}
        self._reported: dict[str, float] = {}
        self._last_heard: float | None = None
        self._last_report = -math.inf
        self._skewed: set[str] = set()
        self.behind: dict[str, tuple[float, int]] = {}  # since when, and from which time
        self._frontier = deque[tuple[float, int]]()  # when most nodes had passed which time

    def hear(self, node: str, now: float, skewed: bool) -> None:
        self._heard[node] = self._last_heard = now
        (self._skewed.add if skewed else self._skewed.discard)(node)

    def report(self, node: str, passed: int, closed: int, now: float) -> None:
        if now - self._last_report >= self._grace:
            self._await_all(now)
        self._heard[node] = self._reported[node] = self._last_heard = self._last_report = now
        self._passed[node] = passed
        since, start = self.behind.pop(node, (now, passed))
        if self._is_far_behind(passed, closed):
            catching_up = passed - start > 2 * (now - since) * SECOND
            self.behind[node] = (now, passed) if catching_up else (since, start)

    def forget(self, node: str) -> None:
        for known in (self._passed, self._heard, self._reported, self.behind):
            known.pop(node, None)

    def is_live(self, node: str, now: float) -> bool:
        return now - self._heard.get(node, -math.inf) < self._grace

    def silence(self, now: float) -> float:
        """Seconds since any node was heard, or since this was first asked."""
        self._last_heard = now if self._last_heard is None else self._last_heard
        return now - self._last_heard

    def without_reports(self, now: float) -> float:
        """Seconds since any node reported, or since the site was resumed."""
        return now - self._last_report if self._last_report > -math.inf else 0

    def is_wrong(self, node: str, now: float) -> bool:
        """Whether a node's clock is wrong, rather than its reports delayed."""
        return node in self._skewed or now - self.behind.get(node, (now, 0))[0] > self.wait

    def is_quiet(self, now: float) -> bool:
        return now - self._last_report >= self.wait

    def complete(self, closed: int, now: float) -> int:
        """The time before which ticks are complete. Those before `closed` already were."""
        passed, frontier = self._passed, self._frontier
        if self._last_report == -math.inf:
            self._await_all(now)
        live = (node for node, heard in self._heard.items() if now - heard < self._grace)
        voters = [passed[node] for node in self._voters() if node not in self.behind]
        if not self._reported:  # just resumed
            voters = list(passed.values())
        if voters and (not frontier or median_low(voters) != frontier[-1][1]):
            frontier.append((now, median_low(voters)))
        while len(frontier) > 1 and now - frontier[1][0] >= self.wait:
            frontier.popleft()
        if not frontier:
            return closed
        most = frontier[-1][1]
        overdue = frontier[0][1] if now - frontier[0][0] >= self.wait else closed
        times = {passed.get(node, EARLIEST) for node in live}
        everyone = min((t for t in times if not self._is_far_behind(t, closed)), default=closed)
        return max(closed, min(most, max(everyone, overdue)))

    def way_back(self, now: float) -> int | None:
        """Where most nodes are, if they have long been behind the site and are not catching up."""
        if not self.behind:
            return None
        voters = self._voters()
        lost = [n for n in voters if now - self.behind.get(n, (now, 0))[0] > 2 * self.wait]
        if 2 * len(lost) <= len(voters):
            return None
        self._frontier.clear()
        return median_low(self._passed[node] for node in lost)

    def _is_far_behind(self, passed: int, closed: int) -> bool:
        """Nearer than this, waiting for a node lets it back into the open ticks."""
        return closed - passed > self._grace * SECOND

    def _await_all(self, now: float) -> None:
        """After a restart, or a silence of the whole site, the first back waits for the others."""
        self._heard |= dict.fromkeys([*self._nodes, *self._passed], now)
        self._last_report = now

    def _voters(self) -> list[str]:
        """The nodes that reported with the latest, by a clock like the gateway's if any did."""
        recent = [n for n, then in self._reported.items() if self._last_report - then < self.wait]
        return [node for node in recent if node not in self._skewed] or recent
