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
from numpy.typing import ArrayLike

from ..core.arrays import Floats
from ..core.errors import InputError

BLOCK = 48  # points that `slide` takes at once; the work on each grows with window + BLOCK
FEW = 4  # fewer are quicker one by one
FAINT = 1e-290  # a kernel sum under this has lost digits to underflow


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
        # On arrays this small, a product with these takes half the time of a sum.
        self._weights = np.empty(0)  # (dimensions,), each −γ
        self._ones = np.empty(0)  # (n,)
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
        rim, total = float(self._rim(self._sums)), float(self._ones.dot(self._sums))
        return max(0.0, 1 - 2 * rim / n + total / n**2)

    def score_one(self, z: ArrayLike) -> float:
        """Positive outside the sphere, negative inside.

        The paper's d − R² tends to one value far out. This log ratio of the kernel density at
        the rim to that at `z` has the same sign and order, and keeps growing.
        """
        point = self._checked(z)
        if not len(self._sums):
            return 0.0
        exponents = self._exponents(point, self._points)
        return float(self._score(exponents, np.exp(exponents), self._sums))

    def learn_one(self, z: ArrayLike) -> None:
        """Slide the window by one point, in O(window × dimensions)."""
        point = self._checked(z)
        if len(self._sums) < self.window:
            self._grow(point)
        else:
            self._replace_oldest(point, np.exp(self._exponents(point, self._points)))

    def slide_one(self, z: ArrayLike) -> float:
        """Score a point and then learn it, for little more than the cost of one of the two."""
        point = self._checked(z)
        if len(self._sums) < self.window:
            score = self.score_one(point)
            self._grow(point)
            return score
        exponents = self._exponents(point, self._points)
        entering = np.exp(exponents)
        score = float(self._score(exponents, entering, self._sums))
        self._replace_oldest(point, entering)
        return score

    def slide(self, points: Floats) -> Floats:
        """`slide_one` for each row in turn, but faster."""
        scores = np.empty(len(points))
        done = 0
        while done < len(points):
            block = points[done : done + BLOCK]
            if len(self._sums) < self.window or len(block) < FEW:
                scores[done] = self.slide_one(block[0])
                done += 1
            else:
                scores[done : done + len(block)] = self._slide_block(block)
                done += len(block)
        return scores

    def _grow(self, point: Floats) -> None:
        self._weights = np.full(len(point), -self.gamma, np.float64)
        self._points = np.column_stack([self._points.reshape(len(point), -1), point])
        entering = np.exp(self._exponents(point, self._points))
        self._sums = np.append(self._sums + entering[:-1], entering.sum())
        self._ones = np.ones(len(self._sums))

    def _replace_oldest(self, point: Floats, entering: Floats) -> None:
        """`entering` is the point's kernel with the window as it stands."""
        slot = self._oldest
        entering[slot] = 1
        self._sums += entering
        self._sums -= np.exp(self._exponents(self._points[:, slot], self._points))
        self._sums[slot] = self._ones.dot(entering)
        self._points[:, slot], self._oldest = point, (slot + 1) % self.window

    def _slide_block(self, block: Floats) -> Floats:
        n, b = self.window, len(block)
        self._checked(np.abs(block).max(axis=0))
        if self._oldest:
            self._points, self._sums = self.points.T, np.roll(self._sums, -self._oldest)
        line = np.concatenate([self._points, block.T], axis=1)  # step t's window starts at t
        exponents = self._exponents(line.T[np.r_[n : n + b, :b]], line)
        kernel = np.exp(exponents)  # (2b, n + b): of the points that enter, then those that leave
        sums = np.empty((b + 1, n + b))  # before each step, and after the last
        sums[0, :n], sums[0, n:] = self._sums, kernel[:b, :n] @ self._ones
        sums[1:] = kernel[:b] - kernel[b:]
        sums = sums.cumsum(axis=0)
        self._points, self._sums, self._oldest = line[:, b:].copy(), sums[b, b:].copy(), 0

        def in_window(rows: Floats) -> Floats:
            """In rows that are one longer, each window moves to the start of its row."""
            return rows.ravel()[: b * (n + b + 1)].reshape(b, -1)[:, :n].T

        return self._score(in_window(exponents), in_window(kernel), in_window(sums))

    def _score(self, exponents: Floats, kernel: Floats, sums: Floats) -> Floats:
        """Each is (n,) for one point, or (n, points)."""
        density = self._ones.dot(kernel)
        if np.count_nonzero(density < FAINT):
            return np.log(self._rim(sums)) - np.logaddexp.reduce(exponents)
        return np.log(self._rim(sums) / density)

    def _rim(self, sums: Floats) -> Floats:
        """The row sum of the point that sets the radius."""
        rank, ordered = min(int(self.nu * len(sums)), len(sums) - 1), sums.copy("K")
        ordered.partition(rank, 0)
        return ordered[rank]

    def _exponents(self, points: Floats, columns: Floats) -> Floats:
        """The log of the kernel between a point, or rows of them, and each column."""
        gaps = columns - points[..., None]
        gaps *= gaps
        return self._weights.dot(gaps) if points.ndim == 1 else self._weights @ gaps  # for speed

    def _checked(self, z: ArrayLike) -> Floats:
        point = np.asarray(z, np.float64).ravel()
        if len(self._sums) and len(point) != len(self._points):
            raise InputError(f"a point of {len(point)} values in a sphere of {len(self._points)}")
        if not all(map(math.isfinite, point.tolist())):
            raise InputError("a point must be finite")
        return point
