"""The faults that plain limits raise. Each limit has its own, whatever else is wrong."""

from collections.abc import Callable, Iterator

from ...core.limits import LIMIT, Breach
from ...core.manifest import Channel
from ...core.messages import Incident
from ...core.times import from_datetime
from ..evidence.finding import Finding
from ..evidence.plain_limits import Breaches
from .ledger import Ledger
from .state import Fault, Observation


def take_breach(ledger: Ledger, finding: Finding) -> None:
    new = finding.evidence
    for fault in ledger.faults:
        old = fault.evidence
        if (old.node, old.channel, old.limit) == (new.node, new.channel, new.limit):
            seen = Observation.CALM if finding.over else Observation.SYMPTOM
            ledger.observe(fault, seen, finding.time)
            return
    if not finding.over:
        ledger.observe(Fault(new, LIMIT, finding.time), Observation.SYMPTOM, finding.time)


def end_lifted(
    ledger: Ledger, node: str, channel: Callable[[str, str], Channel], time: int
) -> None:
    """A limit that is no longer set cannot recover."""
    for fault in list(ledger.faults):
        one = fault.evidence
        if (
            one.limit
            and one.node == node
            and one.limit not in channel(node, one.channel or "").limits
        ):
            ledger.end(fault, "forgotten", time)


def adopt_breaches(incident: Incident, breaches: Breaches) -> Iterator[Fault]:
    """Rebuild an open incident's breaches and their faults from its own words."""
    for one in incident.evidence:
        if one.limit and one.channel and not one.until:
            own = breaches.setdefault(one.node, {}).setdefault(one.channel, [])
            own.append(Breach(one.limit, from_datetime(one.since), raised=True))
            yield Fault(one, LIMIT, from_datetime(incident.opened))
