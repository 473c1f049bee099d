"""A node's sphere: its first window, its guard and its alarm threshold."""

import math

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.manifest import SphereSpec
from ..node.guard import GuardedSphere

WINDOW, NU, GAMMA = 100, 0.05, 0.5
ALARM_RATE = 1e-3  # of healthy frames. Alarms steer the guard; people hear of incidents


def calibrate_sphere(
    points: Floats, kept_back: Bools, window: int = WINDOW, nu: float = NU, gamma: float = GAMMA
) -> tuple[SphereSpec, Floats]:
    """Replay consecutive points, and set the limits on those that the encoder did not fit.

    The sphere's own radius is no threshold: it leaves out a share ν of healthy points.
    """
    fitted = points[~kept_back]
    # Spread over the recording, so that a node may start in any of its operating modes.
    first = fitted[np.linspace(0, len(fitted) - 1, window).astype(int)]
    unguarded = GuardedSphere(SphereSpec(window, nu, gamma, math.inf, math.inf), first)
    scores = unguarded.run(points, np.ones(len(points), np.bool_))
    threshold = max(rarely_exceeded(scores[kept_back], ALARM_RATE), 1.0)
    reach = rarely_exceeded(np.linalg.norm(points[kept_back], axis=1), ALARM_RATE)
    return SphereSpec(window, nu, gamma, threshold, reach), first


def rarely_exceeded(values: Floats, chance: float) -> float:
    """The level that values like these pass with this chance, even if none of them does.

    It fits an exponential tail to the top tenth by their median, which the odd anomaly among
    them does not move.
    """
    start, middle = np.quantile(values, [0.9, 0.95])
    return float(start + (middle - start) * math.log2(0.1 / chance))
