"""For a node that sends no readings: its DBN finds the same channel least usual, frame after frame.

Among hundreds of channels one or another is always odd, but on a healthy node it is seldom the same
one for long. So this sees a small lasting fault that the size of the residual does not show.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats
from .interface import Scored, Tick
from .profile import Profile

SHORTEST = 16  # frames; a machine's change of state can keep one channel odd for nearly so long


@dataclass
class Culprits:
    channel: Floats  # its position on its node
    count: Floats

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(*np.zeros((2, signals)))


class MisfitRun(Scored):
    """The score counts the frames that name the channel. Each one that does not halves it."""

    name, fault, shares = "misfit run", "unknown", (0.01,)

    def __init__(self, culprits: Culprits, profile: Profile) -> None:
        self._state, self.profile = culprits, profile

    def measure(self, tick: Tick) -> Floats:
        state, known = self._state, ~np.isnan(tick.worst)
        if not np.count_nonzero(known):
            return tick.worst
        np.copyto(state.channel, tick.worst, where=(tick.worst >= 0) & (state.count < 1))
        later = np.where(tick.worst == state.channel, state.count + 1, state.count / 2)
        np.copyto(state.count, later, where=known)
        return np.where(known, state.count, np.nan)

    def floors(self) -> float:
        return SHORTEST
