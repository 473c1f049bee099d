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

_sum = np.add.reduce  # along the first axis, and without the Python around `ndarray.sum`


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
        self._weights = np.empty(0)  # −γ for each dimension: a product is quicker than a sum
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
        return max(0.0, 1 - 2 * float(self._rim(self._sums)) / n + float(_sum(self._sums)) / n**2)

    def score_one(self, z: ArrayLike) -> float:
        """Positive outside the sphere, negative inside.

        The paper's d − R² tends to one value far out. This log ratio of the kernel density at
        the rim to that at `z` has the same sign and order, and keeps growing.
        """
        point = self._checked(z)
        if not len(self._sums):
            return 0.0
        return float(self._score(self._exponents(point, self._points), self._sums))

    def learn_one(self, z: ArrayLike) -> None:
        """Slide the window by one point, in O(window × dimensions)."""
        point = self._checked(z)
        if len(self._sums) < self.window:
            self._grow(point)
        else:
            self._replace_oldest(point)

    def slide(self, points: Floats) -> Floats:
        """Score and then learn each row in turn, several times as fast as one by one."""
        scores = np.empty(len(points))
        done = 0
        while done < len(points):
            block, count = points[done : done + BLOCK], 1
            if len(self._sums) < self.window:
                scores[done] = self.score_one(block[0])
                self._grow(block[0])
            elif len(block) <= 2:
                scores[done] = self._score(*self._replace_oldest(self._checked(block[0])))
            else:
                count = len(block)
                scores[done : done + count] = self._slide_block(block)
            done += count
        return scores

    def _grow(self, point: Floats) -> None:
        self._weights = np.full(len(point), -self.gamma, np.float64)
        self._points = np.column_stack([self._points.reshape(len(point), -1), point])
        entering = np.exp(self._exponents(point, self._points))
        self._sums = np.append(self._sums + entering[:-1], entering.sum())

    def _replace_oldest(self, point: Floats) -> tuple[Floats, Floats]:
        """Returns what `_score` needs, of the window as it was."""
        slot, before = self._oldest, self._sums
        exponents = self._exponents(point, self._points)
        entering = np.exp(exponents)
        entering[slot] = 1
        self._sums = before + entering
        self._sums -= np.exp(self._exponents(self._points[:, slot], self._points))
        self._sums[slot] = _sum(entering)
        self._points[:, slot], self._oldest = point, (slot + 1) % self.window
        return exponents, before

    def _slide_block(self, block: Floats) -> Floats:
        n, b = self.window, len(block)
        self._checked(np.abs(block).max(axis=0))
        line = np.hstack([self.points.T, block.T])  # step t's window is line[:, t : t + n]
        exponents = self._exponents(block, line)  # (b, n + b)
        entering = np.exp(exponents)
        leaving = np.exp(self._exponents(line.T[:b], line))
        first = np.append(np.roll(self._sums, -self._oldest), entering[:, :n].sum(axis=1))
        sums = np.vstack([first, entering - leaving]).cumsum(axis=0)  # (b + 1, n + b)
        self._points, self._sums, self._oldest = line[:, b:].copy(), sums[b, b:].copy(), 0

        def in_window(rows: Floats) -> Floats:
            return sliding_window_view(rows.ravel(), n)[:: n + b + 1][:b]

        return self._score(in_window(exponents).T, in_window(sums).T)

    def _score(self, exponents: Floats, sums: Floats) -> Floats:
        """Both are (n,) for one point, or (n, points)."""
        nearest = np.maximum.reduce(exponents)
        return np.log(self._rim(sums) / _sum(np.exp(exponents - nearest))) - nearest

    def _rim(self, sums: Floats) -> Floats:
        """The row sum of the point that sets the radius."""
        rank, ordered = min(int(self.nu * len(sums)), len(sums) - 1), sums.copy("K")
        ordered.partition(rank, 0)
        return ordered[rank]

    def _exponents(self, points: Floats, columns: Floats) -> Floats:
        """The log of the kernel between a point, or rows of them, and each column."""
        gaps = columns - points[..., None]
        gaps *= gaps
        return self._weights @ gaps

    def _checked(self, z: ArrayLike) -> Floats:
        point = np.asarray(z, np.float64).ravel()
        if len(self._sums) and len(point) != len(self._points):
            raise InputError(f"a point of {len(point)} values in a sphere of {len(self._points)}")
        if not all(map(math.isfinite, point.tolist())):
            raise InputError("a point must be finite")
        return point
