"""The gateway's GTN on labelled series."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import make_interp_spline
from sklearn.base import ClassifierMixin
from sklearn.utils import validation

from ...core.arrays import Floats, Singles
from ...core.errors import InputError
from ..models.gtn import FAR, Design, Gate, fit_gtn
from .base import Estimator, Seed

LONGEST = 256  # steps; longer series are averaged down


class Explanation(NamedTuple):
    """Row i of an attention map says where step or channel i looks, and sums to one."""

    gate: Floats  # (cases, 2): the weights of the step tower and of the channel tower
    step_attention: Floats  # (cases, n, n), over at most 32 equal stretches of the series
    channel_attention: Floats  # (cases, channels, channels), then the length if it varies


class GTN(ClassifierMixin, Estimator):
    """The Gated Transformer Network.

    X is (cases, channels, steps) in any units, or a list of (channels, steps) of unequal length.

    max_iter: how many minibatches it trains on.
    width: of the step tower; an even number.
    variation: how much training cases are warped in time, scaled and offset; 0 for not at all.
    gate: "learned", or fixed: "even", or only the tower of "steps" or of "channels".
    causal: whether a step attends to earlier steps only.
    linear: whether a linear classifier on fixed kernels has half of the say, beside the towers.
    """

    linear = False  # of a model that was pickled without one
    _chunk = 32  # a case has up to a million kernel responses

    def __init__(
        self,
        max_iter: int = 600,
        *,
        width: int = 64,
        variation: float = 0.1,
        gate: Gate = "learned",
        causal: bool = True,
        linear: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.max_iter, self.width, self.variation = max_iter, width, variation
        self.gate: Gate = gate
        self.causal, self.linear, self.random_state = causal, linear, random_state

    def fit(self, X: Iterable[ArrayLike], y: ArrayLike) -> Self:
        cases = _cases(X)
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        if labels.shape != (len(cases),):
            raise InputError(f"there are {len(cases)} cases, but y has the shape {labels.shape}")
        if self.gate not in get_args(Gate):
            raise InputError(f"gate must be one of {get_args(Gate)}, not {self.gate!r}")
        if len(cases) < 2 or self.max_iter < 1 or self.width < 2 or self.width % 2:
            raise InputError("a GTN needs two cases, max_iter ≥ 1 and an even width")
        lengths = [case.shape[1] for case in cases]
        self.n_channels_, self._ragged = len(cases[0]), len(set(lengths)) > 1
        self.n_steps_ = min(LONGEST, round(np.quantile(lengths, 0.75)))
        # In double precision here, since a small signal may ride on a large level.
        values = np.hstack(self._checked(cases))
        self._centre, self._scale = values.mean(axis=1), np.ptp(values, axis=1)
        self._scale[self._scale == 0] = 1

        series, vary = torch.tensor(self._series(cases)), self.variation
        design = Design(self.width, self.gate, self.causal, vary, vary, vary, self.linear)
        with self._seeded():
            classes = len(self.classes_)
            model = fit_gtn(series, torch.tensor(labels), classes, self.max_iter, "cases", design)
        self._adopt(model, series)
        return self

    def predict_proba(self, X: Iterable[ArrayLike]) -> Floats:
        """Each case's probabilities, in the order of `classes_`."""
        return self._outputs(X, 1)[0]

    def predict(self, X: Iterable[ArrayLike]) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def explain(self, X: Iterable[ArrayLike]) -> Explanation:
        return Explanation(*self._outputs(X, 4)[1:])

    def _outputs(self, X: Iterable[ArrayLike], count: int) -> list[Floats]:
        validation.check_is_fitted(self)
        return self._run(self._series(self._checked(_cases(X))), count)

    def _checked(self, cases: list[Floats]) -> list[Floats]:
        if wrong := {len(case) for case in cases} - {self.n_channels_}:
            raise InputError(f"a case has {wrong.pop()} channels, and not {self.n_channels_}")
        return cases

    def _series(self, cases: list[Floats]) -> Singles:
        """Every case at one length. Where lengths differ, one more channel holds the true one."""
        series = np.array([_resampled(case, self.n_steps_) for case in cases])
        series = ((series - self._centre[:, None]) / self._scale[:, None]).clip(-FAR, FAR)
        if self._ragged:
            lengths = np.log([[[case.shape[1]]] for case in cases]).repeat(self.n_steps_, axis=2)
            series = np.concatenate([series, lengths], axis=1)
        return series.astype(np.float32)


def _cases(X: Iterable[ArrayLike]) -> list[Floats]:
    cases = [np.atleast_2d(np.asarray(case, np.float64)) for case in X]
    if not cases or any(case.ndim != 2 or not case.size for case in cases):
        raise InputError("X must be (cases, channels, steps), or a list of (channels, steps)")
    if not all(np.isfinite(case).all() for case in cases):
        raise InputError("X must be finite; give series of unequal length as a list, unpadded")
    return cases


def _resampled(case: Floats, steps: int) -> Floats:
    """Interpolate finely enough to miss no step, and average that down."""
    length: int = case.shape[1]
    fine = max(1, round(length / steps))
    at = np.linspace(0, length - 1, steps * fine)
    rows = make_interp_spline(np.arange(length), case, k=min(1, length - 1), axis=1)(at)
    return rows.reshape(len(case), steps, fine).mean(axis=2)
