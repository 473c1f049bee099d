"""Checks that need no model: is a channel missing, out of range or stuck?"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Flags, Floats, hold, run_lengths
from ..core.manifest import Channel
from ..core.reports import Health

NEVER = np.iinfo(np.int64).max


class HealthCheck:
    def __init__(self, channels: Sequence[Channel]) -> None:
        # Each is one row, since on a single reading, broadcasting doubles the cost of a call.
        self._low = np.array([[channel.low for channel in channels]])
        self._high = np.array([[channel.high for channel in channels]])
        self._stuck_after = np.array([[channel.stuck_after or NEVER for channel in channels]])
        self._last = np.array([[channel.typical for channel in channels]])
        self._repeats = np.zeros((1, len(channels)), np.int64)
        self._rests = np.array([[*channel.rests, np.nan, np.nan][:2] for channel in channels]).T

    def run(self, readings: Floats) -> tuple[Floats, Flags]:
        """Flag each value, and put the channel's last valid value in place of an invalid one."""
        valid = (readings >= self._low) & (readings <= self._high)
        held, flags = readings, np.zeros(readings.shape, np.uint8)
        # On a single reading, count_nonzero takes a fraction of the time of `all` or `any`.
        if spoiled := np.count_nonzero(valid) < valid.size:
            held = hold(np.where(valid, readings, np.nan), self._last)
        previous = np.concatenate([self._last, held[:-1]]) if len(held) > 1 else self._last
        repeats = run_lengths(held == previous, self._repeats)
        self._last, self._repeats = held[-1:].copy(), repeats[-1:]

        stuck = repeats >= self._stuck_after
        if np.count_nonzero(stuck):
            flags[stuck & (held != self._rests[0]) & (held != self._rests[1])] = Health.STUCK
        if spoiled:
            flags[~valid] = Health.OUT_OF_RANGE
            flags[np.isnan(readings)] = Health.MISSING
        return held, flags
