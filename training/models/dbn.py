"""The node's encoder: a deep belief network with a linear path beside it.

Two RBMs are pre-trained by contrastive divergence and unrolled into an autoencoder, as in the
paper. Fine-tuning also asks the code to predict the node's neighbours, so that it holds what
other nodes can check. The whitened residual covers the rest.

All tensors may have a leading axis of nodes, so that nodes of one shape train as one.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ...export import Exportable
from ..progress import track
from .fitting import device, draw, minimise
from .whitening import covariance, spectrum, whitener

BATCH = 128
PRETRAINING_STEPS, TUNING_STEPS = 150, 400
FAR = 1e6  # deviations; anything further would overflow a report's float32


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
        top = self.rbm2(self.rbm1(x).sigmoid()).sigmoid()  # (frames, narrow)
        code = self.deep_code(top) + self.linear_code(x)  # (frames, code size)
        hidden = self.unrolled2(self.unfold(code).sigmoid()).sigmoid()  # (frames, wide)
        return code, self.deep_out(hidden) + self.linear_out(code)


class Encoder(Exportable):
    """One node's whole graph, from readings in their own units. It runs in double precision, so
    that a frame scores the same alone as in a batch."""

    outputs = ("code", "residual", "expected", "misfit")
    whitening: Tensor

    def __init__(self, values: int, code_size: int) -> None:
        super().__init__(values=values, code_size=code_size)
        self.scale, self.scale_code, self.scale_residual = map(Affine, (values, code_size, 1))
        self.autoencoder = Autoencoder((), values, code_size)
        self.register_buffer("whitening", torch.eye(values))
        self.double()

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        x = self.scale(frames).clamp(-FAR, FAR)  # (frames, values)
        code, rebuilt = self.autoencoder(x)
        misfit = (x - rebuilt) @ self.whitening
        residual = self.scale_residual((misfit * misfit).mean(-1).sqrt())  # (frames,)
        return (
            self.scale_code(code),
            residual,
            rebuilt / self.scale.factor + self.scale.centre,
            misfit,
        )


def fit_encoders(
    frames: Tensor, resolution: Tensor, context: Tensor | None, code_size: int
) -> list[Encoder]:
    """Train an encoder for each node.

    frames: (nodes, frames, values); resolution: (nodes, values), the floor of every scale;
    context: (nodes, frames, any), a whitened summary of each node's neighbours at those frames.
    """
    centre = frames.mean(1, keepdim=True)
    scale = torch.maximum(frames.std(1, keepdim=True), resolution[:, None])
    x = (frames - centre) / scale
    stack = _fit_stack(x, x[..., :0] if context is None else context, code_size)

    encoders: list[Encoder] = []
    for node, own in enumerate(frames):
        encoder = Encoder(x.shape[-1], code_size).requires_grad_(False)
        encoder.autoencoder.load_state_dict({k: v[node] for k, v in stack.state_dict().items()})
        encoder.scale.centre, encoder.scale.factor = centre[node, 0], 1 / scale[node, 0]
        _standardise(encoder, own, step=resolution[node] / scale[node, 0])
        encoders.append(encoder)
    return encoders


def _fit_stack(x: Tensor, context: Tensor, code_size: int) -> Autoencoder:
    nodes, count, values = x.shape
    stack = Autoencoder((nodes,), values, code_size)
    check = Dense((nodes,), code_size, context.shape[-1])  # from the code to the neighbours
    _start_linear(stack, check, x, context)
    both = nn.ModuleList([stack, check]).to(device())
    x, context = x.float().to(device()), context.float().to(device())
    _pretrain(stack, x)

    def loss() -> Tensor:
        rows = draw(count, BATCH)
        code, rebuilt = stack(x[:, rows])
        checkable = (check(code) - context[:, rows]).square().sum(-1).mean() / code_size
        return nodes * (mse_loss(rebuilt, x[:, rows]) + checkable)

    minimise(loss, both, TUNING_STEPS, 3e-3, f"DBN, {values} values: fine-tuning")
    return stack.cpu()


@torch.no_grad()
def _start_linear(stack: Autoencoder, check: Dense, x: Tensor, context: Tensor) -> None:
    """Start from the linear optimum of the fine-tuning's loss: PCA with no neighbours, and
    close to the canonical correlations with them."""
    values, code_size = stack.linear_code.weight.shape[-2:]
    white = whitener(x, 1e-3)
    wanted = torch.cat([x / values**0.5, context / code_size**0.5], -1)
    gain = covariance(x @ white, wanted)  # (nodes, values, values + context)
    projection = white @ spectrum(gain @ gain.mT)[1][..., :code_size]
    code = x @ projection
    stack.linear_code.weight.copy_(projection)
    stack.linear_out.weight.copy_(covariance(code, x))
    check.weight.copy_(covariance(code, context))


@torch.no_grad()
def _pretrain(stack: Autoencoder, x: Tensor) -> None:
    _contrastive_divergence(stack.rbm1, x, gaussian=True)
    hidden_bias = _contrastive_divergence(stack.rbm2, stack.rbm1(x).sigmoid(), gaussian=False)
    stack.unrolled2.weight.copy_(stack.rbm2.weight.mT)
    stack.unrolled2.bias.copy_(hidden_bias)
    nn.init.normal_(stack.unfold.weight)


def _contrastive_divergence(rbm: Dense, data: Tensor, *, gaussian: bool) -> Tensor:
    """CD-1 on an RBM with Gaussian or Bernoulli visible units. Returns its visible bias."""
    nn.init.normal_(rbm.weight, std=0.1 if not gaussian else data.shape[-1] ** -0.5)
    visible_bias = torch.zeros_like(data[:, :1])
    rate = 0.01 if gaussian else 0.1
    layer = f"DBN, {data.shape[-1]} {'values: first' if gaussian else 'units: second'} RBM"
    for _ in track(range(PRETRAINING_STEPS), layer):
        real = data[:, draw(data.shape[1], BATCH)]
        hidden = rbm(real).sigmoid()
        dream = hidden.bernoulli() @ rbm.weight.mT + visible_bias
        dream = dream if gaussian else dream.sigmoid()
        dreamt = rbm(dream).sigmoid()
        rbm.weight.add_(real.mT @ hidden - dream.mT @ dreamt, alpha=rate / real.shape[1])
        rbm.bias.add_((hidden - dreamt).mean(1, keepdim=True), alpha=rate)
        visible_bias.add_((real - dream).mean(1, keepdim=True), alpha=rate)
    return visible_bias


def _standardise(encoder: Encoder, frames: Tensor, step: Tensor) -> None:
    """Whiten what the code leaves over, and bring code and residual to unit scale."""
    x = encoder.scale(frames)
    code, rebuilt = encoder.autoencoder(x)
    left = x - rebuilt
    # With few frames for its size, a covariance has directions that only look empty.
    unseen = left.var(0) * min(1.0, x.shape[1] / len(x))
    encoder.whitening = whitener(left, unseen + step**2 + 1e-6)
    _, residual, _, _ = encoder(frames)
    encoder.scale_code.centre, encoder.scale_code.factor = (
        code.mean(0),
        1 / code.std(0).clamp(min=1),
    )
    usual = residual.std().clamp(min=0.5 / x.shape[1] ** 0.5)  # that of white noise, roughly
    encoder.scale_residual.centre, encoder.scale_residual.factor = (
        residual.median()[None],
        1 / usual[None],
    )
