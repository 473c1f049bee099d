"""How an event ends other than by all its signals recovering."""

import numpy as np

from ...core.arrays import Floats
from ...core.times import from_datetime
from ..evidence.kinds import ROWS
from ..evidence.neighbours import Neighbours
from .grouping import Member
from .ledger import Case
from .scene import Scene
from .state import HOLD, SETTLING, State

AGREEMENT = 1 / 3  # of the shared move, by which a signal's own may differ from it
FEW = 1 / 4  # of an event's nodes, and of its length so far


def stragglers(case: Case, members: list[Member], time: int, tick: int) -> list[Member]:
    """Those that are still off, well after nearly all other nodes have left their event."""
    incident = case.incident
    if len(incident.nodes) - len(incident.left) > max(1, FEW * len(incident.nodes)):
        case.thinned = None
        return []
    case.thinned = time if case.thinned is None else case.thinned
    patience = max(HOLD * tick, FEW * (case.thinned - from_datetime(incident.opened)))
    overdue = time - case.thinned >= patience
    return [one for one in members if overdue and one[1].state is State.OPEN]


def settle(scene: Scene, members: list[Member]) -> list[Member]:
    """If most of the site has long kept to a new level together, make that the normal one, and
    return the event's members that are at it. All other faults are then measured from there."""
    if not members or min(departure.age for _, _, departure in members) < SETTLING:
        return []
    moves = np.zeros(len(scene.signals))
    for signal, _, departure in members:
        moves[signal] = scene.level(departure.compared).departures[-1, signal]

    def agrees(signal: int) -> bool:
        shared = _shared_move(scene, moves, signal)
        return abs(moves[signal] - shared) < AGREEMENT * abs(shared)

    settled = [one for one in members if not one[2].symptoms and agrees(one[0])]
    if 2 * len(settled) <= max(2, len(members)):
        return []
    # If they still relate as they did, the neighbours' baselines need not move at all.
    limits = scene.limits.minor[ROWS[Neighbours]][-1]
    related = all(
        departure.compared
        and abs(moves[signal] - scene.neighbours.implied(signal, moves)) < limits[signal] / 2
        for signal, _, departure in settled
    )
    chosen = np.isin(np.arange(len(moves)), [signal for signal, _, _ in settled])
    moves *= chosen
    others: list[int] = np.flatnonzero(scene.unsound & ~chosen).tolist()
    moves[others] = [_shared_move(scene, moves, signal) for signal in others]
    scene.evidence.own_past.baselines.level += moves
    scene.neighbours.baselines.level += moves * (not related)
    return settled


def _shared_move(scene: Scene, moves: Floats, signal: int) -> float:
    """How far most of the signals of its name have moved, among those that still report."""
    names, present = scene.signals.kind_of_channel, scene.time - scene.profile.time < SETTLING
    present[signal] = True
    return float(np.median(moves[present & (names == names[signal])]))
