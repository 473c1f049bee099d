"""Which faults are told together. It changes how people are told, and never what is watched.

Faults share an incident when they begin in the same tick on one node. They are an *event* when they
begin together on signals that should move alike, and do move alike. Steps on two nodes in different
ticks are separate faults, since a physical event spreads gradually. A related signal that departs
gradually while an event is spreading joins it, whichever way it departs.
"""

from collections.abc import Iterable

from ...core.times import from_datetime
from ..evidence.health import MISSING
from ..evidence.presence import OFFLINE
from .diagnosis import SUDDEN
from .ledger import Case, Ledger
from .scene import Scene
from .state import Departure, Fault

GATHER = 10  # readings within which two beginnings count as one
SPREADING = 4  # spans of a view, for which the slow start of an event is still being noticed
COMPANY = 1 / 3  # of a step, that another signal must take with it for the two to move together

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
    leapt = departure.sudden or abs(scene.tick.steps[signal]) > SUDDEN * abs(departure.size)
    for column, other, its in others:
        same_node, both = other.evidence.node == fault.evidence.node, [signal, column]
        if other.incident and same_node and scene.signals.of_machine[both].all():
            return other.incident
        if not other.incident or column == signal:
            continue
        if same_node and scene.signals.coded[both].all():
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
        # An event also draws away the expected values of the related signals that it has spared.
        drawn_in = not leapt and is_event(ledger.cases[other.incident])
        if together and drawn_in and scene.likeness(signal, column):
            return other.incident
        alike = scene.likeness(signal, column) * departure.size * its.size > 0
        gradual = not leapt and not its.sudden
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


def same_node_and_tick(ledger: Ledger, new: Fault, time: int) -> str:
    for other in ledger.faults:
        same = other.opened == time and other.evidence.node == new.evidence.node
        case = ledger.cases.get(other.incident)
        # A channel that gives no value needs other help than one that gives a wrong value.
        alike = (other.kind == MISSING) == (new.kind == MISSING)
        if same and alike and case and not is_event(case) and other.kind != OFFLINE:
            return other.incident
    return ""
