"""How each signal moves with its neighbours, and what that implies when some of them are missing.

A signal's neighbours are the signals that say most about it, on its own node or on others.
Training keeps their covariance, and not just the weights of a regression. So the weights can be
solved again for whichever neighbours are sound at the moment, and a wrong value spoils no other.
"""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bools, Floats, Ints, Singles


@dataclass
class Relations:
    """Signals are in their standard deviations here. A signal that has fewer neighbours than
    others lists itself in the spare places."""

    scale: Floats  # (signals,): those deviations
    period: Floats  # (signals,): the usual time between each one's values
    neighbours: Ints  # (signals, most)
    covariance: Singles  # (views, signals, 1 + most, 1 + most): the signal comes first
    penalty: Floats  # (views, signals): of the ridge regression, as a share of each variance

    def solve(self, signals: Ints, usable: Bools) -> tuple[Floats, Floats]:
        """From the neighbours that are `usable`, (signals, most): the weights in the signals' own
        units, (views, signals, most), and the deviations that remain, (views, signals)."""
        usable = usable & (self.neighbours[signals] != signals[:, None])
        whole, penalty = self.covariance[:, signals].astype(np.float64), self.penalty[:, signals]
        among = whole[..., 1:, 1:] * (usable[:, :, None] & usable[:, None, :])
        ridge = penalty[..., None] * whole.diagonal(axis1=2, axis2=3)[..., 1:] + 1e-12
        among += np.eye(usable.shape[1]) * ridge[..., None]
        shared = whole[..., 0, 1:] * usable
        weights = np.linalg.solve(among, shared[..., None])[..., 0]
        variance = whole[..., 0, 0] - np.vecdot(weights, shared + ridge * weights)
        scale = self.scale[signals]
        units = scale[:, None] / self.scale[self.neighbours[signals]]
        return weights * units, np.sqrt(variance.clip(1e-8)) * scale

    def correlation(self, one: int, other: int) -> float:
        """Over the longest view. It is 0 unless `other` is a neighbour of `one`."""
        if one >= len(self.scale) or other not in (own := self.neighbours[one].tolist()):
            return 0.0
        place, covariance = 1 + own.index(other), self.covariance[-1, one]
        variances = float(covariance[0, 0]) * float(covariance[place, place])
        return float(covariance[0, place]) / (variances**0.5 + 1e-12)
