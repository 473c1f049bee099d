"""Which suspects have one cause. A cause with suspects on several nodes is an event."""

from collections.abc import Sequence

from ..core.manifest import View
from .blame import Suspect
from .layout import Layout

GATHER = 10  # ticks within which sudden departures may have one cause
MOST = 2 / 3  # of an event's suspects must be back for it to be over


def by_cause(suspects: Sequence[Suspect]) -> list[list[Suspect]]:
    causes: dict[int, list[Suspect]] = {}
    for suspect in suspects:
        causes.setdefault(suspect.cause, []).append(suspect)
    return list(causes.values())


def is_event(cause: Sequence[Suspect], layout: Layout) -> bool:
    return len({layout.owner[one.signal] for one in cause if one.role != "bystander"}) > 1


def find_cause(
    new: Suspect, view: View, touched: bool, suspects: Sequence[Suspect], layout: Layout
) -> int | None:
    """The cause that a suspect shares with earlier ones, if any.

    A slow change is noticed on some nodes long after others, so the view that noticed this one
    says how far back to look. Two nodes that each stand out alone, in different ways, are two
    faults. What an event's spill has `touched` cannot be told from the event.
    """
    name, alone = layout.signal_names[new.signal], new.role == "alone"
    for cause in by_cause(suspects):
        event = is_event(cause, layout)
        for other in cause:
            alike = layout.signal_names[other.signal] == name and other.rose == new.rose
            together = other.age <= max(
                GATHER, view.baseline if alike and not alone else view.recent
            )
            if event and (alike or touched or not alone):
                return other.cause
            if together and (alike or not alone or other.role != "alone"):
                return other.cause
    return None


def recovered(cause: Sequence[Suspect], layout: Layout) -> list[Suspect]:
    """An event ends all at once. One by one, those still on their way back would make the
    others look wrong."""
    back = [suspect for suspect in cause if suspect.cleared]
    if not is_event(cause, layout):
        return back
    return list(cause) if len(back) >= MOST * len(cause) else []
