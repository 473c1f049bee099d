"""What every scored kind of evidence takes and gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...core.arrays import Bools, Floats
from .profile import Profile

# A departure of fewer digits than this may be rounding.
FEWEST_DIGITS = 2.5


@dataclass(slots=True)
class Tick:
    """The site at one moment. Each array has an entry for each signal."""

    passed: float  # the site's time since the tick before
    aligned: bool  # whether the values can be compared across nodes
    sound: Bools  # which signals had no fault before this tick
    fresh: Bools  # which signals have a new value
    values: Floats  # the latest of each, new or not
    steps: Floats  # from the value before; 0 where there is no new one
    elapsed: Floats  # since the value before; 0 where there is no new one
    sphere: Floats  # its node's own score, or NaN
    network: Floats  # its node's score from the A-GNN, or NaN
    residual: Floats  # what its node's DBN left unexplained, or NaN
    worst: Floats  # the position of its node's least usual channel, −1 for none, or NaN


class Scored(ABC):
    """A kind of evidence gives each signal one score for each of its views, which are time scales.

    A higher score is more surprising, and NaN says that it cannot tell at present. Its state is
    a dataclass of arrays whose last axis counts signals.
    """

    name: ClassVar[str]
    fault: ClassVar[str]  # the kind of fault that it suggests
    # Of the budget, for each view. They add up to more than 1, as views mostly cross together.
    shares: ClassVar[tuple[float, ...]]
    # The shape of the tail of its daily peaks on healthy real sensors. Near 0 is exponential.
    heaviness: ClassVar[float] = 0.02
    # A score that does not scale itself by the last day must remember the rougher seasons.
    seasonal: ClassVar[bool] = True
    profile: Profile

    @abstractmethod
    def measure(self, tick: Tick) -> Floats:
        """The scores, (views, signals). Those of signals with no new value are not read."""

    @abstractmethod
    def floors(self) -> Floats | float:
        """The lowest that its limits may be."""

    def ceilings(self) -> Floats | float:
        """The highest that its limits may be, once they are clear of all that has been seen."""
        return np.inf

    def horizons(self) -> Floats | float:
        """How far back each score looks. Its limit is wider until much more has been seen."""
        return 16 * self.profile.pace

    def learn(self, tick: Tick, sound: Bools) -> None:  # noqa: B027
        """Take in a tick once it has been judged. Only the `sound` signals are free of faults."""

    def rejoin(self, signal: int, views: int) -> None:  # noqa: B027
        """Forget a fault that has ended, which was seen in this many of the fastest views."""


def follow(mean: Floats, values: Floats, rate: Floats | float) -> None:
    """Move an exponentially weighted mean, in place, by a share of at most 1."""
    mean += np.minimum(rate, 1) * (values - mean)
