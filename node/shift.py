"""Sees a steady value step to a new level, even by less than its noise.

The sphere judges one frame at a time, and its window absorbs a step that small within a few
frames. Here each steady value's recent mean is held against a baseline, which follows slow drift
and stands still while the two are further apart than the value's limit.
"""

import numpy as np

from ..core.arrays import Floats
from ..core.manifest import SphereSpec
from .guard import PATIENCE

BLOCK = 8  # frames between two verdicts
RECENT, BASELINE = 16, 200  # frames that each mean remembers
CLIP = 2  # limits that one frame counts for, so that spikes do not add up to a step


class ShiftWatch:
    def __init__(self, spec: SphereSpec) -> None:
        self._columns = np.array([steady.column for steady in spec.steady], np.int64)
        self._limit = np.array([steady.limit for steady in spec.steady])
        self._trained = np.array([steady.level for steady in spec.steady])
        self.baseline = self._trained.copy()
        self.shift = np.zeros(len(spec.steady))  # of the recent mean from the baseline, in limits
        self._threshold, self._patience = spec.threshold, PATIENCE * spec.window // BLOCK
        self._block, self._filled = np.empty((BLOCK, len(spec.steady))), 0
        self._shifted_for = np.zeros(len(spec.steady), np.int64)  # blocks in a row
        self._least = -np.inf

    def accept(self) -> None:
        """Take the shifts that are under way for the new normal."""
        self._shifted_for[self._shifted_for > 0] = self._patience

    def run(self, frames: Floats, scores: Floats) -> Floats:
        """The sphere's scores for these frames, raised over the threshold during a shift."""
        if not len(self._columns):
            return scores
        values, raised, done = frames[:, self._columns], scores.copy(), 0
        while done < len(values):
            part = values[done : done + BLOCK - self._filled]
            self._block[self._filled : self._filled + len(part)] = part
            if self._least > -np.inf:
                raised[done : done + len(part)] = scores[done : done + len(part)].clip(self._least)
            done, self._filled = done + len(part), (self._filled + len(part)) % BLOCK
            if not self._filled:
                self._close_block()
        return raised

    def _close_block(self) -> None:
        gaps = ((self._block - self.baseline) / self._limit).clip(-CLIP, CLIP)
        self.shift += (gaps.sum(axis=0) - BLOCK * self.shift) / RECENT
        step = self.shift * self._limit
        # A step back to the trained level ends a change that the baseline had followed.
        away = np.abs(self.baseline + step - self._trained) > self._limit / 2
        size = np.abs(self.shift) * away
        self.baseline += (size <= 1) * step * (BLOCK / BASELINE)
        self._shifted_for = (self._shifted_for + 1) * (size > 1)
        longest = self._shifted_for.max()
        self._least = self._threshold * size.max() if longest else -np.inf
        if longest > self._patience:
            accepted = self._shifted_for > self._patience
            self.baseline[accepted] = np.median(self._block[:, accepted], axis=0)
            self.shift[accepted] = 0
