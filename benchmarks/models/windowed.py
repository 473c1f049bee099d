"""Peers that slide over a stream. Each takes the training rows and scores the rows after them."""

import numpy as np
from river.anomaly import HalfSpaceTrees
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import pairwise_distances

from oddmote.core.arrays import Floats

WINDOW, ARRIVING = 100, 10  # the paper's: rows in a window, and new rows each time it moves
CLUSTERS, CORE = 3, 5


def half_space_trees(train: Floats, test: Floats, seed: int) -> Floats:
    """The rows must be scaled to about [0, 1]."""
    trees, scores = HalfSpaceTrees(seed=seed), []
    for row in train.tolist():
        trees.learn_one(dict(enumerate(row)))
    for row in test.tolist():
        reading = dict(enumerate(row))
        scores.append(trees.score_one(reading))
        trees.learn_one(reading)
    return np.array(scores)


def k_means(train: Floats, test: Floats, seed: int) -> Floats:
    """The distance to the nearest centre of the window."""
    model = KMeans(CLUSTERS, n_init=1, random_state=seed)
    parts = [model.fit(window).transform(new) for window, new in _windows(train, test)]
    return np.vstack(parts).min(axis=1)


def dbscan(train: Floats, test: Floats, seed: int) -> Floats:
    """The distance to the nearest core point of the window, nine tenths of which are cores."""
    scores = []
    for window, new in _windows(train, test):
        distances = pairwise_distances(window)
        radius = np.quantile(np.sort(distances)[:, CORE - 1], 0.9)
        model = DBSCAN(radius + 1e-9, min_samples=CORE, metric="precomputed").fit(distances)
        scores.append(pairwise_distances(new, window[model.core_sample_indices_]).min(axis=1))
    return np.concatenate(scores)


def _windows(train: Floats, test: Floats) -> list[tuple[Floats, Floats]]:
    rows = np.vstack([train[-WINDOW:], test])
    starts = range(WINDOW, len(rows), ARRIVING)
    return [(rows[start - WINDOW : start], rows[start : start + ARRIVING]) for start in starts]
