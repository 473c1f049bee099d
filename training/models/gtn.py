"""The Gated Transformer Network (Liu et al. 2021), for classifying multivariate series.

One tower attends across time steps, under a causal mask. The other attends across channels. A
softmax gate weighs the two before the last layer. A linear path may stand beside them.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ...export import Exportable
from .fitting import device, draw, minimise
from .linear_path import CASES, LinearPath
from .towers import ChannelTower, StepTower

BATCH, RATE = 32, 5e-3
DROPOUT, SMOOTHING = 0.2, 0.05
FAR = 1e4  # deviations; anything further could overflow

Gate = Literal["learned", "even", "steps", "channels"]
FIXED_GATES = {"even": (0.5, 0.5), "steps": (1.0, 0.0), "channels": (0.0, 1.0)}


@dataclass(frozen=True)
class Design:
    """The model's size and parts, and how much each training case is varied."""

    width: int = 32
    gate: Gate = "learned"
    causal: bool = True
    warp: float = 0.0  # of a series' length, by which its ends and its middle move
    gain: float = 0.0  # the deviation of each channel's scale
    offset: float = 0.0  # and of its level, in the channel's own deviations
    linear: bool = False  # whether a linear path has half of the say; it helps with few cases


SMALL = Design()


class GatedTransformer(Exportable):
    """The gate weighs (step tower, channel tower). Row i of an attention map says where step or
    channel i looks, and sums to one."""

    outputs = ("probabilities", "gate", "step_attention", "channel_attention")
    centre: Tensor
    scale: Tensor

    def __init__(
        self,
        channels: int,
        steps: int,
        classes: int,
        width: int,
        causal: bool = True,
        linear: bool = False,
    ) -> None:
        super().__init__(
            channels=channels,
            steps=steps,
            classes=classes,
            width=width,
            causal=causal,
            linear=linear,
        )
        self.register_buffer("centre", torch.zeros(channels, 1))
        self.register_buffer("scale", torch.ones(channels, 1))
        self.step_tower = StepTower(channels, steps, width, causal=causal)
        self.channel_tower = ChannelTower(channels, steps, width)
        self.dropout = nn.Dropout(DROPOUT)
        self.by_step = nn.Linear(self.step_tower.features, classes)
        self.by_channel = nn.Linear(self.channel_tower.features, classes)
        self.gate = nn.Linear(self.step_tower.features + self.channel_tower.features, 2)
        if linear:
            self.linear_path = LinearPath(channels, steps, classes)

    def standardise(self, series: Tensor) -> Tensor:
        return ((series - self.centre) / self.scale).clamp(-FAR, FAR)

    def logits(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        steps, step_attention = self.step_tower(x)
        channels, channel_attention = self.channel_tower(x)
        both = torch.cat([steps, channels], 1)
        gate = self.gate(both / both.shape[1] ** 0.5).softmax(1)  # (cases, 2)
        logits = gate[:, :1] * self.by_step(self.dropout(steps))
        logits = logits + gate[:, 1:] * self.by_channel(self.dropout(channels))
        return logits, gate, step_attention, channel_attention

    def forward(self, series: Tensor) -> tuple[Tensor, ...]:
        x = self.standardise(series)
        logits, *explanation = self.logits(x)
        if self.sizes.get("linear"):
            logits = (logits + self.linear_path(x)) / 2
        return logits.softmax(1), *explanation

    def fix_gate(self, weights: tuple[float, float]) -> None:
        self.gate.requires_grad_(False)
        self.gate.weight.zero_()
        self.gate.bias.copy_(torch.tensor(weights).clamp(min=1e-12).log())


def fit_gtn(
    series: Tensor, labels: Tensor, classes: int, steps: int, task: str, design: Design = SMALL
) -> GatedTransformer:
    """series: (cases, channels, steps); labels: (cases,), counting from 0."""
    _, channels, length = series.shape
    model = GatedTransformer(channels, length, classes, design.width, design.causal, design.linear)
    model.centre = series.mean((0, 2))[:, None]
    deviation = series.std((0, 2), correction=0)[:, None]
    model.scale = torch.where(deviation > 0, deviation, 1)
    model.channel_tower.textures.fit(model.standardise(series[draw(len(series), 4 * BATCH)]))
    if design.gate != "learned":
        model.fix_gate(FIXED_GATES[design.gate])
    if design.linear:
        rows = torch.randperm(len(series))[:CASES]
        model.linear_path.fit(model.standardise(series[rows]), labels[rows])
    model.to(device())

    def loss() -> Tensor:
        rows = draw(len(series), BATCH)
        logits = model.logits(_varied(model.standardise(series[rows].to(device())), design))[0]
        return cross_entropy(logits, labels[rows].to(device()), label_smoothing=SMOOTHING)

    minimise(loss, model, steps, RATE, f"GTN: {task}")
    return model.cpu().requires_grad_(False)


def _varied(x: Tensor, design: Design) -> Tensor:
    """The same cases as another sensor, or another run, might have recorded them."""
    if design.warp:
        last = x.shape[2] - 1
        time = torch.linspace(0, 1, last + 1, device=x.device)
        shapes = torch.stack([1 - time, time, (torch.pi * time).sin()])  # start, end, middle
        moves = design.warp * (2 * torch.rand(len(x), 1, 3, device=x.device) - 1)
        at = (time + moves @ shapes).clamp(0, 1) * last  # (cases, 1, steps)
        x = x.take_along_dim(at.round().long(), 2)  # interpolating would smooth away the noise
    gain, offset = torch.randn(2, *x.shape[:2], 1, device=x.device)
    return x * (1 + design.gain * gain) + design.offset * offset
