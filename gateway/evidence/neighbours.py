"""A level that disagrees with what its neighbours imply. This finds small offsets and drifts.

The regression runs on each signal's departure from its own baseline, view by view. A signal that
is missing or wrong is left out of the others' regressions, and its own baseline goes on along its
expected value. So neighbours can come and go without a jump in anyone's residual.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from .baselines import VIEWS, Baselines, Level, spans
from .interface import Tick
from .profile import Profile
from .relations import Relations

STALE = 4  # of its own periods, for which a signal's last residual stands in
FRESH = 1.5  # of its periods in training, for which its last value informs others
SETTLED = 0.2  # the weight of its fastest baseline from which a signal informs others: 4 ticks


@dataclass
class Comparisons(Baselines):
    residual: Floats  # at its last value
    silence: Floats  # (signals,): since each was last in an aligned tick
    age: Floats  # (signals,): since the comparisons began

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(
            *np.zeros((4, VIEWS, signals)), silence=np.full(signals, np.inf), age=np.zeros(signals)
        )


class Neighbours(Level):
    """The bundle's signals are the site's first ones. It cannot tell for any others."""

    name, shares = "neighbours", (0.1, 0.15, 0.6, 1.2, 0.4, 0.2)

    def __init__(
        self, comparisons: Comparisons, profile: Profile, relations: Relations | None, tick: int
    ) -> None:
        self.baselines = self._state = comparisons
        self.profile, self._tick = profile, tick
        count = len(comparisons.age)
        self.recent_spans, self.baseline_spans = spans(np.full(count, float(tick)))
        self.residuals, self.departures = np.zeros((2, VIEWS, count))
        self.spread, self._blind = np.ones((VIEWS, count)), np.full((VIEWS, count), np.nan)
        self.trained: Floats | None = None  # the longest baselines as training left them
        self.comparing = False  # whether the last tick could be compared at all
        self.present = np.zeros(count, np.bool_)  # which signals had a recent value then
        self.relate(relations)

    def relate(self, relations: Relations | None) -> None:
        self.relations, count = relations, len(self._state.age)
        self.related = np.zeros(count, np.bool_)
        if relations is None:
            return
        known, most = relations.neighbours.shape
        own = np.arange(count)[:, None]
        self._neighbours = np.vstack([relations.neighbours, own[known:].repeat(most, axis=1)])
        self.related = (self._neighbours != own).any(axis=1)
        self._fresh_for = FRESH * np.pad(relations.period, (0, count - known))
        self._usable, self._weights = np.ones(count, np.bool_), np.zeros((VIEWS, count, most))
        signals: Ints = np.arange(len(relations.neighbours))
        everyone = np.ones((known, most), np.bool_)
        self._weights[:, :known], self._usual = relations.solve(signals, everyone)
        self._whole, self.spread[:] = self._weights[-1, :known].copy(), 1

    def measure(self, tick: Tick) -> Floats:
        """`leave_out` must follow, as it makes the comparison."""
        self.comparing = tick.aligned and self.relations is not None
        if self.comparing:
            state = self._state
            state.silence = np.where(tick.fresh, 0, state.silence + tick.passed)
            self.present = state.silence <= STALE * self.profile.period
            self._fresh, self._informs = (
                tick.fresh,
                self.present & (state.silence <= self._fresh_for),
            )
            self._moves = (tick.values - state.level) * self.present
            decay = -1 / np.array([self.recent_spans[:, :1], self.baseline_spans[:, :1]])
            self._keep = np.exp(tick.passed * decay)
            self._credit = -np.expm1(min(tick.passed, 2 * self._tick) * decay)
            self._before = state.recent * self._keep[0]
            state.weight *= self._keep[1] / np.exp(min(tick.passed, 2 * self._tick) * decay[1])
            self._trust = state.trust() * self.present
        return self._blind

    def leave_out(self, unsound: Bools) -> Floats:
        """The scores of the last tick, with these signals informing no others."""
        if not self.comparing:
            return self._blind
        state = self._state
        self._solve_for(self._informs & ~unsound & (state.weight[0] >= SETTLED))
        self._expected = self._predict(self._moves)
        latest = np.where(self._fresh, self._moves - self._expected, state.residual)
        self.residuals = latest * self.present
        state.recent = self._before + self._credit[0] * (
            self._expected + self._trust * self.residuals
        )
        self.departures = state.recent - self._predict(state.recent)
        return np.where(self.related, np.abs(self.departures) * self._trust / self.spread, np.nan)

    def learn(self, tick: Tick, sound: Bools) -> None:
        if self.comparing:
            state, credit = self._state, self._credit[1]
            state.age += tick.passed
            # While the baselines are young they are plain means, and follow all the faster.
            state.level += self._expected * np.maximum(credit, tick.passed / state.age.max())
            learning = sound & self.present & self.related
            before = state.level.copy()
            state.absorb(self.residuals, credit * learning, 1 - credit * sound)
            state.residual = self.residuals - (state.level - before)

    def expected(self) -> Floats:
        """Each signal's expected value in the last tick, by its longest baseline."""
        return self._state.level[-1] + self._expected[-1]

    def implied(self, signal: int, moves: Floats) -> float:
        """The move that these moves of all its neighbours imply, in the longest view."""
        return float(self._whole[signal] @ moves[self._neighbours[signal]])

    def strayed(self, signals: Ints) -> Floats:
        """How far their longest baselines have moved against their neighbours' since training."""
        if self.trained is None:
            return np.zeros(len(signals))
        own, level = self._neighbours[signals], self._state.level[-1]
        around = np.vecdot(self._weights[-1, signals], level[own] - self.trained[own])
        return (level[signals] - self.trained[signals] - around) * self.related[signals]

    def lost_to_faults(self, signal: int) -> bool:
        """Whether more of its neighbours are left out for their faults than for their silence."""
        own = self._neighbours[signal]
        lost = ~self._usable[own]
        return bool(2 * np.count_nonzero(lost & self.present[own]) > np.count_nonzero(lost))

    def from_some(self, signal: int, chosen: Bools, view: int) -> tuple[float, float]:
        """A signal's residual if only the `chosen` informed it, and how large that usually is."""
        assert self.relations
        own: Ints = self._neighbours[signal]
        usable = chosen[own] & self.present[own]
        weights, deviation = self.relations.solve(np.array([signal]), usable[None])
        residual = self._moves[view, signal] - weights[view, 0] @ self._moves[view, own]
        return float(residual), float(deviation[view, 0])

    def _predict(self, moves: Floats) -> Floats:
        return np.vecdot(self._weights, moves.take(self._neighbours, axis=1))

    def _solve_for(self, usable: Bools) -> None:
        if np.count_nonzero(changed := usable != self._usable):
            assert self.relations
            signals = np.flatnonzero(changed[self._neighbours].any(axis=1) & self.related)
            solved = self.relations.solve(signals, usable[self._neighbours[signals]])
            self._weights[:, signals] = solved[0]
            self.spread[:, signals] = np.maximum(solved[1] / self._usual[:, signals], 1)
            self._usable = usable
