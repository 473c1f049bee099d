"""The angle-based graph neural network (Wang et al. 2024), built on LUNAR and fastABOD.

A point's k nearest normal points send it their edge vectors. The edges' lengths and the angles
between them are the messages, and a learned aggregator turns those into a score. It learns from
normal points and made-up negatives, with no labels.

All tensors have a leading axis of banks: each node has a bank, and all share the aggregator.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from .fitting import device, draw, minimise

WIDTH = 32
BATCH, STEPS = 256, 400
NOISE_SHARE, NOISE_SIZE = 0.3, 0.1  # of the features, and of their range, as in LUNAR
DISTANCES = 1 << 22  # computed at once


class AngleGNN(nn.Module):
    bank: Tensor  # (banks, size, dimensions), in units of the usual distance between neighbours
    unit: Tensor  # (banks, 1, 1)

    def __init__(self, banks: int, size: int, dimensions: int, k: int) -> None:
        super().__init__()
        self.k = k
        self.register_buffer("bank", torch.zeros(banks, size, dimensions, dtype=torch.float64))
        self.register_buffer("unit", torch.ones(banks, 1, 1, dtype=torch.float64))
        self.aggregator = nn.Sequential(
            nn.Linear(2 * k + 1, WIDTH),
            nn.Tanh(),
            nn.Linear(WIDTH, WIDTH),
            nn.Tanh(),
            nn.Linear(WIDTH, 1),
        )
        self.reach = nn.Parameter(torch.ones(()))

    def forward(self, points: Tensor) -> Tensor:
        """(banks, points, dimensions) to the log odds that each point is an anomaly."""
        return self.aggregate(self.messages(points))

    def aggregate(self, messages: Tensor) -> Tensor:
        # The tanh layers level off far out. The second term keeps such points in order.
        distance = messages[..., : self.k].mean(-1)
        return self.aggregator(messages)[..., 0] + softplus(self.reach) * distance

    def messages(self, points: Tensor, skip: int = 0) -> Tensor:
        """(banks, points, 2k + 1). For the bank's own points, `skip` the nearest: itself."""
        banks, size, dimensions = self.bank.shape
        points = points / self.unit
        closeness = points @ self.bank.mT - (self.bank * self.bank).sum(-1)[:, None] / 2
        nearest = closeness.topk(self.k + skip).indices[..., skip:]  # (banks, points, k)
        rows = nearest + size * torch.arange(banks, device=points.device)[:, None, None]
        neighbours = nn.functional.embedding(rows, self.bank.reshape(-1, dimensions))
        edges = neighbours - points[:, :, None]  # (banks, points, k, dimensions)

        # Quantised sensors repeat points exactly, so lengths have a floor.
        length = ((edges * edges).sum(-1) + 1e-2).sqrt()
        direction = edges / length[..., None]
        others = 1 - torch.eye(self.k, dtype=edges.dtype, device=edges.device)
        cosine = (direction @ direction.mT) * others  # (banks, points, k, k)

        # The paper's variance of f = ⟨u,v⟩ / |u|²|v|² under the weights w = 1 / |u||v|. Since
        # f = w × cosine, each of its sums is a quadratic form in powers of 1 / length.
        def pair_sum(values: Tensor, power: Tensor) -> Tensor:
            return ((power[..., None, :] @ values)[..., 0, :] * power).sum(-1, keepdim=True)

        near = length[..., :1] / length  # 1 / length, relative to the nearest, to stay in range
        weight = ((near @ others) * near).sum(-1, keepdim=True) + 1e-12
        mean = pair_sum(cosine, near * near) / weight
        variance = pair_sum(cosine * cosine, near * near * near) / weight - mean * mean
        factor = (variance.abs() + 1e-9).log() / 4 - length[..., :1].log()
        return torch.cat([length.log(), cosine.sum(-1) / self.k, factor], -1).float()


def fit_agnn(bank: Tensor, normal: Tensor | None, k: int) -> AngleGNN:
    """Train on other normal points of each bank or, with none, on the bank's own."""
    skip, normal = (1, bank) if normal is None else (0, normal)
    model = AngleGNN(*bank.shape, k=min(k, bank.shape[1] - skip)).to(device())
    bank, normal = bank.to(device()), normal.to(device())
    # Where most points repeat, the distance between neighbours says nothing of the scale.
    gaps = torch.cdist(normal[:, :256], bank).topk(model.k + skip, largest=False).values[..., -1]
    model.unit = gaps.mean(1).clamp(min=NOISE_SIZE)[:, None, None]
    model.bank = bank / model.unit

    def messages(points: Tensor, skip: int) -> Tensor:
        chunks = points.split(max(1, DISTANCES // bank[..., 0].numel()), dim=1)
        return torch.cat([model.messages(chunk, skip) for chunk in chunks], 1).flatten(0, 1)

    inputs = torch.cat([messages(normal, skip), messages(negatives(normal), skip)])
    is_negative = (torch.arange(len(inputs), device=device()) >= len(inputs) // 2).float()

    def loss() -> Tensor:
        rows = draw(len(inputs), BATCH)
        return binary_cross_entropy_with_logits(model.aggregate(inputs[rows]), is_negative[rows])

    minimise(loss, model, STEPS, 5e-3, "A-GNN")
    return model.cpu().requires_grad_(False)


def negatives(normal: Tensor) -> Tensor:
    """One for each normal point: half are uniform over the data's box, half have subspace noise."""
    low, high = normal.amin(1, keepdim=True), normal.amax(1, keepdim=True)
    extent = (high - low).clamp(min=1)
    uniform = (low + high) / 2 + 1.2 * extent * (torch.rand_like(normal) - 0.5)
    noise = NOISE_SIZE * extent * torch.randn_like(normal) * (torch.rand_like(normal) < NOISE_SHARE)
    return torch.where(torch.rand_like(normal[..., :1]) < 0.5, uniform, normal + noise)
