"""The Gated Transformer Network (Liu et al. 2021), for classifying multivariate series.

One tower attends across time steps, under a causal mask and with positions. The other attends
across channels. A softmax gate weighs the two before the last layer.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ...export import Exportable
from .fitting import device, draw, minimise

WIDTH, HEADS, LAYERS = 32, 4, 2
BATCH = 32
DROPOUT = 0.2


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.project, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        heads = self.project(self.norm1(x)).unflatten(-1, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)  # each (cases, heads, tokens, width)
        attention = (query @ key.mT / math.sqrt(WIDTH / HEADS) + mask).softmax(-1)
        x = x + self.merge((attention @ value).transpose(1, 2).flatten(2))
        return x + self.feed(self.norm2(x)), attention


class Tower(nn.Module):
    mask: Tensor

    def __init__(self, tokens: int, values: int, *, causal: bool) -> None:
        super().__init__()
        self.embed = nn.Linear(values, WIDTH)
        self.position = nn.Parameter(0.1 * torch.randn(tokens, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.register_buffer("mask", torch.full((tokens, tokens), -1e9 * causal).triu(1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The tower's features, and its attention averaged over layers and heads."""
        x = self.embed(x).tanh() + self.position  # (cases, tokens, width)
        maps: list[Tensor] = []
        for block in self.blocks:
            x, attention = block(x, self.mask)
            maps.append(attention)
        return x.flatten(1), torch.cat(maps, 1).mean(1)


class GatedTransformer(Exportable):
    """The gate weighs (step tower, channel tower). Row i of an attention map says where step or
    channel i looks, and sums to one."""

    outputs = ("probabilities", "gate", "step_attention", "channel_attention")
    centre: Tensor
    scale: Tensor

    def __init__(self, channels: int, steps: int, classes: int) -> None:
        super().__init__(channels=channels, steps=steps, classes=classes)
        self.register_buffer("centre", torch.zeros(channels, 1))
        self.register_buffer("scale", torch.ones(channels, 1))
        self.step_tower = Tower(steps, channels, causal=True)
        self.channel_tower = Tower(channels, steps, causal=False)
        self.gate = nn.Linear((steps + channels) * WIDTH, 2)
        self.dropout = nn.Dropout(DROPOUT)
        self.classify = nn.Linear((steps + channels) * WIDTH, classes)

    def logits(self, series: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        x = (series - self.centre) / self.scale  # (cases, channels, steps)
        by_step, step_attention = self.step_tower(x.mT)
        by_channel, channel_attention = self.channel_tower(x)
        gate = self.gate(torch.cat([by_step, by_channel], 1) / WIDTH).softmax(1)  # (cases, 2)
        gated = torch.cat([by_step * gate[:, :1], by_channel * gate[:, 1:]], 1)
        return self.classify(self.dropout(gated)), gate, step_attention, channel_attention

    def forward(self, series: Tensor) -> tuple[Tensor, ...]:
        logits, *explanation = self.logits(series)
        return logits.softmax(1), *explanation


def fit_gtn(
    series: Tensor, labels: Tensor, classes: int, steps: int, task: str
) -> GatedTransformer:
    """series: (cases, channels, steps); labels: (cases,), counting from 0."""
    model = GatedTransformer(series.shape[1], series.shape[2], classes)
    model.centre = series.mean((0, 2))[:, None]
    deviation = series.std((0, 2), correction=0)[:, None]
    model.scale = torch.where(deviation > 0, deviation, 1)
    model.to(device())

    def loss() -> Tensor:
        rows = draw(len(series), BATCH)
        logits = model.logits(series[rows].to(device()))[0]
        return cross_entropy(logits, labels[rows].to(device()), label_smoothing=0.05)

    minimise(loss, model, steps, 3e-3, f"GTN: {task}")
    return model.cpu().requires_grad_(False)
