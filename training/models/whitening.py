"""Linear algebra on rows of samples, for one table or a stack of them."""

import torch
from torch import Tensor


def covariance(a: Tensor, b: Tensor) -> Tensor:
    return (a - a.mean(-2, keepdim=True)).mT @ (b - b.mean(-2, keepdim=True)) / a.shape[-2]


def spectrum(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of a covariance, largest first, and its eigenvectors as columns."""
    values, vectors = torch.linalg.eigh(matrix)  # pyright: ignore[reportUnknownVariableType]
    return values.flip(-1).clamp(min=0), vectors.flip(-1)  # pyright: ignore[reportUnknownVariableType]


def whitener(rows: Tensor, floor: Tensor | float) -> Tensor:
    """The matrix that whitens `rows` and keeps each column nearest to what it was.

    `floor` is a variance added to each column, so that a flat one is not blown up.
    """
    added = torch.diag_embed(floor * torch.ones_like(rows[..., 0, :]))
    values, vectors = spectrum(covariance(rows, rows) + added)
    return vectors * values.rsqrt().unsqueeze(-2) @ vectors.mT


def principal_axes(rows: Tensor, count: int, floor: float = 1e-2) -> Tensor:
    """Projects `rows` on their `count` main directions, each with unit variance, or on zero."""
    values, vectors = spectrum(covariance(rows, rows))
    axes = (vectors * (values + floor).rsqrt().unsqueeze(-2))[..., :count]
    return torch.nn.functional.pad(axes, (0, count - axes.shape[-1]))
