"""The gateway's A-GNN on a table of rows in any order."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ...core.arrays import Floats
from ...core.errors import InputError
from ...export import Exportable
from ..models.agnn import AngleGNN, Messages, fit_agnn
from ..models.dbn import FAR, Affine
from ..prepare.channels import resolution_of
from ..prepare.outliers import plausible
from .base import AnomalyDetector, Seed

BANK = 8192  # rows at most, which bounds the cost of a score
LEARNED = 2048  # of them, on which the aggregator trains and the threshold is set
FINEST = 1e-3  # of a column's range


class TableScorer(Exportable):
    outputs = ("score",)

    def __init__(self, scale: Affine, agnn: AngleGNN) -> None:
        super().__init__(bank=agnn.bank.shape[1], columns=agnn.bank.shape[2], k=agnn.k)
        self.scale, self.agnn = scale, agnn

    def forward(self, rows: Tensor) -> Tensor:
        return self.agnn(self.scale(rows).clamp(-FAR, FAR)[None])[0]


class AGNN(AnomalyDetector):
    """The angle-based graph neural network. It fits on normal rows, in any units.

    k: how many of the nearest normal rows send a message.
    contamination: the share of normal rows that `predict` flags.
    messages: the edges' "lengths", the "angles" between them, or "both".
    """

    def __init__(
        self,
        k: int = 10,
        *,
        contamination: float = 0.01,
        messages: Messages = "both",
        random_state: Seed = None,
    ) -> None:
        self.k, self.contamination, self.random_state = k, contamination, random_state
        self.messages: Messages = messages

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = self._rows(X, fewest=3)
        if self.k < 1 or not 0 <= self.contamination < 1:
            raise InputError("an A-GNN needs k ≥ 1 and 0 ≤ contamination < 1")
        if self.messages not in ("both", "lengths", "angles"):
            raise InputError(f"messages must be 'both', 'lengths' or 'angles': {self.messages!r}")
        scale, table = _by_range(rows), torch.tensor(rows)
        with self._seeded():
            bank = scale(table[torch.randperm(len(rows))[:BANK]]).clamp(-FAR, FAR)[None]
            own = bank[:, :LEARNED]
            agnn = fit_agnn(bank, own, self.k, skip=1, finest=FINEST, use=self.messages)
            scores = agnn.aggregate(agnn.all_messages(own, skip=1)).numpy()
        self._adopt(TableScorer(scale, agnn), table)
        # The margin keeps rounding from flagging a row that repeats the training rows.
        self.threshold_ = float(np.quantile(scores, 1 - self.contamination)) + 1e-3
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        return self._run(self._rows(X))[0]


def _by_range(rows: Floats) -> Affine:
    """Scale each column by its range, which one wild value must not set."""
    resolution = np.array([resolution_of(column) for column in rows.T])
    tame = rows.clip(*plausible(rows, resolution))
    scale = Affine(rows.shape[1])
    scale.centre = torch.tensor(tame.mean(axis=0))
    scale.factor = torch.tensor(1 / np.maximum(np.ptp(tame, axis=0), resolution))
    return scale
