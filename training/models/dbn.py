"""The node's encoder: a deep belief network with a linear path beside it.

Two RBMs are pre-trained by contrastive divergence and unrolled into an autoencoder, as in the
paper. Fine-tuning also asks the code to predict the node's neighbours, so that it holds what
other nodes can check. The residual covers the rest: it sums up each value's misfit, which is how
far that value is from what the others say it should be.

All tensors may have a leading axis of nodes, so that nodes of one shape train as one.
"""

from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn

from ...export import Exportable

FAR = 1e6  # deviations; anything further would overflow a report's float32
ROUNDING = 4e-6  # of single precision, relative, over all layers


class Dense(nn.Module):
    def __init__(self, stack: tuple[int, ...], inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(*stack, inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(*stack, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


class Affine(nn.Module):
    """(x − centre) × factor, fixed by the data and not learned."""

    centre: Tensor
    factor: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("factor", torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) * self.factor


class Autoencoder(nn.Module):
    def __init__(self, stack: tuple[int, ...], values: int, code_size: int) -> None:
        super().__init__()
        wide = min(64, max(16, 2 * values))
        narrow = wide // 2
        self.rbm1, self.rbm2 = Dense(stack, values, wide), Dense(stack, wide, narrow)
        self.deep_code, self.linear_code = (
            Dense(stack, narrow, code_size),
            Dense(stack, values, code_size),
        )
        self.unfold, self.unrolled2 = Dense(stack, code_size, narrow), Dense(stack, narrow, wide)
        self.deep_out, self.linear_out = Dense(stack, wide, values), Dense(stack, code_size, values)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        code, hidden = self.layers(x)
        return code, self.deep_out(hidden) + self.linear_out(code)

    def layers(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The two layers from which a frame is rebuilt."""
        top = self.rbm2(self.rbm1(x).sigmoid()).sigmoid()  # (frames, narrow)
        code = self.deep_code(top) + self.linear_code(x)  # (frames, code size)
        return code, self.unrolled2(self.unfold(code).sigmoid()).sigmoid()  # (frames, wide)


class Encoder(Exportable):
    """One node's whole graph, from readings in their own units.

    A checkpoint's limits were set on the residual that it was trained with, so it names the
    `version` of that formula. A checkpoint that names none has the first.
    """

    outputs = ("code", "residual", "expected", "misfit")
    whitening: Tensor

    def __init__(self, values: int, code_size: int, version: int = 1) -> None:
        super().__init__(values=values, code_size=code_size, version=version)
        self.scale, self.scale_code, self.scale_residual = map(Affine, (values, code_size, 1))
        self.autoencoder = Autoencoder((), values, code_size)
        self.register_buffer("whitening", torch.eye(values))
        self.double()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        x = self.scale(frames).clamp(-FAR, FAR).to(self.whitening.dtype)  # (frames, values)
        code, rebuilt = self.autoencoder(x)
        left = x - rebuilt
        misfit = left @ self.whitening
        first = self.sizes.get("version", 1) == 1
        residual = self._damped_mean_square(misfit, left) if first else self._residual(misfit)
        return (
            self.scale_code(code),
            self.scale_residual(residual).squeeze(1),  # (frames,)
            rebuilt / self.scale.factor + self.scale.centre,
            misfit,
        )

    def deployed(self) -> Self:
        """With its matrices in single precision, a wide node's graph runs three times as fast.
        Readings are still centred in double, so a large offset costs no digits."""
        light = deepcopy(self)
        light.autoencoder.float()
        light.whitening = light.whitening.float()
        return light

    def tolerance(self, cases: Tensor) -> float:
        """The whitening magnifies what single precision rounds away."""
        magnified = self.scale(cases).abs().clamp(max=FAR).max() * self.whitening.abs().max()
        return 1e-3 + ROUNDING * float(magnified)

    def _residual(self, misfit: Tensor) -> Tensor:
        """The worst value leads, so that one broken sensor among hundreds stands out. The mean of
        the roots then ranks a frame with many wrong values above a frame with one."""
        size = 1 + misfit.abs()  # the root would magnify a misfit that is next to nothing
        return (size.amax(1, keepdim=True) * self._mean(size.sqrt())).sqrt()

    def _damped_mean_square(self, misfit: Tensor, left: Tensor) -> Tensor:
        """The residual of version 1."""
        loss = self._mean(misfit * misfit / (30 + misfit.abs()), times=30)
        return loss.sqrt() / (1 + self._mean(left * left)) ** 0.15

    def _mean(self, rows: Tensor, times: float = 1) -> Tensor:
        """As a product, which onnxruntime sums in one order however many rows there are. So a
        frame scores the same alone as in a batch."""
        count = self.sizes["values"]
        return rows @ torch.tensor([[times / count]] * count, dtype=rows.dtype)
