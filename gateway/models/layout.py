"""Where each of a bundle's nodes lies in the arrays that its site-wide graphs take."""

from itertools import accumulate, pairwise

import numpy as np

from ...core.arrays import Floats
from ...core.manifest import Manifest


class Layout:
    def __init__(self, manifest: Manifest) -> None:
        self.specs = manifest.nodes
        self.position = {spec.name: i for i, spec in enumerate(self.specs)}
        widths = [spec.signals for spec in self.specs]
        self.nodes, self.signals = len(widths), sum(widths)
        self.columns = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self.owner = np.repeat(np.arange(self.nodes), widths)  # (signals,)
        # [i, j] is true when node j is in the A-GNN's snapshots of node i.
        self.leans_on = np.eye(self.nodes, dtype=np.bool_)
        for i, spec in enumerate(self.specs):
            self.leans_on[i, list(spec.neighbours)] = True

    def resolutions(self) -> Floats:
        """Each signal's smallest step, in its own units. A code's values have about unit scale."""
        own = (
            [channel.resolution for channel in spec.channels] if spec.raw else [0.02] * spec.signals
            for spec in self.specs
        )
        return np.concatenate([*own])
