"""Carries what the neighbours leave unexplained across a gap, from both of its ends.

This is ordinary kriging. The variogram says how far the residual usually moves in a given number
of rows, and from that follow both the best weights for the values around a gap and the error.
"""

import numpy as np

from ...core.arrays import Floats, Ints

# The values that inform a gap, counted outwards from each end: close together at first.
ANCHORS = np.unique(np.geomspace(1, 1024, 24).astype(np.int64)) - 1
NINETY = 1.645  # deviations on either side, within which 90% of a normal distribution lies
LAGS = 24  # at which the variogram is measured
ROUNDS = 100  # of its fit, after which it changes by a percent or less


class Kriging:
    def __init__(self, residuals: Floats, length: int) -> None:
        """`residuals` has NaN in its gaps, which are of about this length."""
        self._residuals, self._known = residuals, np.flatnonzero(~np.isnan(residuals))
        self._variogram = _variogram(residuals, max(4 * length, 16))

    def across(self, rows: Ints) -> tuple[Floats, Floats]:
        """The residual in these rows of one gap, and the variance of its error."""
        if self._variogram is None:
            return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
        end = self._known.searchsorted(int(rows[0]))
        places = np.concatenate([end - 1 - ANCHORS, end + ANCHORS])
        anchors = self._known[places[(places >= 0) & (places < len(self._known))]]
        # The last row and column make the weights add up to 1.
        among, towards = np.ones((len(anchors) + 1,) * 2), np.ones((len(anchors) + 1, len(rows)))
        scale = self._variogram[-1]
        among[:-1, :-1] = self._variogram[np.abs(anchors[:, None] - anchors)] / scale
        towards[:-1] = self._variogram[np.abs(anchors[:, None] - rows)] / scale
        among[-1, -1] = 0
        weights = np.linalg.solve(among, towards)
        variance: Floats = scale * (weights * towards).sum(axis=0)
        return self._residuals[anchors] @ weights[:-1], variance.clip(0)


def _variogram(residuals: Floats, reach: int) -> Floats | None:
    """Half the variance of a move, for each lag. None if there are too few values to tell."""
    measured: dict[int, float] = {}
    for lag in np.unique(np.geomspace(1, reach, LAGS).astype(np.int64)).tolist():
        moves = residuals[lag:] - residuals[:-lag]
        if len(moves := moves[~np.isnan(moves)]) >= max(lag // 2, 4):
            # Where large moves are rare, the mean square makes the interval too wide, and the
            # variance that the 90% quantile implies makes it too narrow. So both count.
            squares, rank = moves**2, int(0.9 * len(moves))
            usual = np.partition(squares, rank)[rank] / NINETY**2
            measured[lag] = float(usual + squares.mean()) / 4
    if not measured:
        return None
    lags, halves = np.array(list(measured)), np.array(list(measured.values()))
    halves = halves + 1e-9 * halves.max() + 1e-30
    # Any sum of the shapes with positive weights is a valid variogram. These multiplicative steps
    # keep the weights positive while they reduce the relative error.
    shapes = _shapes(lags, reach) / halves[:, None]
    weights, wanted, products = 1 / shapes.max(axis=0), shapes.sum(axis=0), shapes.T @ shapes
    for _ in range(ROUNDS):
        weights *= wanted / (products @ weights)
    whole = _shapes(np.arange(len(residuals)), reach) @ weights
    whole[1:] += 1e-6 * whole[1]  # a little noise keeps the equations solvable
    return whole


def _shapes(lags: Ints, reach: int) -> Floats:
    """White noise, and rough and smooth wandering at time scales up to the reach."""
    scaled = lags[:, None] / np.geomspace(1, reach, 6)
    decay = np.exp(-scaled)
    return np.column_stack([np.sign(lags, dtype=np.float64), 1 - decay, 1 - (1 + scaled) * decay])
