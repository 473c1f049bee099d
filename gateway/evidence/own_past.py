"""A level that leaves its own past. It needs no model, and sees what all sensors feel at once."""

import numpy as np

from ...core.arrays import Bools, Floats
from .baselines import VIEWS, Baselines, Level, spans
from .interface import Tick
from .profile import Profile


class OwnPast(Level):
    name, shares, heaviness = "own past", (0.05,) * VIEWS, 0.15

    def __init__(self, baselines: Baselines, profile: Profile) -> None:
        self.baselines, self.profile = baselines, profile
        self.residuals = np.zeros_like(baselines.level)
        self.departures, self.spread = baselines.recent, np.ones_like(baselines.level)
        self._pace = np.full(1, np.nan)  # unlike any profile's, even one with no signals
        self._set_spans()

    def measure(self, tick: Tick) -> Floats:
        self._set_spans()
        state = self.baselines
        # A value stands for at most two periods. The rest of a gap only makes the means forget.
        stands_for = np.minimum(tick.elapsed, 2 * self.profile.period)
        self._keep = np.exp(tick.elapsed * self._decay)  # (2, views, signals)
        self._credit = -np.expm1(stands_for * self._decay)
        self.residuals = tick.values - state.level
        state.recent *= self._keep[0]
        state.recent += self._credit[0] * (trust := state.trust(self._keep[1])) * self.residuals
        return np.abs(state.recent) * trust

    def ceilings(self) -> Floats:
        """However little is known of a signal, a move by more than its whole range is a symptom."""
        return self.profile.high - self.profile.low

    def learn(self, tick: Tick, sound: Bools) -> None:
        keep = np.where(sound, self._keep[1], 1)
        self.baselines.absorb(self.residuals, self._credit[1] * sound, keep)

    def _set_spans(self) -> None:
        if not np.array_equal(self._pace, self.profile.pace):
            self._pace = self.profile.pace.copy()
            self.recent_spans, self.baseline_spans = spans(self._pace)
            self._decay = -1 / np.array([self.recent_spans, self.baseline_spans])
