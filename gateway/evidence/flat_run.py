"""A value that repeats for longer than the signal's recent share of repeats makes likely."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats
from .interface import Scored, Tick, follow
from .profile import Profile
from .step import daily_rate

UNLIKELY = 12.0  # nats. A run that is likelier than this comes daily at one reading a second
RAREST = 0.005  # the least chance of a repeat, so that it takes four equal values to be unlikely
AT_REST = 0.98  # the share of repeats from which a signal has been flat for days
END = 0.05  # of its range. A long run so near an end of it marks a place of rest


@dataclass
class Runs:
    repeats: Floats  # the recent share of values that equal the one before
    surprise: Floats  # of the run under way
    rests: Floats  # (2, signals): the low and the high value at which it has rested, or NaN

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(np.full(signals, 0.5), np.zeros(signals), np.full((2, signals), np.nan))


class FlatRun(Scored):
    """The score is the negative logarithm of the run's chance.

    A run is no surprise where the signal has rested before, as a lamp does at 0 and a hygrometer
    at 100.
    """

    name, fault, shares, heaviness, seasonal = "flat run", "stuck", (0.2,), 0.1, False

    def __init__(self, runs: Runs, profile: Profile) -> None:
        self._runs, self.profile = runs, profile
        self._repeated = np.zeros(len(runs.repeats), np.bool_)

    def measure(self, tick: Tick) -> Floats:
        runs = self._runs
        moved = tick.steps != 0
        rested = moved & ((runs.surprise > UNLIKELY) | (runs.repeats > AT_REST))
        if np.count_nonzero(rested):
            self._note_rests(tick.values - tick.steps, rested)
        self._repeated = tick.fresh & ~moved
        counts = self._repeated & (tick.values != runs.rests[0]) & (tick.values != runs.rests[1])
        runs.surprise = runs.surprise * ~moved - np.log(runs.repeats + RAREST).clip(max=0) * counts
        return runs.surprise

    def floors(self) -> float:
        return UNLIKELY

    def learn(self, tick: Tick, sound: Bools) -> None:
        follow(
            self._runs.repeats, self._repeated.astype(np.float64), daily_rate(self.profile, tick)
        )

    def _note_rests(self, values: Floats, rested: Bools) -> None:
        low, high = self.profile.low, self.profile.high
        near = np.abs(values - np.array([low, high])) <= END * (high - low)
        np.copyto(self._runs.rests, values, where=near & rested)
