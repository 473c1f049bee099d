"""Nodes against each other, one tick at a time and with no memory: the predictor and the A-GNN."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.bundle import AGNN, PREDICTOR, SIGNALS, Bundle
from .layout import FAR, Ticks

IMPUTATION_PASSES = 3  # missing nodes may lean on each other
CASES = 512  # node-ticks that the A-GNN takes at once, to keep its distances in the cache


@dataclass(frozen=True)
class Comparison:
    """Signals are in deviations from their training mean here."""

    levels: Floats  # (ticks, signals); NaN where missing
    expected: Floats  # (ticks, signals); what the neighbours imply
    features: Floats  # (ticks, signals + nodes); levels and residuals, with the gaps filled
    scores: Floats  # (ticks, nodes); the A-GNN's


class Predictor:
    """Each signal's expected level, as a linear function of its node's neighbours."""

    def __init__(self, bundle: Bundle) -> None:
        self.centre, self.scale = bundle.array(SIGNALS)
        self._model = bundle.model(PREDICTOR)

    def __call__(self, levels: Floats) -> Floats:
        return self._model(levels)[0]

    def levels(self, signals: Floats) -> Floats:
        return np.clip((signals - self.centre) / self.scale, -FAR, FAR)

    def features(self, levels: Floats, residuals: Floats) -> Floats:
        """Levels and residuals side by side, with what is missing imputed."""
        gaps = np.isnan(levels)
        filled = np.where(gaps, 0.0, levels)
        if len(rows := np.flatnonzero(gaps.any(axis=1))):
            for _ in range(IMPUTATION_PASSES):
                filled[rows] = np.where(gaps[rows], self(filled[rows]), filled[rows])
        return np.hstack([filled, np.where(np.isnan(residuals), 0.0, residuals)])


class Network:
    def __init__(self, bundle: Bundle) -> None:
        self.predictor = Predictor(bundle)
        self._agnn = bundle.model(AGNN)
        self._step = max(1, CASES // len(bundle.manifest.nodes))

    def compare(self, ticks: Ticks) -> Comparison:
        levels = self.predictor.levels(ticks.signals)
        features = self.predictor.features(levels, ticks.residuals)
        expected = self.predictor(features[:, : levels.shape[1]])
        chunks = (features[row : row + self._step] for row in range(0, len(features), self._step))
        scores = np.vstack([self._agnn(chunk)[0] for chunk in chunks], dtype=np.float64)
        return Comparison(levels, expected, features, scores)
