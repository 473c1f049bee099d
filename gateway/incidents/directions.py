"""Has the evidence on an angle quote the directions that a person would read off the dial."""

from msgspec.structs import replace

from ...core.arrays import Floats
from ..ingest.signals import Signals
from .diagnosis import rounded
from .ledger import Ledger
from .tracking import Member


def restate_angles(
    members: list[Member], ledger: Ledger, signals: Signals, time: int, read: Floats, judged: Floats
) -> None:
    """For the faults that began in this tick, whose values are given as read and as judged."""
    for signal, fault, departure in members:
        old, turn = fault.evidence, float(signals.turns[signal])
        if turn and fault.opened == time and not departure.readings and old.expected is not None:
            move = float(read[signal] - judged[signal])
            actual, expected = rounded(float(read[signal]), (old.expected + move) % turn)
            fault.evidence = new = replace(old, actual=actual, expected=expected)
            if case := ledger.cases.get(fault.incident):
                evidence = tuple(new if one == old else one for one in case.incident.evidence)
                ledger.amend(fault.incident, evidence=evidence)
