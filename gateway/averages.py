"""Running means of many series over several spans, which cope with gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import Bools, Floats


@dataclass
class Averages:
    """Exponentially weighted. Weight drains away in a gap, so old means give way quickly."""

    spans: Floats  # (views, 1), in ticks
    mean: Floats  # (views, series)
    weight: Floats  # (views, series); it tends to the span

    @classmethod
    def empty(cls, spans: Floats, series: int) -> Self:
        return cls(spans[:, None], *np.zeros((2, len(spans), series)))

    def age(self, ticks: int) -> None:
        self.weight *= (1 - 1 / self.spans) ** ticks

    def add(self, values: Floats, seen: Bools) -> None:
        self.weight += seen
        self.mean += (values - self.mean) * (seen / np.maximum(self.weight, 1))
