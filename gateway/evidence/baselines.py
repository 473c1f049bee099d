"""What the two kinds of evidence about a signal's level share: `own_past` and `neighbours`.

Both look through the same views. A view sets the mean of a recent span against a baseline that
remembers 16 times as long. Whatever is slower than a baseline is followed in silence, which is how
seasons pass unnoticed. The last view's baseline remembers two months, and so sees slow drifts.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats
from ...core.times import DAY, HOUR
from .interface import FEWEST_DIGITS, Scored

VIEWS = 6
RATIO = 16  # of a baseline's span to its view's recent span
SLOWEST = 12 * HOUR  # the recent span that the fifth view aims at
RISE = 2, 8  # the least and the most by which one view's span exceeds that of the one before
SEASON = 60 * DAY
# The share of its span that each baseline must have seen to count fully: for the last, two days.
TRUSTED = np.array([*[0.25] * (VIEWS - 1), 2 * DAY / SEASON])[:, None]


def spans(pace: Floats) -> tuple[Floats, Floats]:
    """The recent and the baseline spans, (views, signals), for signals with these periods."""
    rise = ((SLOWEST / pace) ** (1 / 4)).clip(*RISE)
    recent = pace * rise ** np.array([0, 1, 2, 3, 4, 3])[:, None]
    baseline = RATIO * recent
    baseline[-1] = np.maximum(SEASON, 2 * baseline[-2])
    recent[0] /= RATIO  # the first view takes each value by itself
    return recent, baseline


@dataclass
class Baselines:
    """All are (views, signals)."""

    level: Floats
    weight: Floats  # from 0 to 1: how much of its span a baseline has seen
    recent: Floats  # the mean departure from it

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(*np.zeros((3, VIEWS, signals)))

    def trust(self, keep: Floats | float = 1) -> Floats:
        """A baseline that has seen little of its span is noisy, and counts for less."""
        return np.sqrt(np.minimum(self.weight * keep / TRUSTED, 1))

    def trust_of(self, view: int, signal: int) -> float:
        return min(self.weight[view, signal] / TRUSTED[view, 0], 1) ** 0.5

    def absorb(self, residuals: Floats, credit: Floats, keep: Floats) -> None:
        """Let the old values keep this share of their weight, and give the new ones this much."""
        self.weight *= keep
        self.weight += credit
        self.level += residuals * (credit / (self.weight + 1e-300))


class Level(Scored):
    """Evidence that has an expected value. While a signal is not sound its baselines learn
    nothing from it, so a lasting fault stays visible and its repair does too."""

    fault = "offset"
    baselines: Baselines
    recent_spans: Floats
    baseline_spans: Floats
    # As of the last tick, (views, signals):
    residuals: Floats  # each value less its expected value
    departures: Floats  # the recent means of those
    spread: Floats  # how much wider than usual they scatter, for want of neighbours

    def floors(self) -> Floats:
        return FEWEST_DIGITS * self.profile.resolution()

    def horizons(self) -> Floats:
        return self.baseline_spans

    def rejoin(self, signal: int, views: int) -> None:
        """Those views have caught up with the present, and learn the level anew."""
        self.baselines.recent[:, signal] -= self.departures[:, signal]
        self.baselines.weight[:views, signal] = 0
