"""The GTN's two transformer encoders: one over time steps, and one over channels."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, pad

HEADS = 2
TOKENS = 32  # steps at most that attend to each other; a longer series is pooled down to them
CHANNEL_WIDTH = 32
SPAN, DILATIONS = 9, 4  # of the fixed kernels
RESPONSES = 1 << 17  # channels × steps × kernels in a case, beyond which there are fewer kernels


class Block(nn.Module):
    """One layer of a transformer, with learned positions."""

    mask: Tensor

    def __init__(self, tokens: int, width: int, *, causal: bool) -> None:
        super().__init__()
        self.position = nn.Parameter(0.1 * torch.randn(tokens, width))
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.register_buffer("mask", torch.full((tokens, tokens), -1e9 * causal).triu(1))

    def forward(self, embedded: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens, (cases, tokens, width), and their attention averaged over the heads."""
        x = embedded.tanh() + self.position
        heads = self.project(self.norm1(x)).unflatten(-1, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)  # each (cases, heads, tokens, width)
        attention = (query @ key.mT / math.sqrt(key.shape[-1]) + self.mask).softmax(-1)
        x = x + self.merge((attention @ value).transpose(1, 2).flatten(2))
        return x + self.feed(self.norm2(x)), attention.mean(1)


class StepTower(nn.Module):
    """Convolutions embed each step with its surroundings. Pooling over the steps then lets a
    pattern count wherever it occurs, and the last step, which sees all others, counts apart."""

    def __init__(self, channels: int, steps: int, width: int, *, causal: bool) -> None:
        super().__init__()
        late = 2 if steps > TOKENS else 1
        early = math.ceil(steps / late / TOKENS)

        def convolve(inputs: int, span: int, pool: int) -> list[nn.Module]:
            layer = nn.Conv1d(inputs, width, span, padding=span // 2, bias=False)
            pooling = [nn.MaxPool1d(pool, ceil_mode=True)] if pool > 1 else []
            return [layer, *pooling, nn.BatchNorm1d(width)]

        self.even_out = nn.BatchNorm1d(channels, affine=False)
        self.embed = nn.Sequential(
            *convolve(2 * channels, 7, early),
            nn.ReLU(),
            *convolve(width, 5, late),
            nn.ReLU(),
            *convolve(width, 3, 1),
        )
        self.block = Block(math.ceil(steps / early / late), width, causal=causal)
        self.features = 3 * width

    def forward(self, series: Tensor) -> tuple[Tensor, Tensor]:
        # A smooth series hides its fine detail, which its changes bring out.
        changes = self.even_out(series - torch.cat([series[..., :1], series[..., :-1]], -1))
        x, attention = self.block(self.embed(torch.cat([series, changes.tanh()], 1)).mT)
        return torch.cat([x.mean(1), x.amax(1), x[:, -1]], 1), attention


class Textures(nn.Module):
    """For how much of its length each channel looks like each of some fixed, random patterns.

    These are ROCKET's proportions of positive values (Dempster et al. 2020). A learned linear
    embedding of a whole series only memorises a small training set.
    """

    kernels: Tensor  # (dilations, kernels, 1, span)
    gain: Tensor  # (dilations, channels, kernels, 1)
    bias: Tensor  # (dilations, kernels, 1)

    def __init__(self, channels: int, steps: int, most: int) -> None:
        super().__init__()
        widest = max(1, steps / SPAN)
        self.dilations = sorted({int(widest ** (i / (DILATIONS - 1))) for i in range(DILATIONS)})
        each = max(16, most) // len(self.dilations)
        self.count = each * len(self.dilations)
        kernels = torch.randn(len(self.dilations), each, 1, SPAN)
        shapes = kernels[:, each // 4 :]  # the others also see a channel's level
        shapes -= shapes.mean(-1, keepdim=True)
        self.register_buffer("kernels", kernels)
        self.register_buffer("gain", torch.ones(len(kernels), channels, each, 1))
        self.register_buffer("bias", 4 * torch.randn(len(kernels), each, 1))

    def responses(self, series: Tensor, which: int) -> Tensor:
        """(cases, channels, kernels, steps)"""
        dilation = self.dilations[which]
        rows = pad(series, (SPAN // 2 * dilation,) * 2, "replicate").flatten(0, 1)[:, None]
        responses = conv1d(rows, self.kernels[which], dilation=dilation)
        return responses.reshape(-1, series.shape[1], *responses.shape[1:])

    def fit(self, series: Tensor) -> None:
        for which, gain in enumerate(self.gain):
            deviation = self.responses(series, which).std((0, 3), correction=0)
            gain.copy_(6 / deviation.clamp(min=0.01)[..., None])

    def forward(self, series: Tensor) -> Tensor:
        # A steep ramp and not a step, so that rounding cannot tip a response.
        shares = [
            self.responses(series, which).mul_(gain).add_(bias).clamp_(-1, 1).mean(-1)
            for which, (gain, bias) in enumerate(zip(self.gain, self.bias, strict=True))
        ]
        return torch.cat(shares, -1)  # (cases, channels, count)


class ChannelTower(nn.Module):
    """A channel's whole series is one token."""

    def __init__(self, channels: int, steps: int, width: int) -> None:
        super().__init__()
        most = min(width * width // 16, RESPONSES // (channels * steps))
        self.textures = Textures(channels, steps, most)
        self.even_out = nn.BatchNorm1d(channels * self.textures.count, eps=1e-3, affine=False)
        self.embed = nn.Sequential(nn.Dropout(0.3), nn.Linear(self.textures.count, CHANNEL_WIDTH))
        self.block = Block(channels, CHANNEL_WIDTH, causal=False)
        self.features = channels * CHANNEL_WIDTH

    def forward(self, series: Tensor) -> tuple[Tensor, Tensor]:
        textures = self.textures(series)
        x, attention = self.block(self.embed(self.even_out(textures.flatten(1)).view_as(textures)))
        return x.flatten(1), attention
