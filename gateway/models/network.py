"""The A-GNN, which scores each node's snapshot of itself and its neighbours, with no memory."""

import numpy as np

from ...core.arrays import Floats
from ...core.bundle import AGNN, PREDICTOR, SIGNALS, Bundle
from ..ingest.signals import FAR, Ticks

IMPUTATION_PASSES = 3  # missing nodes may lean on each other
CASES = 512  # node-ticks that the A-GNN takes at once, to keep its distances in the cache


class Snapshots:
    """The input of the site-wide graphs, which can have no gaps: each signal in deviations from
    its training mean, and each node's residual."""

    def __init__(self, bundle: Bundle) -> None:
        self.centre, self.scale = bundle.array(SIGNALS)
        self._predictor = bundle.model(PREDICTOR)

    def __call__(self, ticks: Ticks) -> Floats:
        """(ticks, signals + nodes). What is missing is imputed from the other nodes."""
        levels = self.levels(ticks.signals)
        gaps = np.isnan(levels)
        filled = np.where(gaps, 0.0, levels)
        if len(rows := np.flatnonzero(gaps.any(axis=1))):
            for _ in range(IMPUTATION_PASSES):
                filled[rows] = np.where(gaps[rows], self.predict(filled[rows]), filled[rows])
        return np.hstack([filled, np.where(np.isnan(ticks.residuals), 0.0, ticks.residuals)])

    def levels(self, signals: Floats) -> Floats:
        return np.clip((signals[:, : len(self.scale)] - self.centre) / self.scale, -FAR, FAR)

    def predict(self, levels: Floats) -> Floats:
        return self._predictor(levels)[0]


class NetworkScorer:
    def __init__(self, bundle: Bundle) -> None:
        self._agnn = bundle.model(AGNN)
        self._step = max(1, CASES // len(bundle.manifest.nodes))

    def __call__(self, snapshots: Floats) -> Floats:
        """(ticks, nodes)."""
        rows = range(0, len(snapshots), self._step)
        scores = [self._agnn(snapshots[row : row + self._step])[0] for row in rows]
        return np.vstack(scores, dtype=np.float64)
