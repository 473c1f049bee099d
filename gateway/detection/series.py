"""The series that the watch follows, side by side in one array.

For each signal: its *surprise* (level minus what the neighbours imply), its *level*, and its
*roughness* (the size of its last step). For each node: its sphere's score and its A-GNN score.
"""

import numpy as np

from ...core.arrays import Bools, Floats
from .layout import Layout
from .network import Comparison


class Series:
    def __init__(self, layout: Layout) -> None:
        s, n = layout.signals, layout.nodes
        self.count = 3 * s + 2 * n
        self.surprise, self.level, self.roughness = (slice(i * s, (i + 1) * s) for i in range(3))
        self.sphere, self.network = slice(3 * s, 3 * s + n), slice(3 * s + n, self.count)
        self.kinds = self.surprise, self.level, self.roughness, self.sphere, self.network
        self.node = np.concatenate([np.tile(layout.owner, 3), np.tile(np.arange(n), 2)])
        self.two_sided = np.arange(self.count) < self.level.stop  # the rest only matter rising
        self.layout, self._by_node = layout, np.argsort(self.node)

    def of(self, comparison: Comparison, scores: Floats, before: Floats) -> Floats:
        """(ticks, series). `before` holds the levels of the tick before the first."""
        levels = comparison.levels
        steps = np.abs(np.diff(levels, axis=0, prepend=before[None]))
        network = np.where(np.isnan(scores), np.nan, comparison.scores)
        # The sphere's score grows with the square of a distance; its root grows like the rest.
        sphere = np.sqrt(np.maximum(scores, 0))
        return np.hstack([levels - comparison.expected, levels, steps, sphere, network])

    def highest_by_node(self, values: Floats) -> Floats:
        """(any, series) to (any, nodes)."""
        starts = np.searchsorted(self.node[self._by_node], np.arange(self.layout.nodes))
        return np.maximum.reduceat(values[:, self._by_node], starts, axis=1)

    def around(self, nodes: Bools) -> Bools:
        """The series of these nodes, and of those that are predicted from them."""
        return (nodes | self.layout.leans_on[:, nodes].any(axis=1))[self.node]

    def tainted_by(self, signals: Bools) -> Bools:
        """The series that say nothing new while these signals are known to be wrong."""
        nodes = np.zeros(self.layout.nodes, np.bool_)
        nodes[self.layout.owner[signals]] = True
        return np.concatenate([signals, signals, signals, nodes, self.around(nodes)[self.network]])

    def blind_without(self, signals: Bools) -> Bools:
        """The series that rest mostly on these signals, and so cannot be told without them."""
        layout = self.layout
        lost = np.bincount(layout.owner[signals], minlength=layout.nodes)
        touched = lost > 0
        inputs = layout.leans_on @ np.bincount(layout.owner)
        nodes = 2 * (layout.leans_on[:, touched] @ lost[touched]) > inputs
        blind = np.zeros(self.count, np.bool_)
        blind[self.surprise], blind[self.network] = nodes[layout.owner], nodes
        return blind
