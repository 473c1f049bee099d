"""Trains the A-GNN, and the predictor that whitens its snapshots and fills their gaps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Floats, Ints, hold, run_lengths
from ...gateway.models.layout import Layout
from ..models.agnn import fit_agnn
from ..models.neighbourhood import LocalMaps, NeighbourhoodScorer, NeighbourPredictor
from ..models.whitening import principal_axes, whitener

PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003)  # ridge, for each row of standardised signals
NEARLY = 1.3  # times the least squared error
BRIDGED = 16  # ticks for which a signal's last value stands in
BANK, K = 128, 10  # normal snapshots of each node, and how many of them send a message
SURROUNDINGS = 2  # principal components of the neighbours in a snapshot
POINTS = 20_000  # normal snapshots that the aggregator trains on, over the site
CHUNK = 2048  # ticks


def standardise(signals: Floats, layout: Layout) -> Floats:
    """Each signal's centre and scale, (2, signals)."""
    moments = np.zeros((2, layout.signals))
    for signal, column in enumerate(signals.T):
        if len(values := column[~np.isnan(column)]):
            moments[:, signal] = values.mean(), values.std()
    moments[1] = np.maximum(moments[1], layout.resolutions())
    return moments


def train_predictor(levels: Floats, stretch: Ints, layout: Layout) -> NeighbourPredictor:
    """Ridge regression on the neighbours. Short gaps are bridged, and long ones left out."""
    site = torch.from_numpy(hold(levels, np.zeros(layout.signals)))
    absent = run_lengths(np.isnan(levels)) > BRIDGED
    absent &= absent.mean(axis=0) < 0.5  # or else it is a slow channel
    inputs = [_signals_of(spec.neighbours, layout) for spec in layout.specs]
    weights: list[Tensor] = []
    for columns, own in zip(inputs, layout.columns, strict=True):
        whole = ~absent[:, own].any(axis=1) & ~absent[:, columns.numpy()].any(axis=1)
        whole |= whole.mean() < 0.25
        folds = [torch.tensor(whole & (stretch == number)) for number in np.unique(stretch)]
        x, y = site[:, columns], site[:, own]
        weights.append(_ridge([x[fold] for fold in folds], [y[fold] for fold in folds]))
    nodes, width, outputs = LocalMaps.sizes(weights)
    predictor = NeighbourPredictor(nodes, width, outputs, layout.signals)
    predictor.maps.fill(inputs, weights)
    used = [
        node * outputs + i for node, spec in enumerate(layout.specs) for i in range(spec.signals)
    ]
    predictor.used = torch.tensor(used)
    return predictor


def _ridge(xs: Sequence[Tensor], ys: Sequence[Tensor]) -> Tensor:
    """Each target gets the largest penalty that predicts a fold from the others nearly as well
    as the best does. Relations loosen as seasons turn, and small weights survive that better."""
    xx = torch.stack([x.T @ x for x in xs])
    xy = torch.stack([x.T @ y for x, y in zip(xs, ys, strict=True)])
    penalty = torch.tensor(PENALTIES)[:, None, None] * torch.eye(xx.shape[-1]) * sum(map(len, xs))
    # (penalties, folds, inputs, targets)
    without = torch.inverse(xx.sum(0) - xx + penalty[:, None]) @ (xy.sum(0) - xy)
    error = (without * (xx @ without - 2 * xy)).sum((1, 2)) + torch.cat([*ys]).square().sum(0)
    good = error <= NEARLY * error.amin(0) + 1e-9
    weights = torch.inverse(xx.sum(0) + penalty) @ xy.sum(0)
    return weights.take_along_dim(good.int().argmax(0)[None, None], 0)[0]


def train_agnn(
    features: Floats, predictor: NeighbourPredictor, steps: Floats, layout: Layout
) -> NeighbourhoodScorer:
    """`features` are normal ticks in random order; `steps` the signals' resolutions as levels.

    A snapshot is whitened in two parts: what is particular to the node, once its neighbours
    have explained what they can, and the main lines of what the neighbours are doing. So a
    fault raises its own node's score most.
    """
    site = torch.from_numpy(features)
    inputs: list[Tensor] = []
    weights: list[Tensor] = []
    for node, spec in enumerate(layout.specs):
        own, others = _signals_of([node], layout), _signals_of(spec.neighbours, layout)
        columns = torch.cat([own, torch.tensor([layout.signals + node]), others])
        particular = torch.eye(len(columns), len(own) + 1, dtype=torch.float64)
        particular[len(own) + 1 :, : len(own)] = -predictor.maps.weight[
            node, : len(others), : len(own)
        ]
        floor = torch.tensor([*steps[own.numpy()] ** 2 + 1e-4, 0.5])
        around = torch.zeros(len(columns), SURROUNDINGS, dtype=torch.float64)
        around[len(own) + 1 :] = principal_axes(site[:, others], SURROUNDINGS, floor=1.0)
        inputs.append(columns)
        weights.append(
            torch.cat([particular @ whitener(site[:, columns] @ particular, floor), around], 1)
        )

    size = min(BANK, len(site) // 2)
    scorer = NeighbourhoodScorer(*LocalMaps.sizes(weights), bank=size, k=min(K, size))
    scorer.snapshots.fill(inputs, weights)
    snapshots = scorer.snapshots(site[: size + max(64, POINTS // layout.nodes)])
    scorer.agnn = fit_agnn(snapshots[:, :size], snapshots[:, size:], K)
    return scorer


def _signals_of(nodes: Sequence[int], layout: Layout) -> Tensor:
    return torch.tensor(np.flatnonzero(np.isin(layout.owner, nodes)))
