"""A signal that turns noisy. Noise keeps changing its direction, which a real change does not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats
from .interface import FEWEST_DIGITS, Scored, Tick, follow
from .profile import Profile
from .step import LARGEST, Step

READINGS = 12  # that the mean remembers: enough that one spike cannot raise it by much


@dataclass
class Reversals:
    step: Floats  # the last one
    mean: Floats

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(*np.zeros((2, signals)))


class Roughness(Scored):
    """The score is the recent mean of how far the signal turns back, in its own unit."""

    name, fault, shares, heaviness = "roughness", "noise", (0.1,), 0.15

    def __init__(self, reversals: Reversals, profile: Profile, steps: Step) -> None:
        self._reversals, self.profile, self._steps = reversals, profile, steps

    def measure(self, tick: Tick) -> Floats:
        state = self._reversals
        back = np.minimum(np.abs(tick.steps), np.abs(state.step)) * (tick.steps * state.step < 0)
        back /= np.maximum(tick.elapsed / self.profile.pace, 1)
        follow(state.mean, np.minimum(back, LARGEST * self._steps.yardstick), tick.fresh / READINGS)
        np.copyto(state.step, tick.steps, where=tick.fresh)
        return state.mean

    def floors(self) -> Floats:
        return FEWEST_DIGITS / 2 * self.profile.resolution()
