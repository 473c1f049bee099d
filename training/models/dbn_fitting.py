"""Trains encoders: a linear start, RBM pre-training, fine-tuning, and then the whitening."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ..progress import track
from .dbn import Autoencoder, Dense, Encoder
from .fitting import device, draw, minimise
from .whitening import FINEST, best_predictors, covariance, least_squares, leave_one_out, whitener

BATCH = 128
PRETRAINING_STEPS, TUNING_STEPS = 150, 400
REBUILDING = 0.5  # the weight of the whole frame in the loss, where one value of context has 1
RIDGE = 0.1  # on the last layers, against the summed squares of all frames
CRUMBS = 0.1  # of the variance along the code, added to what it leaves over
GRAIN = 0.03  # of a channel's resolution: no relation that holds the channel counts as tighter
NOISE = 0.25  # the residual's least spread: about what white noise in a few values gives

Paths = Literal["both", "deep", "linear"]


@dataclass(frozen=True)
class Recipe:
    """Parts that can be left out. The paper has the deep path alone."""

    paths: Paths = "both"
    pretrain: bool = True


def fit_encoders(
    frames: Tensor, resolution: Tensor, context: Tensor, code_size: int, recipe: Recipe
) -> list[Encoder]:
    """Train an encoder for each node.

    frames: (nodes, frames, values); resolution: (nodes, values), the floor of every scale;
    context: (nodes, frames, any), a whitened summary of what the code should predict.
    """
    centre = frames.mean(1, keepdim=True)
    scale = torch.maximum(frames.std(1, keepdim=True), resolution[:, None])
    x = (frames - centre) / scale
    stack = _fit_stack(x, context, code_size, recipe)

    encoders: list[Encoder] = []
    for node, own in enumerate(frames):
        encoder = Encoder(x.shape[-1], code_size, version=2).requires_grad_(False)
        encoder.autoencoder.load_state_dict({k: v[node] for k, v in stack.state_dict().items()})
        encoder.scale.centre, encoder.scale.factor = centre[node, 0], 1 / scale[node, 0]
        fit_output(encoder, own, resolution[node])
        code, _ = encoder.autoencoder.layers(x[node])
        encoder.scale_code.centre = code.mean(0)
        encoder.scale_code.factor = 1 / code.std(0).clamp(min=1)
        encoders.append(encoder)
    return encoders


def _fit_stack(x: Tensor, context: Tensor, code_size: int, recipe: Recipe) -> Autoencoder:
    nodes, count, values = x.shape
    stack = Autoencoder((nodes,), values, code_size)
    check = Dense((nodes,), code_size, context.shape[-1])  # from the code to the context
    if recipe.paths == "deep":
        nn.ModuleList([stack.linear_code, stack.linear_out]).requires_grad_(False)
        nn.init.normal_(stack.deep_code.weight, std=0.5)
    else:
        _start_linear(stack, check, x, context)
    if recipe.paths == "linear":
        return stack
    both = nn.ModuleList([stack, check]).to(device())
    x, context = x.float().to(device()), context.float().to(device())
    _pretrain(stack, x, PRETRAINING_STEPS if recipe.pretrain else 0)

    def loss() -> Tensor:
        rows = draw(count, BATCH)
        batch = x[:, rows]
        code, rebuilt = stack(batch)
        checkable = (check(code) - context[:, rows]).square().sum(-1).mean()
        return nodes * (REBUILDING * mse_loss(rebuilt, batch) + checkable)

    minimise(loss, both, TUNING_STEPS, 3e-3, f"DBN, {values} values: fine-tuning")
    return stack.cpu()


@torch.no_grad()
def _start_linear(stack: Autoencoder, check: Dense, x: Tensor, context: Tensor) -> None:
    """Start from the linear optimum of the fine-tuning's loss: PCA with no context, and close
    to the canonical correlations with one."""
    values, code_size = stack.linear_code.weight.shape[-2:]
    wanted = torch.cat([x * (REBUILDING / values) ** 0.5, context], -1)
    projection = best_predictors(x, wanted, code_size, floor=1e-2)
    code = x @ projection
    stack.linear_code.weight.copy_(projection)
    stack.linear_out.weight.copy_(covariance(code, x))
    check.weight.copy_(covariance(code, context))


@torch.no_grad()
def _pretrain(stack: Autoencoder, x: Tensor, steps: int) -> None:
    _contrastive_divergence(stack.rbm1, x, steps, gaussian=True)
    hidden_bias = _contrastive_divergence(
        stack.rbm2, stack.rbm1(x).sigmoid(), steps, gaussian=False
    )
    stack.unrolled2.weight.copy_(stack.rbm2.weight.mT)
    stack.unrolled2.bias.copy_(hidden_bias)
    nn.init.normal_(stack.unfold.weight)


def _contrastive_divergence(rbm: Dense, data: Tensor, steps: int, *, gaussian: bool) -> Tensor:
    """CD-1 on an RBM with Gaussian or Bernoulli visible units. Returns its visible bias."""
    nn.init.normal_(rbm.weight, std=0.1 if not gaussian else data.shape[-1] ** -0.5)
    visible_bias = torch.zeros_like(data[:, :1])
    rate = 0.01 if gaussian else 0.1
    layer = f"DBN, {data.shape[-1]} {'values: first' if gaussian else 'units: second'} RBM"
    for _ in track(range(steps), layer):
        real = data[:, draw(data.shape[1], BATCH)]
        hidden = rbm(real).sigmoid()
        dream = hidden.bernoulli() @ rbm.weight.mT + visible_bias
        dream = dream if gaussian else dream.sigmoid()
        dreamt = rbm(dream).sigmoid()
        rbm.weight.add_(real.mT @ hidden - dream.mT @ dreamt, alpha=rate / real.shape[1])
        rbm.bias.add_((hidden - dreamt).mean(1, keepdim=True), alpha=rate)
        visible_bias.add_((real - dream).mean(1, keepdim=True), alpha=rate)
    return visible_bias


def fit_output(encoder: Encoder, frames: Tensor, resolution: Tensor) -> None:
    """Solve for the last layers, and for the misfits in what they leave over.

    Least squares keeps each exact relation between channels, which gradient descent blurs.
    """
    net, x, step = encoder.autoencoder, encoder.scale(frames), resolution * encoder.scale.factor
    code, hidden = net.layers(x)
    weight, bias = least_squares(torch.cat([code, hidden], 1), x, RIDGE / len(x))
    net.linear_out.weight.copy_(weight[: code.shape[1]])
    net.deep_out.weight.copy_(weight[code.shape[1] :])
    net.deep_out.bias.copy_(bias - net.linear_out.bias)
    # Along the code's own directions only crumbs are left, which must not be blown up.
    along = covariance(code @ whitener(code, FINEST), x)
    floor = torch.diag((GRAIN * step) ** 2 + FINEST) + CRUMBS * along.mT @ along
    left = x - net(x)[1]
    encoder.whitening = leave_one_out(covariance(left, left) + _one_step(x, left, step) + floor)


def _one_step(x: Tensor, left: Tensor, step: Tensor) -> Tensor:
    """The covariance to add so that one step of a quiet channel is no surprise, if the others move
    with it as they did in training. Noise on that channel alone would blur its exact relations."""
    variance = x.var(0, correction=0)
    moves = covariance(left, x) / variance.clamp(min=FINEST)  # (values, the channel that steps)
    moves = torch.where(variance > FINEST, moves, torch.eye(len(step)))
    return moves * (step**2 - variance).clamp(min=0) @ moves.mT


def scale_residual(encoder: Encoder, unseen: Tensor) -> None:
    """Bring the residual to unit scale, on frames that the whitening did not fit."""
    scale = encoder.scale_residual
    residual = encoder(unseen)[1] / scale.factor + scale.centre
    # The lower half gives the spread, since any rare operating mode would stretch the upper.
    low, middle = residual.quantile(residual.new_tensor([0.16, 0.5]))[:, None]
    scale.centre, scale.factor = middle, 1 / (middle - low).clamp(NOISE)
