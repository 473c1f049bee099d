"""Checks that need no model: is a channel missing, out of range or stuck?

A channel is stuck once its valid readings have repeated one value too often. Training says how
often that is. A channel that no model knows shows it by how long it has rested before, unless it
may be a switch: it has only ever read 0 or 1, or its kind says that it repeats itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Bools, Flags, Floats, Ints, hold, run_lengths
from ..core.channel_kinds import REPEATING
from ..core.manifest import Channel
from ..core.reports import Health

NEVER = np.iinfo(np.int64).max
# For a channel that no model knows:
CHANGES = 50  # that it must have shown, so that one which is simply flat is never stuck
MARGIN, FEWEST = 20, 60  # a stuck run is this many times the longest before it, and this long


@dataclass
class HealthState:
    """Each array is one row, since on a single reading, broadcasting doubles the cost of a call."""

    last: Floats  # valid value
    repeats: Ints  # of that value
    stuck_after: Ints  # repeats, at the node's own period


class HealthCheck:
    def __init__(self, channels: Sequence[Channel], *, trained: bool = True) -> None:
        self._low = np.array([[channel.low for channel in channels]])
        self._high = np.array([[channel.high for channel in channels]])
        self._rests = np.array([[*channel.rests, np.nan, np.nan][:2] for channel in channels]).T
        self._as_trained = [channel.stuck_after for channel in channels]
        last = np.array([[channel.typical if trained else np.nan for channel in channels]])
        self.state = HealthState(last, np.zeros(last.shape, np.int64), self._stuck_after(1))
        self._trained = trained
        self._longest, self._changes = np.zeros((2, *last.shape), np.int64)
        self._repeating = np.array([[one.kind in REPEATING for one in channels]], np.bool_)
        self._binary = np.ones(last.shape, np.bool_)

    def set_pace(self, readings: float) -> None:
        """The node makes this many readings in the time of one in training. A faster node needs
        more repeats to be stuck. A slower one needs no fewer, as a few can be chance."""
        self.state.stuck_after = self._stuck_after(max(1, readings))

    def run(self, readings: Floats) -> tuple[Floats, Flags]:
        """Flag each value, and put the channel's last valid value in place of an invalid one."""
        state, valid = self.state, (readings >= self._low) & (readings <= self._high)
        held, flags = readings, np.zeros(readings.shape, np.uint8)
        # On a single reading, count_nonzero takes a fraction of the time of `all` or `any`.
        if spoiled := np.count_nonzero(valid) < valid.size:
            held = hold(np.where(valid, readings, np.nan), state.last)
        same = held == (np.concatenate([state.last, held[:-1]]) if len(held) > 1 else state.last)
        if spoiled:  # an invalid value neither ends a run nor adds to it
            count = state.repeats + (valid & same).cumsum(axis=0)
            repeats = count - np.maximum.accumulate((valid & ~same) * count)
        else:
            repeats = run_lengths(same, state.repeats)
        limit = (
            state.stuck_after if self._trained else self._learn_limit(held, valid & ~same, repeats)
        )
        state.last, state.repeats = held[-1:].copy(), repeats[-1:]

        stuck = repeats >= limit
        if np.count_nonzero(stuck):
            flags[stuck & (held != self._rests[0]) & (held != self._rests[1])] = Health.STUCK
        if spoiled:
            flags[~valid] = Health.OUT_OF_RANGE
            flags[np.isnan(readings)] = Health.MISSING
        return held, flags

    def _stuck_after(self, scale: float) -> Ints:
        return np.array([[round(n * scale) if n else NEVER for n in self._as_trained]], np.int64)

    def _learn_limit(self, held: Floats, changed: Bools, repeats: Ints) -> Ints:
        """For each reading. A run is one reading longer than its repeats."""
        ended = changed * (1 + np.vstack([self.state.repeats, repeats[:-1]]))
        longest = np.maximum(self._longest, np.maximum.accumulate(ended))
        changes = self._changes + changed.cumsum(axis=0)
        self._longest, self._changes = longest[-1:], changes[-1:]
        other = changed & (held != 0) & (held != 1)
        binary = self._binary & ~np.logical_or.accumulate(other)
        self._binary, shown = binary[-1:], (changes > CHANGES) & ~binary & ~self._repeating
        return np.where(shown, (MARGIN * longest).clip(FEWEST) - 1, NEVER)
