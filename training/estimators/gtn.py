"""The gateway's GTN on labelled series."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import validation

from ...core.arrays import Floats, Singles
from ...core.errors import InputError
from ..models.gtn import fit_gtn
from .base import Estimator, Seed

LONGEST = 48  # steps


class GTN(ClassifierMixin, Estimator):
    """The Gated Transformer Network. X is (cases, channels, steps), or a list of cases."""

    def __init__(self, max_iter: int = 1500, random_state: Seed = None) -> None:
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: Iterable[ArrayLike], y: ArrayLike) -> Self:
        cases = _cases(X)
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        if labels.shape != (len(cases),):
            raise InputError(f"there are {len(cases)} cases, but y has the shape {labels.shape}")
        self.n_channels_ = len(cases[0])
        self.n_steps_ = min(LONGEST, max(case.shape[1] for case in cases))
        series = torch.tensor(self._series(cases))
        with self._seeded():
            model = fit_gtn(series, torch.tensor(labels), len(self.classes_), self.max_iter, "")
        self._adopt(model, series)
        return self

    def predict_proba(self, X: Iterable[ArrayLike]) -> Floats:
        validation.check_is_fitted(self)
        return self._run(self._series(_cases(X)))[0]

    def predict(self, X: Iterable[ArrayLike]) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _series(self, cases: list[Floats]) -> Singles:
        if wrong := {len(case) for case in cases} - {self.n_channels_}:
            raise InputError(f"a case has {wrong.pop()} channels, and not {self.n_channels_}")
        at = np.linspace(0, 1, self.n_steps_)
        return np.array(
            [[np.interp(at, np.linspace(0, 1, len(row)), row) for row in case] for case in cases],
            np.float32,
        )


def _cases(X: Iterable[ArrayLike]) -> list[Floats]:
    cases = [np.atleast_2d(np.asarray(case, np.float64)) for case in X]
    if not cases or any(case.ndim != 2 or not case.size for case in cases):
        raise InputError("X must be (cases, channels, steps), or a list of (channels, steps)")
    if not all(np.isfinite(case).all() for case in cases):
        raise InputError("X must be finite; give series of unequal length as a list, unpadded")
    return cases
