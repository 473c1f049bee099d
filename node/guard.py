"""A sphere whose window keeps out clear outliers, so that a lasting fault stays visible."""

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.manifest import SphereSpec
from .sphere import QuarterSphere

PATIENCE = 10  # windows' worth of outliers in a row, after which they are the new normal
KNEE = 3.0  # deviations of the code, beyond which it counts by its logarithm


def sphere_points(code: Floats, residual: Floats) -> Floats:
    """Where frames lie for the sphere.

    The residual weighs as much as the whole code, and one smaller than usual is no anomaly. A code
    far out is drawn in, so that a new operating mode does not outrank a broken sensor.
    """
    near = np.arcsinh(code / KNEE) * (KNEE / code.shape[1] ** 0.5)
    return np.concatenate([near, np.maximum(residual[:, None], 0)], axis=1)


class GuardedSphere:
    """A point is kept out when it raises an alarm and also lies beyond the training data.

    The first alone is a change to a known operating mode, and the second alone a slow season.
    The window follows both.
    """

    def __init__(self, spec: SphereSpec, window: Floats) -> None:
        self.spec = spec
        self.sphere = QuarterSphere(spec.window, spec.nu, spec.gamma)
        self.sphere.slide(window)
        self._refused = 0  # in a row
        self._welcome = 0  # valid points still to be let in unasked

    def refill(self) -> None:
        """Take the next window of points for the new normal."""
        self._welcome = self.spec.window

    def step(self, point: Floats, valid: bool) -> float:
        """Score a point, and learn it if it is valid and not kept out."""
        if not valid:
            return self.sphere.score_one(point)
        if self._welcome or not self._strange(point):
            self._let_in(1)
            return self.sphere.slide_one(point)
        score = self.sphere.score_one(point)
        self._refused = self._refused + 1 if score > self.spec.threshold else 0
        if not 0 < self._refused <= PATIENCE * self.spec.window:
            self.sphere.learn_one(point)
        return score

    def run(self, points: Floats, valid: Bools) -> Floats:
        """`step` for each point in turn, but with the ordinary ones a run at a time."""
        if len(points) == 1:
            return np.array([self.step(points[0], valid[0])])
        scores, done = np.empty(len(points)), 0
        for row in [*np.flatnonzero(self._strange(points) | ~valid).tolist(), len(points)]:
            if row > done:
                self._let_in(row - done)
                scores[done:row] = self.sphere.slide(points[done:row])
            if row < len(points):
                scores[row] = self.step(points[row], valid[row])
            done = row + 1
        return scores

    def _strange(self, points: Floats) -> Bools:
        return np.vecdot(points, points) > self.spec.reach**2

    def _let_in(self, count: int) -> None:
        self._refused, self._welcome = 0, max(0, self._welcome - count)
