"""Which suspects have one cause. A cause with suspects on several nodes is an event."""

from collections.abc import Sequence

from ...core.manifest import View, WatchSpec
from .blame import Suspect
from .layout import Layout

GATHER = 10  # ticks within which sudden departures may have one cause
EARLY = 0.9  # of an event's age, for a suspect to have been in it from the start
MOST = 2 / 3  # of those must be back for it to be over
SETTLING = 0.2  # of their time as suspects, for which they must have been back
LONGEST_SETTLING = 0.004  # of the horizon: about 80 minutes
LONG_BACK = 64  # calm ticks at least, after which one leaves an event by itself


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
    faults. So are two that leap, unless in the same tick: sensors leap, and the world takes time.
    What an event's spill has `touched` cannot be told from the event.
    """
    name, alone = layout.signal_names[new.signal], new.role == "alone"
    for cause in by_cause(suspects):
        event = is_event(cause, layout)
        for other in cause:
            alike = layout.signal_names[other.signal] == name and other.rose == new.rose
            if new.leapt:
                joins = alike and other.age <= (1 if event else 0)
            elif event:
                joins = alike or touched or not alone
            else:
                reach = max(GATHER, view.baseline if alike and not alone else view.recent)
                joins = other.age <= reach and (alike or not alone or other.role != "alone")
            if joins:
                return other.cause
    return None


def recovered(cause: Sequence[Suspect], layout: Layout, spec: WatchSpec) -> list[Suspect]:
    """An event ends all at once, but for suspects that have long been back. One by one, those
    still on their way would make the others look wrong."""
    back = [suspect for suspect in cause if suspect.cleared]
    if not is_event(cause, layout):
        return back
    # What came on slowly also fades slowly, and its last part is lost in a level's usual range.
    longest = LONGEST_SETTLING * spec.horizon
    settled = [one for one in back if one.lost or one.calm >= min(SETTLING * one.age, longest)]
    # Those that joined late had their baselines set in the thick of it, and have no say.
    movers = [one for one in cause if one.role != "bystander"]
    first = [one for one in movers if one.age >= EARLY * movers[0].age - GATHER]
    if sum(one in settled for one in first) >= MOST * len(first):
        return list(cause)
    return [one for one in settled if one.calm >= max(LONG_BACK, min(one.age / 2, 3 * longest))]
