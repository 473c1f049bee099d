"""A value that jumps, measured against the signal's own steps of the last day."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.times import DAY
from .interface import FEWEST_DIGITS, Scored, Tick, follow
from .profile import Profile

LARGEST = 8  # times the usual step that one step can count for in the usual step
FEWEST_READINGS = 48  # that the usual step remembers, for a signal that has fewer in a day


@dataclass
class UsualSteps:
    size: Floats

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(np.zeros(signals))


def daily_rate(profile: Profile, tick: Tick) -> Floats:
    """The weight of a new value in a mean of the last day, or of all values while there are few."""
    rate = np.minimum(profile.period / DAY, 1 / FEWEST_READINGS)
    return np.maximum(rate, 1 / (profile.lifetime + 1)) * tick.fresh


class Step(Scored):
    name, fault, shares = "step", "offset", (4.0,)

    def __init__(self, usual: UsualSteps, profile: Profile) -> None:
        self._usual, self.profile = usual, profile
        self._sizes = self.yardstick = usual.size

    def measure(self, tick: Tick) -> Floats:
        # After a gap, a signal has had time to move as far as in that many steps.
        self._sizes = np.abs(tick.steps) / np.maximum(tick.elapsed / self.profile.period, 1)
        self.yardstick = self._usual.size + self.profile.resolution()
        return self._sizes / self.yardstick

    def floors(self) -> float:
        return FEWEST_DIGITS

    def learn(self, tick: Tick, sound: Bools) -> None:
        sizes = np.minimum(self._sizes, LARGEST * self.yardstick)
        follow(self._usual.size, sizes, daily_rate(self.profile, tick))
