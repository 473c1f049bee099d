"""A wrong signal spoils the predictions of its neighbours. This takes that effect out again.

With W the predictor's weights, an error f in the suspects shows in the surprises as f − W f.
The suspects' own surprises therefore give f, and with it the spill on all the others.
"""

import numpy as np

from ...core.arrays import Floats
from .network import Predictor

# Undoing the spill adds to the variance of a surprise. By these shares, it is noticeable and
# then too much to go by.
TOUCHED, MURKY = 0.01, 0.5


class Spill:
    def __init__(self, suspects: list[int], predict: Predictor, noise: Floats) -> None:
        """`noise` is the usual size of each signal's surprise."""
        self._suspects, count = np.array(suspects, np.int64), len(suspects)
        units = np.zeros((count, len(noise)))
        units[np.arange(count), suspects] = 1
        self._weights = weights = predict(units) if count else units  # (suspects, signals)
        self._spill = np.linalg.pinv(np.eye(count) - weights[:, suspects]) @ weights
        # Each suspect is one witness fewer. With most of a group gone, the rest say little.
        added = noise[suspects] ** 2 @ self._spill**2 / noise**2
        self.touched, self.murky = added > TOUCHED, added > MURKY

    def on(self, departures: Floats) -> Floats:
        """What to add to the surprises' raw departures, (any, signals), to undo the spill."""
        return departures.take(self._suspects, axis=-1).dot(self._spill)

    def of(self, errors: Floats) -> Floats:
        """The spill of the suspects' errors, which are their departures once it is undone."""
        return errors[:, self._suspects] @ self._weights
