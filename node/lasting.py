"""The misfit that lasts, for a node whose channels are the bands of a spectrum.

A band's level scatters by decibels from one reading to the next, and a change of speed throws all
of them about for a few readings. Wear is small beside both, but it stays. So each value's misfit
is taken as its median over the last frames, and the gateway follows the largest of those.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.arrays import Floats

FRAMES = 31  # a run-up may take half as many; the median scatters a quarter as much as one frame
# A sudden fault shows once it fills half of those, so its size is taken over that half alone.
LATEST = FRAMES // 2
NOTABLE = 1.25  # deviations, from which a spectrum is sent: over five times that scatter


class RunningMedian:
    def __init__(self, columns: int, frames: int) -> None:
        self._frames, self._recent = frames, np.full((frames - 1, columns), np.nan)

    def run(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each column's median up to each row, and the share of a full window that it rests on."""
        rows = np.vstack([self._recent, rows])
        self._recent = rows[1 - self._frames :].copy()
        windows = np.sort(sliding_window_view(rows, self._frames, axis=0))  # NaN comes last
        counts = np.isfinite(windows[:, :1]).sum(axis=2)  # (rows, 1)
        medians = np.take_along_axis(windows, counts[..., None] // 2, axis=2)[..., 0]
        return medians, counts / self._frames
