"""Which sound signals now have a fault. A wrong value also raises its neighbours' scores, so the
clearest culprits are set aside first, and the rest are then compared without them."""

from collections.abc import Iterator

import numpy as np

from ..evidence.kinds import ROWS, WHOLE_NODE
from ..evidence.neighbours import Neighbours
from ..evidence.own_past import OwnPast
from .scene import Scene

BY_ITSELF = slice(ROWS[Neighbours].start)  # the rows that depend on no other signal
INVOLVED = 0.5  # of its limit, from which a neighbour may be the true culprit


def blame(scene: Scene) -> Iterator[tuple[int, int]]:
    """Each culprit and the row that it has crossed, the clearest first. The scene is left with all
    of them unsound."""
    alone = scene.highest(BY_ITSELF) * ~scene.unsound
    culprits = sorted(np.flatnonzero(alone > 1).tolist(), key=lambda signal: -alone[signal])
    found = [(signal, _highest_row(scene, signal, BY_ITSELF)) for signal in culprits]
    while True:
        if found:
            unsound = scene.unsound.copy()
            unsound[[signal for signal, _ in found]] = True
            scene.set_unsound(unsound)
            scene.compare()
            yield from found
        if not (found := _among_neighbours(scene) or _within_node(scene)):
            return


def _among_neighbours(scene: Scene) -> list[tuple[int, int]]:
    """For jointly normal signals, the largest residual is that of the one whose removal explains
    the most. Where that is close, as between two nodes, the culprit is the one that moved."""
    ratios = np.nan_to_num(scene.ratios[ROWS[Neighbours]]) * ~scene.unsound
    view, signal = divmod(int(ratios.argmax()), ratios.shape[1])
    if ratios[view, signal] <= 1 or scene.neighbours.relations is None:
        return []
    rivals = np.append(scene.neighbours.relations.neighbours[signal], signal)
    rivals = rivals[ratios[view, rivals] > INVOLVED]
    moved = np.nan_to_num(scene.ratios[ROWS[OwnPast]][:, rivals])
    culprit = int(rivals[(ratios[:, rivals] ** 2 + moved**2).sum(axis=0).argmax()])
    return [(culprit, ROWS[Neighbours].start + view)]


def _within_node(scene: Scene) -> list[tuple[int, int]]:
    """A whole node's score is laid on the signal that is nearest to a symptom of its own."""
    ratios = scene.highest(WHOLE_NODE) * ~scene.unsound
    if ratios[signal := int(ratios.argmax())] <= 1:
        return []
    own = scene.signals.owner == scene.signals.owner[signal]
    culprit = np.where(own & ~scene.unsound, scene.highest(slice(WHOLE_NODE.start)), -1).argmax()
    return [(int(culprit), _highest_row(scene, signal, WHOLE_NODE))]


def _highest_row(scene: Scene, signal: int, rows: slice) -> int:
    return (rows.start or 0) + int(np.nanargmax(scene.ratios[rows, signal]))
