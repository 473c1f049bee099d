"""What the estimators share: seeding, checked input, and running in torch or in onnxruntime."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn import utils
from sklearn.base import BaseEstimator
from sklearn.utils import validation
from torch import Tensor

from ...core.arrays import Floats, Ints
from ...core.runtime import Model
from ...export import Exportable
from ...export.graphs import Exporter
from ..models.fitting import seeded

Seed = int | np.random.RandomState | None

EXAMPLES = 16  # training cases on which an exported graph is checked

_session = lru_cache(maxsize=8)(Model)  # outside the estimators, since a session cannot be pickled
_export = Exporter()  # shared, since tracing a shape takes seconds


class Estimator(BaseEstimator):
    random_state: Seed
    module_: Exportable
    graph_: bytes | None
    _chunk = 256  # cases that are scored at once

    def export(self) -> Self:
        """Put the network's ONNX graph in `graph_`, and run that in onnxruntime from now on."""
        validation.check_is_fitted(self)
        self.graph_ = _export(type(self).__name__, self.module_, self._examples)
        return self

    def _seeded(self) -> AbstractContextManager[None]:
        return seeded(int(cast(Any, utils).check_random_state(self.random_state).randint(1 << 31)))

    def _adopt(self, module: Exportable, inputs: Tensor) -> None:
        self.module_, self.graph_ = module.eval().requires_grad_(False), None
        self._examples = inputs[:EXAMPLES].clone()

    def _run(self, cases: NDArray[Any], outputs: int = 1) -> list[Floats]:
        """The network's first few outputs."""

        def run(chunk: NDArray[Any]) -> list[NDArray[Any]]:
            if self.graph_:
                return _session(self.graph_)(chunk)[:outputs]
            answer: Tensor | tuple[Tensor, ...] = self.module_(torch.tensor(chunk))
            parts = answer if isinstance(answer, tuple) else (answer,)
            return [part.numpy() for part in parts[:outputs]]

        starts = range(0, len(cases), self._chunk)
        chunks = (run(cases[row : row + self._chunk].copy()) for row in starts)
        return [np.concatenate(parts, dtype=np.float64) for parts in zip(*chunks, strict=True)]


class AnomalyDetector(Estimator, ABC):
    threshold_: float

    @abstractmethod
    def decision_function(self, X: ArrayLike) -> Floats:
        """A score for each row. Higher is more anomalous."""

    def predict(self, X: ArrayLike) -> Ints:
        """1 for each row whose score is over `threshold_`, and 0 for the others."""
        return (self.decision_function(X) > self.threshold_).astype(np.int64)

    def _rows(self, X: ArrayLike, *, fewest: int | None = None) -> Floats:
        """Check a table: to fit on if it must have a `fewest` rows, and otherwise to score."""
        if fewest is None:
            validation.check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            for name in X.infer_objects().select_dtypes(exclude=["number", "bool"]).columns:
                raise ValueError(
                    f"the column {name!r} does not hold numbers. Drop it, or give a site's "
                    "readings with their times and nodes to oddmote.sim.SensorNetwork"
                )
        return cast(Any, validation).validate_data(
            self, X, reset=fewest is not None, dtype=np.float64, ensure_min_samples=fewest or 1
        )
