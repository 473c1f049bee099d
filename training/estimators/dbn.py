"""A node's model on a table of consecutive readings."""

import math
from typing import Self

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import ArrayLike

from ...core.arrays import Floats
from ...core.errors import InputError
from ...core.manifest import Channel
from ...node.guard import GuardedSphere, sphere_points
from ...node.shift import ShiftWatch
from ..data.recording import Track
from ..fit.encoders import Frames, train_encoders
from ..fit.spheres import OPEN, calibrate_sphere, find_steady
from ..models.dbn_fitting import Paths, Recipe, fit_output
from ..prepare.channels import resolution_of
from ..prepare.holdout import Holdout
from .base import AnomalyDetector, Seed


class DBNQuarterSphere(AnomalyDetector):
    """A deep belief network and a quarter-sphere SVM, for rows in time order and in any units.

    code_size: by default six, or half of the columns if that is less.
    window, nu, gamma: as in `QuarterSphere`.
    residual: whether the sphere also sees how much of a row its code leaves unexplained.
    guard: whether clear outliers stay out of the window.
    shifts: whether a small but lasting step in a steady column is an alarm.
    paths: the encoder's "deep" path, its "linear" one, or "both".
    pretrain: whether the deep path starts from RBMs.
    """

    def __init__(
        self,
        code_size: int | None = None,
        *,
        window: int = OPEN.window,
        nu: float = OPEN.nu,
        gamma: float = OPEN.gamma,
        residual: bool = True,
        guard: bool = True,
        shifts: bool = True,
        paths: Paths = "both",
        pretrain: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.code_size, self.window, self.nu, self.gamma = code_size, window, nu, gamma
        self.residual, self.guard, self.shifts = residual, guard, shifts
        self.paths: Paths = paths
        self.pretrain, self.random_state = pretrain, random_state

    @classmethod
    def as_published(cls, random_state: Seed = None) -> Self:
        """The paper's pipeline. Its alarms are the scores above zero: outside the sphere."""
        return cls(
            residual=False, guard=False, shifts=False, paths="deep", random_state=random_state
        )

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """A few anomalies among the rows do no harm: they are found and left out."""
        rows = self._rows(X, fewest=10)
        if self.paths not in ("both", "deep", "linear"):
            raise InputError(f"paths must be 'both', 'deep' or 'linear', not {self.paths!r}")
        if self.code_size is not None and self.code_size < 1:
            raise InputError("code_size must be at least 1")
        track = Track((), np.arange(len(rows)), rows)
        channels = [Channel("", resolution=resolution_of(column)) for column in rows.T]
        with self._seeded():
            frames, holdout = Frames.of(track, channels, 1), Holdout.of(track.times)
            rng = np.random.default_rng(torch.initial_seed())
            recipe = Recipe(self.paths, self.pretrain)
            encoder = train_encoders([frames], [()], self.code_size, holdout, rng, recipe)[0]
        self._adopt(encoder, torch.tensor(frames.values))
        self._encoded = self._run(frames.values, outputs=2)
        self._kept_back, self._steady = frames.kept_back(holdout), find_steady(frames)
        # The limits now have their unseen rows, so the whitening may learn from all of them.
        fit_output(encoder, torch.tensor(frames.values), torch.tensor(frames.resolution))
        return self.recalibrate()

    def recalibrate(self) -> Self:
        """Apply changes to the parameters from `window` to `shifts`, and keep the encoder."""
        unguarded = replace(OPEN, window=self.window, nu=self.nu, gamma=self.gamma)
        spec, self.window_ = calibrate_sphere(
            self._points(*self._encoded), self._kept_back, unguarded
        )
        self.sphere_ = replace(
            spec,
            reach=spec.reach if self.guard else math.inf,
            steady=self._steady if self.shifts else (),
        )
        self.threshold_ = spec.threshold
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Each row's code."""
        return self._run(self._rows(X))[0]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each call slides a fresh copy of the trained window over the rows."""
        rows = self._rows(X)
        points = self._points(*self._run(rows, outputs=2))
        scores = GuardedSphere(self.sphere_, self.window_).run(points, np.ones(len(rows), np.bool_))
        return ShiftWatch(self.sphere_).run(rows, scores)

    def _points(self, code: Floats, residual: Floats) -> Floats:
        return sphere_points(code, residual * self.residual)
