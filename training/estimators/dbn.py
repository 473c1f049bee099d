"""A node's model on a table of consecutive readings."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...core.arrays import Floats
from ...core.manifest import Channel
from ...node.guard import GuardedSphere, sphere_points
from ..channels import resolution_of
from ..data.recording import Track
from ..encoders import Frames, train_encoders, train_sphere
from ..holdout import Holdout
from .base import AnomalyDetector, Seed


class DBNQuarterSphere(AnomalyDetector):
    """A deep belief network and a guarded quarter-sphere SVM, for rows in time order."""

    def __init__(self, code_size: int | None = None, random_state: Seed = None) -> None:
        self.code_size, self.random_state = code_size, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = self._rows(X, fewest=10)
        track = Track((), np.arange(len(rows)), rows)
        channels = [Channel("", resolution=resolution_of(column)) for column in rows.T]
        frames, holdout = Frames.of(track, channels, 1), Holdout.of(track.times)
        with self._seeded():
            rng = np.random.default_rng(torch.initial_seed())
            encoder = train_encoders([frames], [()], self.code_size, holdout, rng)[0]
        self._adopt(encoder, torch.tensor(frames.values))
        self.sphere_, self.window_ = train_sphere(encoder, frames, holdout)
        self.threshold_ = self.sphere_.threshold
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each call slides a fresh copy of the trained window over the rows."""
        points = sphere_points(*self._run(self._rows(X), outputs=2))
        return GuardedSphere(self.sphere_, self.window_).run(points, np.ones(len(points), np.bool_))
