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
        valid = (readings >= self._low) & (readings <= self._high)
        held = hold(np.where(valid, readings, np.nan), self._last)
        unchanged = held == np.vstack([self._last, held[:-1]])
        repeats = run_lengths(unchanged, self._repeats)
        self._last, self._repeats = held[-1].copy(), repeats[-1]

        stuck = repeats >= self._stuck_after
        if stuck.any():
            stuck &= (held != self._rests[0]) & (held != self._rests[1])
        flags = np.where(stuck, Health.STUCK, Health.OK).astype(np.uint8)
        flags[~valid] = Health.OUT_OF_RANGE
        flags[np.isnan(readings)] = Health.MISSING
        return held, flags
