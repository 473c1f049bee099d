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

    def run(self, points: Floats, valid: Bools) -> Floats:
        """Score each point in turn, and learn those that are valid and not kept out."""
        strange = np.vecdot(points, points) > self.spec.reach**2
        if self._welcome:
            strange &= valid.cumsum() > self._welcome
            self._welcome = max(0, self._welcome - int(valid.sum()))
        scores = np.empty(len(points))
        done = 0
        for row in [*(strange | ~valid).nonzero()[0].tolist(), len(points)]:
            if row > done:
                scores[done:row] = self.sphere.slide(points[done:row])
                self._refused = 0
            if row < len(points):
                scores[row] = self.sphere.score_one(points[row])
                if valid[row] and self._admits(scores[row]):
                    self.sphere.learn_one(points[row])
            done = row + 1
        return scores

    def _admits(self, score: float) -> bool:
        self._refused = self._refused + 1 if score > self.spec.threshold else 0
        return not 0 < self._refused <= PATIENCE * self.spec.window
