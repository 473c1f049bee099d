"""Health checks for channels that no model knows, and so no training has said may rest."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Flags, Floats, hold
from ..core.manifest import Channel
from ..core.reports import Health
from .health import HealthCheck

CHANGES = 50  # that a channel must have shown, so that one which is simply flat is never stuck
MARGIN, FEWEST = 20, 60  # a stuck run is this many times the longest before it, and this long


class UntrainedHealthCheck:
    """Learns from each channel itself how long it rests. Only valid readings count."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self._basic = HealthCheck(channels)
        self._last = np.full(len(channels), np.nan)
        self._run, self._longest, self._changes = np.zeros((3, len(channels)), np.int64)

    def run(self, readings: Floats) -> Flags:
        flags = self._basic.run(readings)[1]
        valid = flags == Health.OK
        held = hold(np.where(valid, readings, np.nan), self._last)
        changed = valid & (held != np.vstack([self._last, held[:-1]]))
        count = self._run + valid.cumsum(axis=0)
        runs = count - np.maximum.accumulate(changed * (count - 1))
        ended = changed * np.vstack([self._run, runs[:-1]])
        longest = np.maximum(self._longest, np.maximum.accumulate(ended))
        changes = self._changes + changed.cumsum(axis=0)
        flags[valid & (changes > CHANGES) & (runs >= (MARGIN * longest).clip(FEWEST))] = (
            Health.STUCK
        )
        self._last, self._run = held[-1].copy(), runs[-1]
        self._longest, self._changes = longest[-1], changes[-1]
        return flags
