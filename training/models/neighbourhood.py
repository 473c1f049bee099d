"""The gateway's two site-wide graphs. Each node reads only its neighbours' columns, so their
cost is linear in the nodes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...export import Exportable
from .agnn import AngleGNN


class LocalMaps(nn.Module):
    """One linear map for each node, from some columns of the site. All are padded to one size."""

    columns: Tensor  # (nodes, inputs)
    weight: Tensor  # (nodes, inputs, outputs)

    def __init__(self, nodes: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("columns", torch.zeros(nodes, inputs, dtype=torch.int64))
        self.register_buffer("weight", torch.zeros(nodes, inputs, outputs, dtype=torch.float64))

    @staticmethod
    def sizes(weights: Sequence[Tensor]) -> tuple[int, int, int]:
        inputs, outputs = (max(1, *(weight.shape[axis] for weight in weights)) for axis in (0, 1))
        return len(weights), inputs, outputs

    def fill(self, columns: Sequence[Tensor], weights: Sequence[Tensor]) -> None:
        for node, (own, weight) in enumerate(zip(columns, weights, strict=True)):
            self.columns[node, : len(own)] = own
            self.weight[node, : len(own), : weight.shape[1]] = weight

    def forward(self, site: Tensor) -> Tensor:
        local = nn.functional.embedding(self.columns, site.T)  # (nodes, inputs, ticks)
        return local.mT @ self.weight  # (nodes, ticks, outputs)


class NeighbourPredictor(Exportable):
    """Each signal's expected level, from the levels of its node's neighbours."""

    outputs = ("expected",)
    used: Tensor  # which of the padded outputs are signals

    def __init__(self, nodes: int, inputs: int, outputs: int, signals: int) -> None:
        super().__init__(nodes=nodes, inputs=inputs, outputs=outputs, signals=signals)
        self.maps = LocalMaps(nodes, inputs, outputs)
        self.register_buffer("used", torch.zeros(signals, dtype=torch.int64))

    def forward(self, levels: Tensor) -> Tensor:
        return self.maps(levels).transpose(0, 1).flatten(1).index_select(1, self.used)


class NeighbourhoodScorer(Exportable):
    """The A-GNN's score for each node's whitened snapshot of itself and its neighbours."""

    outputs = ("score",)

    def __init__(self, nodes: int, inputs: int, outputs: int, bank: int, k: int) -> None:
        super().__init__(nodes=nodes, inputs=inputs, outputs=outputs, bank=bank, k=k)
        self.snapshots = LocalMaps(nodes, inputs, outputs)
        self.agnn = AngleGNN(nodes, bank, outputs, k)

    def forward(self, features: Tensor) -> Tensor:
        return self.agnn(self.snapshots(features)).T  # (ticks, nodes)
