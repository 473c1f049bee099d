"""Linear algebra on rows of samples, for one table or a stack of them."""

import torch
from torch import Tensor

FINEST = 1e-6  # of a column's variance: no relation between columns counts as tighter than this


def covariance(a: Tensor, b: Tensor) -> Tensor:
    return (a - a.mean(-2, keepdim=True)).mT @ (b - b.mean(-2, keepdim=True)) / a.shape[-2]


def spectrum(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of a covariance, largest first, and its eigenvectors as columns."""
    values, vectors = torch.linalg.eigh(matrix)  # pyright: ignore[reportUnknownVariableType]
    return values.flip(-1).clamp(min=0), vectors.flip(-1)  # pyright: ignore[reportUnknownVariableType]


def inverse_root(matrix: Tensor) -> Tensor:
    values, vectors = spectrum(matrix)
    return vectors * values.rsqrt().unsqueeze(-2) @ vectors.mT


def leave_one_out(matrix: Tensor) -> Tensor:
    """From a covariance, the matrix that gives each column's error when the other columns predict
    it, in that error's own deviations. One wrong column then has the largest error of all."""
    precision = inverse_root(matrix).matrix_power(2)
    return precision * precision.diagonal(dim1=-2, dim2=-1).rsqrt().unsqueeze(-2)


def whitener(rows: Tensor, floor: Tensor | float) -> Tensor:
    """The matrix that whitens `rows` and keeps each column nearest to what it was.

    `floor` is a variance added to each column, so that a flat one is not blown up.
    """
    added = torch.diag_embed(floor * torch.ones_like(rows[..., 0, :]))
    return inverse_root(covariance(rows, rows) + added)


def least_squares(inputs: Tensor, targets: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """The weights and the bias that best give `targets`."""
    white = whitener(inputs, ridge)
    weight = white @ white @ covariance(inputs, targets)
    return weight, (targets - inputs @ weight).mean(-2, keepdim=True)


def best_predictors(rows: Tensor, wanted: Tensor, count: int, floor: float) -> Tensor:
    """Projects `rows` on the `count` white directions from which `wanted` is best predicted.

    If `wanted` is white too, these are the canonical directions.
    """
    white = whitener(rows, floor)
    gain = covariance(rows @ white, wanted)
    return _first(white @ spectrum(gain @ gain.mT)[1], count)


def principal_axes(rows: Tensor, count: int, floor: float = 1e-2) -> Tensor:
    """Projects `rows` on their `count` main directions, each with unit variance, or on zero."""
    values, vectors = spectrum(covariance(rows, rows))
    return _first(vectors * (values + floor).rsqrt().unsqueeze(-2), count)


def _first(axes: Tensor, count: int) -> Tensor:
    return torch.nn.functional.pad(axes, (0, count - axes.shape[-1]))  # a negative pad cuts
