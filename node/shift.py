"""Sees a steady value step to a new level, even by less than its noise.

The sphere judges one frame at a time, and its window absorbs a step that small within a few
frames. Here each steady value's recent mean is held against a baseline, which follows slow drift
and stands still while the two are further apart than the value's limit.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.manifest import SphereSpec
from .guard import PATIENCE

BLOCK = 8  # frames between two verdicts
RECENT, BASELINE = 16, 200  # frames that each mean remembers
CLIP = 2  # limits that one frame counts for, so that spikes do not add up to a step


@dataclass
class ShiftState:
    """Each array has a column for each steady value."""

    baseline: Floats
    shift: Floats  # of the recent mean from the baseline, in limits
    shifted_for: Ints  # blocks in a row
    block: Floats
    filled: int = 0  # rows of the block
    least: float = -np.inf  # the lowest score while a shift lasts


class ShiftWatch:
    def __init__(self, spec: SphereSpec) -> None:
        self._columns = np.array([steady.column for steady in spec.steady], np.int64)
        self._limit = np.array([steady.limit for steady in spec.steady])
        self._trained = np.array([steady.level for steady in spec.steady])
        self._threshold, self._patience = spec.threshold, PATIENCE * spec.window // BLOCK
        count = len(spec.steady)
        self.state = ShiftState(
            self._trained.copy(),
            np.zeros(count),
            np.zeros(count, np.int64),
            np.zeros((BLOCK, count)),
        )

    @property
    def baseline(self) -> Floats:
        return self.state.baseline

    @property
    def shift(self) -> Floats:
        return self.state.shift

    def accept(self) -> None:
        """Take the shifts that are under way for the new normal."""
        state = self.state
        state.shifted_for[state.shifted_for > 0] = self._patience

    def run(self, frames: Floats, scores: Floats) -> Floats:
        """The sphere's scores for these frames, raised over the threshold during a shift."""
        if not len(self._columns):
            return scores
        state = self.state
        values, raised, done = frames[:, self._columns], scores.copy(), 0
        while done < len(values):
            part = values[done : done + BLOCK - state.filled]
            state.block[state.filled : state.filled + len(part)] = part
            if state.least > -np.inf:
                raised[done : done + len(part)] = scores[done : done + len(part)].clip(state.least)
            done, state.filled = done + len(part), (state.filled + len(part)) % BLOCK
            if not state.filled:
                self._close_block()
        return raised

    def _close_block(self) -> None:
        state = self.state
        gaps = ((state.block - state.baseline) / self._limit).clip(-CLIP, CLIP)
        state.shift += (gaps.sum(axis=0) - BLOCK * state.shift) / RECENT
        step = state.shift * self._limit
        # A step back to the trained level ends a change that the baseline had followed.
        away = np.abs(state.baseline + step - self._trained) > self._limit / 2
        size = np.abs(state.shift) * away
        state.baseline += (size <= 1) * step * (BLOCK / BASELINE)
        state.shifted_for = (state.shifted_for + 1) * (size > 1)
        longest = state.shifted_for.max()
        state.least = self._threshold * float(size.max()) if longest else -np.inf
        if longest > self._patience:
            accepted = state.shifted_for > self._patience
            state.baseline[accepted] = np.median(state.block[:, accepted], axis=0)
            state.shift[accepted] = 0
