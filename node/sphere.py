"""The quarter-sphere SVM (Laskov et al. 2004) on a sliding window, exact and with no solver.

With d the squared distance from the window's centre in feature space, the dual LP is

    max Σ α_i d_i   with   Σ α_i = 1,   0 ≤ α_i ≤ 1/(νn).

That is a fractional knapsack: fill the largest d first, and R² is the (⌊νn⌋+1)-th largest.
Under an RBF kernel d_i = 1 − 2 s_i/n + Σs/n², where s_i is row i's kernel sum, so the row sums
are all the state that the LP needs. Rounding cannot build up in them: each is computed afresh
when its point enters, and leaves with it.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..core.arrays import Floats
from ..core.errors import InputError

BLOCK = 64  # points that `slide` takes at once; the work on each grows with window + BLOCK


class QuarterSphere:
    """The smallest sphere that holds all but a share `nu` of the last `window` points.

    A larger `gamma` makes the kernel narrower, so that the sphere hugs the points more closely.

    >>> sphere = QuarterSphere(window=4, nu=0.3)
    >>> for z in [0.0, 0.1, 0.2, 0.3]:
    ...     sphere.learn_one([z])
    >>> sphere.score_one([0.15]) < 0 < sphere.score_one([5.0])
    True
    """

    def __init__(self, window: int = 100, nu: float = 0.05, gamma: float = 0.1) -> None:
        if window < 1 or not 0 < nu <= 1 or not 0 < gamma < math.inf:
            raise InputError("a sphere needs window ≥ 1, 0 < nu ≤ 1 and gamma > 0")
        self.window, self.nu, self.gamma = window, nu, gamma
        self._points = np.empty((0, 0))  # (dimensions, n), a ring once it is full
        self._sums = np.empty(0)  # (n,)
        self._oldest = 0

    @property
    def points(self) -> Floats:
        """The window, oldest first: (n, dimensions)."""
        return np.roll(self._points, -self._oldest, axis=1).T

    @property
    def squared_radius(self) -> float:
        n = len(self._sums)
        if n == 0:
            return 0.0
        return max(0.0, float(1 - 2 * self._rim(self._sums) / n + self._sums.sum() / n**2))

    def score_one(self, z: ArrayLike) -> float:
        """Positive outside the sphere, negative inside.

        The paper's d − R² tends to one value far out. This log ratio of the kernel density at
        the rim to that at `z` has the same sign and order, and keeps growing.
        """
        point = self._column(z)
        if not len(self._sums):
            return 0.0
        return float(self._score(self._exponents(point, self._points)[0], self._sums))

    def learn_one(self, z: ArrayLike) -> None:
        """Slide the window by one point, in O(window × dimensions)."""
        point = self._column(z)
        if len(self._sums) < self.window:
            self._points = np.hstack([self._points.reshape(len(point), -1), point])
            entering = np.exp(self._exponents(point, self._points)[0])
            self._sums = np.append(self._sums + entering[:-1], entering.sum())
            return
        slot = self._oldest
        pair = np.concatenate([point, self._points[:, slot : slot + 1]], axis=1)
        self._points[:, slot] = point[:, 0]
        entering, leaving = np.exp(self._exponents(pair, self._points))
        self._sums += entering - leaving
        self._sums[slot] = entering.sum()
        self._oldest = (slot + 1) % self.window

    def slide(self, points: Floats) -> Floats:
        """Score and then learn each row in turn, several times as fast as one by one."""
        scores = np.empty(len(points))
        done = 0
        while done < len(points):
            block = points[done : done + BLOCK]
            if len(block) > 2 and len(self._sums) == self.window:
                scores[done : done + len(block)] = self._slide_block(block)
                done += len(block)
            else:
                scores[done] = self.score_one(block[0])
                self.learn_one(block[0])
                done += 1
        return scores

    def _slide_block(self, block: Floats) -> Floats:
        n, b = self.window, len(block)
        line = np.hstack([self.points.T, block.T])  # step t's window is line[:, t : t + n]
        exponents = self._exponents(line[:, n:], line)  # (b, n + b)
        entering = np.exp(exponents)
        leaving = np.exp(self._exponents(line[:, :b], line))
        first = np.append(np.roll(self._sums, -self._oldest), entering[:, :n].sum(axis=1))
        sums = np.vstack([first, entering - leaving]).cumsum(axis=0)  # (b + 1, n + b)
        self._points, self._sums, self._oldest = line[:, b:].copy(), sums[b, b:].copy(), 0

        def in_window(rows: Floats) -> Floats:
            return sliding_window_view(rows.ravel(), n)[:: n + b + 1][:b]

        return self._score(in_window(exponents), in_window(sums))

    def _score(self, exponents: Floats, sums: Floats) -> Floats:
        nearest = exponents.max(axis=-1)
        density = np.exp(exponents - nearest[..., None]).sum(axis=-1)
        return np.log(self._rim(sums) / density) - nearest

    def _rim(self, sums: Floats) -> Floats:
        """The row sum of the point that sets the radius."""
        n = sums.shape[-1]
        rank = min(int(self.nu * n), n - 1)
        return np.partition(sums, rank)[..., rank]

    def _exponents(self, these: Floats, those: Floats) -> Floats:
        """The log of the kernel between two sets of columns."""
        gaps = these[:, :, None] - those[:, None, :]
        return np.einsum("dij,dij->ij", gaps, gaps) * -self.gamma

    def _column(self, z: ArrayLike) -> Floats:
        point = np.asarray(z, dtype=np.float64).reshape(-1, 1)
        if len(self._sums) and len(point) != len(self._points):
            raise InputError(f"a point of {len(point)} values in a sphere of {len(self._points)}")
        if not np.isfinite(point).all():
            raise InputError("a point must be finite")
        return point
