"""Many series at several time scales. A *view* sets a recent mean against a longer baseline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.manifest import WatchSpec


@dataclass
class Averages:
    """Exponentially weighted. Weight drains away in a gap, so old means give way quickly."""

    spans: Floats  # (views, 1), in ticks
    mean: Floats  # (views, series)
    weight: Floats  # (views, series); it tends to the span

    @classmethod
    def empty(cls, spans: list[int], series: int) -> Self:
        return cls(np.array(spans, np.float64)[:, None], *np.zeros((2, len(spans), series)))

    def age(self, ticks: int) -> None:
        self.weight *= (1 - 1 / self.spans) ** ticks

    def add(self, values: Floats, seen: Bools) -> None:
        self.weight += seen
        self.mean += (values - self.mean) * (seen / np.maximum(self.weight, 1))


@dataclass
class Views:
    recent: Averages
    baseline: Averages

    @classmethod
    def fresh(cls, spec: WatchSpec, training_means: Floats) -> Self:
        recent = Averages.empty([view.recent for view in spec.views], len(training_means))
        baseline = Averages.empty([view.baseline for view in spec.views], len(training_means))
        # The longest baseline starts from training, so a fault that is there at once is seen.
        baseline.mean[-1], baseline.weight[-1] = training_means, baseline.spans[-1]
        return cls(recent, baseline)

    def advance(self, values: Floats, seen: Bools, elapsed: int) -> None:
        """Take a tick into the recent means. The baselines wait until it has been judged."""
        self.recent.age(elapsed)
        self.baseline.age(elapsed)
        self.recent.add(values, seen)

    def departures(self) -> Floats:
        return self.recent.mean - self.baseline.mean

    def trust(self) -> Floats:
        """Up to 1, and less where a mean rests on few values and so is noisy."""
        return np.sqrt(np.minimum(self.recent.weight, self.baseline.weight / 4) / self.recent.spans)

    def shift(self, views: slice, series: slice, amount: Floats) -> None:
        self.recent.mean[views, series] += amount
        self.baseline.mean[views, series] += amount

    def restart(self, series: Bools | Ints, *, anchored: bool) -> None:
        """Learn these series anew. `anchored`, the longest baseline stays where it is."""
        self.recent.weight[:, series] = self.baseline.weight[: -1 if anchored else None, series] = 0
