"""The recent past of many series: tick by tick, and much further back in coarser steps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats, Singles

STRIDE = 32  # ticks in a coarse step


@dataclass
class Trail:
    fine: Singles  # (steps, series), a ring, as is `coarse`
    coarse: Singles
    ticks: int = 0

    @classmethod
    def empty(cls, steps: int, series: int) -> Self:
        fine = np.full((steps, series), np.nan, np.float32)
        return cls(fine, fine.copy())

    def add(self, values: Floats) -> None:
        steps = len(self.fine)
        self.fine[self.ticks % steps] = values
        self.ticks += 1
        if self.ticks % STRIDE == 0:
            latest = self.fine[np.arange(self.ticks - STRIDE, self.ticks) % steps]
            with np.errstate(invalid="ignore"):  # NaN where there was no value at all
                means = np.nansum(latest, axis=0) / np.isfinite(latest).sum(axis=0)
            self.coarse[(self.ticks // STRIDE - 1) % steps] = means

    def read(self, series: list[int], *, coarse: bool = False) -> Floats:
        """(series, steps), oldest first."""
        ring, count = (self.coarse, self.ticks // STRIDE) if coarse else (self.fine, self.ticks)
        return np.roll(ring[:, series], -count, axis=0).T.astype(np.float64)
