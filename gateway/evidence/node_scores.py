"""The two learned scores of a whole node: its own sphere's, and the A-GNN's.

They see that a node's channels no longer fit together, and not which one is wrong. So each of a
node's signals carries the node's score, and `incidents.blame` picks one of them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats
from .interface import Scored, Tick, follow
from .profile import Profile

READINGS = np.array([1, 4, 16, 256])[:, None]  # that each mean remembers; the last is the baseline


@dataclass
class Means:
    means: Floats  # (views + 1, signals)
    count: Floats

    @classmethod
    def fresh(cls, signals: int) -> Self:
        return cls(np.zeros((len(READINGS), signals)), np.zeros(signals))


class NodeScore(Scored):
    """The score is how far the node's score has lately risen over its baseline."""

    fault, shares, heaviness = "unknown", (0.01, 0.01, 0.01), 0.1

    def __init__(self, means: Means, profile: Profile) -> None:
        self._state, self.profile = means, profile

    def floors(self) -> float:
        return 0.5  # both scores scatter by about this much on a healthy node

    def learn(self, tick: Tick, sound: Bools) -> None:
        state, learning = self._state, self._known & sound
        state.count += learning
        follow(state.means[-1], self._scores, learning / state.count.clip(1, READINGS[-1]))

    def rejoin(self, signal: int, views: int) -> None:
        self._state.means[:-1, signal] = self._state.means[-1, signal]

    def _rise(self, scores: Floats, fresh: Bools) -> Floats:
        state, self._known = self._state, ~np.isnan(scores)
        self._scores = np.where(self._known, scores, 0)
        np.copyto(state.means, self._scores, where=state.count == 0)
        # While a known fault explains the node's score, what it has left in the means is void.
        np.copyto(state.means[:-1], state.means[-1], where=fresh & ~self._known)
        follow(state.means[:-1], self._scores, self._known / READINGS[:-1])
        return np.where(self._known, np.maximum(state.means[:-1] - state.means[-1], 0), np.nan)


class Sphere(NodeScore):
    name = "sphere"

    def measure(self, tick: Tick) -> Floats:
        """The sphere's score grows with the square of a distance. Its window soon takes a small
        lasting fault in, and the DBN's residual does not."""
        return self._rise(
            np.maximum(np.sqrt(np.maximum(tick.sphere, 0)), tick.residual), tick.fresh
        )


class Network(NodeScore):
    name = "A-GNN"

    def measure(self, tick: Tick) -> Floats:
        return self._rise(tick.network, tick.fresh)
