"""The gateway's A-GNN on a table of rows in any order."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ...core.arrays import Floats
from ...export import Exportable
from ..channels import resolution_of
from ..models.agnn import AngleGNN, fit_agnn
from ..models.dbn import FAR, Affine
from .base import AnomalyDetector, Seed

BANK = 4096  # rows at most


class TableScorer(Exportable):
    outputs = ("score",)

    def __init__(self, scale: Affine, agnn: AngleGNN) -> None:
        super().__init__()
        self.scale, self.agnn = scale, agnn

    def forward(self, rows: Tensor) -> Tensor:
        return self.agnn(self.scale(rows).clamp(-FAR, FAR)[None])[0]


class AGNN(AnomalyDetector):
    """The angle-based graph neural network. It fits on normal rows, in any units."""

    def __init__(self, k: int = 10, contamination: float = 0.01, random_state: Seed = None) -> None:
        self.k, self.contamination, self.random_state = k, contamination, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        table = self._rows(X, fewest=3)
        rows, scale = torch.tensor(table), Affine(table.shape[1])
        resolution = torch.tensor([resolution_of(column) for column in table.T])
        scale.centre, scale.factor = rows.mean(0), 1 / torch.maximum(rows.std(0), resolution)
        with self._seeded():
            bank = scale(rows[torch.randperm(len(rows))[:BANK]])[None]
            agnn = fit_agnn(bank, None, self.k)
        self._adopt(TableScorer(scale, agnn), rows)
        scores = agnn.aggregate(agnn.messages(bank, skip=1)).numpy()
        self.threshold_ = float(np.quantile(scores, 1 - self.contamination))
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        return self._run(self._rows(X))[0]
