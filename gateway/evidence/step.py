"""A value that jumps, measured against the signal's own steps of the last day.

A step counts for less when the same channel steps on another node too, as in a shower of rain.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.times import DAY
from .interface import FEWEST_DIGITS, Scored, Tick, follow
from .profile import SEASONS, Profile

LARGEST = 8  # times the usual step that one step can count for in the usual step
COMMON = 2  # usual steps, which some node or other takes at any time
FEWEST_READINGS = 48  # that the usual step remembers, for a signal that has fewer in a day


@dataclass
class UsualSteps:
    size: Floats
    digit: Floats  # the signal's resolution, which shrinks here no faster than the limits learn
    last: Floats  # the score of its last step

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(*np.zeros((3, signals)))


def daily_rate(profile: Profile, tick: Tick) -> Floats:
    """The weight of a new value in a mean of the last day, or of all values while there are few."""
    rate = np.minimum(profile.period / DAY, 1 / FEWEST_READINGS)
    return np.maximum(rate, 1 / (profile.lifetime + 1)) * tick.fresh


class Step(Scored):
    name, fault, shares, heaviness, seasonal = "step", "offset", (0.4,), 0.15, True

    def __init__(self, usual: UsualSteps, profile: Profile, alike: Ints) -> None:
        """`alike` numbers the signals by their channel's name."""
        self._usual, self.profile, self._alike = usual, profile, alike
        self._sizes = self.yardstick = usual.size
        # By this, the last step counts for less as a symptom. The limits learn from it whole.
        self.discount: Floats | float = 1.0

    def measure(self, tick: Tick) -> Floats:
        # After a gap, a signal has had time to move as far as in that many steps.
        self._sizes = np.abs(tick.steps) / np.maximum(tick.elapsed / self.profile.pace, 1)
        digit, resolution = self._usual.digit, self.profile.resolution()
        young = self.profile.lifetime * self.profile.pace < DAY / 4
        digit[:] = np.maximum(resolution, digit * np.where(young, 0, 1 - tick.elapsed / SEASONS))
        self.yardstick = self._usual.size + digit
        state, scores = self._usual, self._sizes / self.yardstick
        recent, state.last = np.maximum(scores, state.last) * tick.sound, scores
        busy = np.count_nonzero(recent > COMMON + 1) > 1
        self.discount = np.maximum(self._company(recent) - COMMON, 1) if busy else 1.0
        return scores

    def _company(self, scores: Floats) -> Floats:
        """For each signal, the highest score of the others of its name."""
        highest, second = np.zeros((2, self._alike.max() + 1))
        np.maximum.at(highest, self._alike, scores)
        is_highest = scores == highest[self._alike]
        np.maximum.at(second, self._alike, scores * ~is_highest)
        tied = np.bincount(self._alike, is_highest) > 1
        return np.where(is_highest & ~tied[self._alike], second[self._alike], highest[self._alike])

    def floors(self) -> float:
        return FEWEST_DIGITS

    def learn(self, tick: Tick, sound: Bools) -> None:
        sizes = np.minimum(self._sizes, LARGEST * self.yardstick)
        follow(self._usual.size, sizes, daily_rate(self.profile, tick))
