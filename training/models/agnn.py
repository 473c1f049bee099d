"""The angle-based graph neural network (Wang et al. 2024), built on LUNAR and fastABOD.

A point's k nearest normal points send it their edge vectors. The edges' lengths and the angles
between them are the messages, and a learned aggregator turns those into a score. It learns from
normal points and made-up negatives, with no labels.

All tensors have a leading axis of banks: each node has a bank, and all share the aggregator.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from .fitting import device, draw, minimise

WIDTH = 16
BATCH, STEPS, RATE = 256, 100, 0.01
NOISE_SHARE, NOISE_SIZE = 0.3, 0.1  # of the features, and of their range, as in LUNAR
DISTANCES = 1 << 20  # computed at once

Messages = Literal["both", "lengths", "angles"]


class Aggregator(nn.Module):
    """A network that can only rise with each message.

    Real anomalies are unlike the negatives, and a free network ranks them by accident. The linear
    term keeps far points in order, where the tanh units have levelled off.
    """

    prior: Tensor  # how much each message counts before training

    def __init__(self, prior: Tensor) -> None:
        super().__init__()
        self.register_buffer("prior", prior / prior.sum())
        self.gain = nn.Parameter(0.1 * torch.randn(len(prior), 1 + WIDTH))
        self.bias = nn.Parameter(torch.linspace(-2, 2, WIDTH))
        self.out = nn.Parameter(torch.full((WIDTH,), -2.0))
        self.offset = nn.Parameter(torch.zeros(()))

    def forward(self, messages: Tensor) -> Tensor:
        mixed = messages @ (self.prior[:, None] * self.gain.exp())
        hidden = (mixed[..., 1:] + self.bias).tanh()
        return mixed[..., 0] + (hidden * self.out.exp()).sum(-1) + self.offset


class AngleGNN(nn.Module):
    bank: Tensor  # (banks, size, dimensions), in units of the usual distance between neighbours
    unit: Tensor  # (banks, 1, 1)

    def __init__(
        self, banks: int, size: int, dimensions: int, k: int, use: Messages = "both"
    ) -> None:
        super().__init__()
        self.k = k
        self.register_buffer("bank", torch.zeros(banks, size, dimensions, dtype=torch.float64))
        self.register_buffer("unit", torch.ones(banks, 1, 1, dtype=torch.float64))
        by_rank = torch.arange(1, k + 1) ** -1.5
        lengths = by_rank / by_rank.sum() * (use != "angles")
        angles = torch.tensor([1.0, 0.2]) * (use != "lengths")
        self.aggregate = Aggregator(torch.cat([lengths, angles]))

    def forward(self, points: Tensor) -> Tensor:
        """(banks, points, dimensions) to the log odds that each point is an anomaly."""
        return self.aggregate(self.messages(points))

    def edges(self, points: Tensor, skip: int) -> Tensor:
        """(banks, points, k, dimensions), the shortest first."""
        banks, size, dimensions = self.bank.shape
        points = points / self.unit
        closeness = points @ self.bank.mT
        closeness -= (self.bank * self.bank).sum(-1)[:, None] / 2
        nearest = closeness.topk(self.k + skip).indices[..., skip:]  # (banks, points, k)
        rows = nearest + size * torch.arange(banks, device=points.device)[:, None, None]
        return embedding(rows, self.bank.reshape(-1, dimensions)) - points[:, :, None]

    def messages(self, points: Tensor, skip: int = 0) -> Tensor:
        """(banks, points, k + 2), each the logarithm of a length and higher for an outlier.

        For the bank's own points, `skip` the nearest: itself.
        """
        edges = self.edges(points, skip)
        # Quantised sensors repeat points exactly, so lengths have a floor.
        length = ((edges * edges).sum(-1) + 1e-2).sqrt()
        direction = edges / length[..., None]
        others = 1 - torch.eye(self.k, dtype=edges.dtype, device=edges.device)
        cosine = (direction @ direction.mT) * others  # (banks, points, k, k)
        shortest = length[..., :1]
        near = shortest / length  # 1 / length, scaled to stay in range
        near2 = near * near

        def pair_sum(values: Tensor, weight: Tensor) -> Tensor:
            return ((weight[..., None, :] @ values)[..., 0, :] * weight).sum(-1, keepdim=True)

        # The paper's variance of f = ⟨u,v⟩ / |u|²|v|² under the weights w = 1 / |u||v|. Since
        # f = w × cosine, each of its sums is a quadratic form in powers of 1 / length.
        total = pair_sum(others, near) + 1e-12
        mean = pair_sum(cosine, near2) / total
        variance = pair_sum(cosine * cosine, near2 * near) / total - mean * mean
        factor = (variance.abs() + 1e-9) ** -0.25

        # The length of the mean edge under the weights 1 / length⁴. Edges cancel when they
        # surround the point. Each one's own term counts extra, so that the sum stays positive.
        share = near2 * near / (near2 * near2).sum(-1, keepdim=True)
        pull = (pair_sum(cosine, share) + 1.3 * (share * share).sum(-1, keepdim=True)).sqrt()
        return torch.cat([length, shortest * pull, shortest * factor], -1).log().float()

    def all_messages(self, points: Tensor, skip: int) -> Tensor:
        """`messages` for any number of points, as one table."""
        step = max(1, DISTANCES // self.bank[..., 0].numel())
        chunks = (points[:, row : row + step] for row in range(0, points.shape[1], step))
        return torch.cat([self.messages(chunk, skip) for chunk in chunks], 1).flatten(0, 1)


def fit_agnn(
    bank: Tensor,
    normal: Tensor,
    k: int,
    *,
    skip: int = 0,
    finest: float = 0.1,
    use: Messages = "both",
) -> AngleGNN:
    """Train on more normal points of each bank or, with `skip` 1, on some of the bank's own.

    Where most points repeat, the distance between neighbours says nothing, and `finest` stands in.
    """
    model = AngleGNN(*bank.shape, k=min(k, bank.shape[1] - skip), use=use).to(device())
    bank, normal = bank.to(device()), normal.to(device())
    gaps = torch.cdist(normal[:, :256], bank).topk(model.k + skip, largest=False).values
    model.unit = gaps[..., skip:][..., :10].mean((1, 2), keepdim=True).clamp(min=finest)
    model.bank = bank / model.unit

    inputs = torch.cat([model.all_messages(normal, skip), model.all_messages(negatives(normal), 0)])
    is_negative = (torch.arange(len(inputs), device=device()) >= len(inputs) // 2).float()

    def loss() -> Tensor:
        rows = draw(len(inputs), BATCH)
        return binary_cross_entropy_with_logits(model.aggregate(inputs[rows]), is_negative[rows])

    minimise(loss, model, STEPS, RATE, "A-GNN")
    return model.cpu().requires_grad_(False)


def negatives(normal: Tensor) -> Tensor:
    """One for each normal point: half are uniform over the data's box, half have subspace noise."""
    low, high = normal.amin(1, keepdim=True), normal.amax(1, keepdim=True)
    extent = (high - low).clamp(min=1)
    uniform = (low + high) / 2 + 1.2 * extent * (torch.rand_like(normal) - 0.5)
    noise = NOISE_SIZE * extent * torch.randn_like(normal) * (torch.rand_like(normal) < NOISE_SHARE)
    return torch.where(torch.rand_like(normal[..., :1]) < 0.5, uniform, normal + noise)
