"""How far each series may stray in each view before it raises a symptom.

Time is cut into blocks of up to a day, and each block has a peak. A limit lies a calibrated
number of deviations above the mean peak. It starts from training and never falls below that, but
rises when the peaks do, as when spring sun reaches a room. It learns a block late, so that a
drift cannot raise the limit that it is about to cross.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats
from ...core.manifest import WatchSpec


@dataclass
class Peaks:
    """All are (views, series)."""

    mean: Floats
    variance: Floats
    current: Floats  # of the block under way
    previous: Floats
    ticks: int = 0  # into that block

    @classmethod
    def fresh(cls, trained: Floats) -> Self:
        mean, deviation, *_ = trained
        return cls(mean.copy(), deviation**2, np.zeros_like(mean), mean.copy())


class Limits:
    def __init__(self, peaks: Peaks, trained: Floats, spec: WatchSpec) -> None:
        self.peaks, self._spec = peaks, spec
        mean, deviation, self._deviations, floor = trained
        self._caution = np.array([view.caution for view in spec.views])[:, None]
        self.trained = np.maximum(floor, self._limits(mean, deviation))
        self._set()

    def note(self, contrast: Floats) -> None:
        """Take one tick's contrasts."""
        peaks = self.peaks
        np.maximum(peaks.current, contrast, out=peaks.current)
        peaks.ticks += 1
        if peaks.ticks == self._spec.block:
            rate, gap = self._spec.block / self._spec.horizon, peaks.previous - peaks.mean
            peaks.mean += rate * gap
            peaks.variance += rate * ((1 - rate) * gap**2 - peaks.variance)
            peaks.previous = np.minimum(peaks.current, self.values)
            peaks.current, peaks.ticks = np.zeros_like(peaks.current), 0
            self._set()

    def note_crossing(self, view: int, series: int) -> None:
        """A suspect's contrasts go unheeded, so its peak is its limit."""
        self.peaks.current[view, series] = self.values[view, series]

    def _set(self) -> None:
        now = self._limits(self.peaks.mean, np.sqrt(self.peaks.variance))
        self.values = np.maximum(self.trained, now)

    def _limits(self, mean: Floats, deviation: Floats) -> Floats:
        return self._caution * (mean + self._deviations * deviation)
