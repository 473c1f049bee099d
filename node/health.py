"""Checks that need no model: is a channel missing, out of range or stuck?"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Flags, Floats, hold, run_lengths
from ..core.manifest import Channel
from ..core.reports import Health


class HealthCheck:
    def __init__(self, channels: Sequence[Channel]) -> None:
        self._low = np.array([channel.low for channel in channels])
        self._high = np.array([channel.high for channel in channels])
        self._stuck_after = np.array([channel.stuck_after or np.inf for channel in channels])
        self._rests = np.array([[*channel.rests, np.nan, np.nan][:2] for channel in channels]).T
        self._last = np.array([channel.typical for channel in channels])
        self._repeats = np.zeros(len(channels), np.int64)

    def run(self, readings: Floats) -> tuple[Floats, Flags]:
        """Flag each value, and put the channel's last valid value in place of an invalid one."""
        invalid = ~((readings >= self._low) & (readings <= self._high))
        held, flags = readings, np.zeros(readings.shape, np.uint8)
        # On a single reading, count_nonzero takes a fraction of the time of `any`.
        if spoiled := np.count_nonzero(invalid):
            held = hold(np.where(invalid, np.nan, readings), self._last)
        repeats = run_lengths(held == np.concatenate([self._last[None], held[:-1]]), self._repeats)
        self._last, self._repeats = held[-1].copy(), repeats[-1]

        stuck = repeats >= self._stuck_after
        if np.count_nonzero(stuck):
            flags[stuck & (held != self._rests[0]) & (held != self._rests[1])] = Health.STUCK
        if spoiled:
            flags[invalid] = Health.OUT_OF_RANGE
            flags[np.isnan(readings)] = Health.MISSING
        return held, flags
