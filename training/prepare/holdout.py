"""Which parts of a recording the models fit, and which are kept back to set thresholds on.

Whole stretches are kept back, since neighbouring readings are near copies of each other. They
are spread over the recording, so that both parts see each time of day and operating mode.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Ints

STRETCHES = 12
EVERY = 4  # one in this many is kept back, the last among them


@dataclass(frozen=True)
class Holdout:
    borders: Ints

    @classmethod
    def of(cls, times: Ints) -> Self:
        return cls(times[np.arange(1, STRETCHES) * len(times) // STRETCHES])

    def stretch(self, times: Ints) -> Ints:
        return np.searchsorted(self.borders, times, "right")

    def kept_back(self, times: Ints) -> Bools:
        return self.stretch(times) % EVERY == EVERY - 1
