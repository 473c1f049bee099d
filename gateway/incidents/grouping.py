"""Which faults are told together. It changes how people are told, and never what is watched.

Faults share an incident when they begin in the same tick on one node. They are an *event* when they
begin together on signals that should move alike, and do move alike. Steps on two nodes in different
ticks are separate faults, since a physical event spreads gradually.
"""

from collections.abc import Iterable

import numpy as np

from ...core.arrays import Floats
from ...core.times import from_datetime
from ..evidence.presence import OFFLINE
from .ledger import Case, Ledger
from .scene import Scene
from .state import HOLD, SETTLING, Departure, Fault, State

GATHER = 10  # readings within which two beginnings count as one
SPREADING = 4  # spans of a view, for which the slow start of an event is still being noticed
COMPANY = 1 / 3  # of a step, that another signal must take with it for the two to move together
AGREEMENT = 1 / 3  # of the shared move, by which a signal's own may differ from it

Member = tuple[int, Fault, Departure]  # with its signal's column


def told_with_check(ledger: Ledger, new: Fault, tick: int) -> str:
    """Nodes that fall silent together have lost one link or one supply."""
    if new.kind != OFFLINE:
        return same_node_and_tick(ledger, new, new.opened)
    for case in ledger.cases.values():
        if case.incident.kind == OFFLINE and abs(new.opened - case.grown) <= GATHER * tick:
            return case.incident.id
    return ""


def told_with(ledger: Ledger, scene: Scene, new: Member, others: Iterable[Member]) -> str:
    """The open incident that a new departure belongs to, or else the empty string."""
    signal, fault, departure = new
    pace, since = float(scene.profile.pace[signal]), from_datetime(fault.evidence.since)
    span = float(scene.level(departure.compared).recent_spans[departure.view, signal])
    for column, other, its in others:
        if not other.incident or column == signal:
            continue
        if scene.signals.coded[signal] and other.evidence.node == fault.evidence.node:
            if not departure.sudden or its.readings <= 1:  # one channel moves all of a code
                return other.incident
            continue
        grown = ledger.cases[other.incident].grown
        together = (
            fault.opened - grown <= max(GATHER * pace, SPREADING * span)
            and since <= grown + GATHER * pace
        )
        if together and fault.kind == other.kind == "stuck" and scene.likeness(signal, column):
            return other.incident
        alike = scene.likeness(signal, column) * departure.size * its.size > 0
        gradual = not departure.sudden and not its.sudden
        if (
            together
            and alike
            and (
                gradual or (steps_with(scene, signal, column) and steps_with(scene, column, signal))
            )
        ):
            return other.incident
    return same_node_and_tick(ledger, fault, scene.time)


def steps_with(scene: Scene, signal: int, other: int) -> bool:
    """Whether the other signal's last step keeps this one's company."""
    steps, yardstick = scene.tick.steps, scene.evidence.step.yardstick
    own, its = (float(steps[one] / yardstick[one]) for one in (signal, other))
    return scene.likeness(signal, other) * own * its >= COMPANY * own**2


def is_event(case: Case) -> bool:
    return case.incident.scope == "event"


def stragglers(case: Case, members: list[Member], time: int, tick: int) -> list[Member]:
    """Those that are still off, well after nearly all other nodes have left their event."""
    incident = case.incident
    if len(incident.nodes) - len(incident.left) > max(1, len(incident.nodes) // 4):
        case.thinned = None
        return []
    case.thinned = time if case.thinned is None else case.thinned
    patience = max(HOLD * tick, (case.thinned - from_datetime(incident.opened)) // 4)
    overdue = time - case.thinned >= patience
    return [one for one in members if overdue and one[1].state is State.OPEN]


def shared_move(scene: Scene, moves: Floats, signal: int) -> float:
    """How far most of the signals of its name have moved, among those that still report."""
    names, present = scene.signals.kind_of_channel, scene.time - scene.profile.time < SETTLING
    present[signal] = True
    return float(np.median(moves[present & (names == names[signal])]))


def same_node_and_tick(ledger: Ledger, new: Fault, time: int) -> str:
    for other in ledger.faults:
        same = other.opened == time and other.evidence.node == new.evidence.node
        case = ledger.cases.get(other.incident)
        if same and case and not is_event(case) and other.kind != OFFLINE:
            return other.incident
    return ""
