"""The faults that a check raises: an offline node, or a channel that its node has flagged."""

from collections.abc import Iterator

from ...core.times import WEEK
from ..evidence.finding import Finding
from ..evidence.health import MISSING
from .grouping import told_with_check
from .ledger import Ledger
from .state import HOLD, Fault, Observation

DEAD = WEEK  # without a value while its node reports, after which a channel is not coming back


def checked_faults(ledger: Ledger) -> Iterator[Fault]:
    return (fault for fault in list(ledger.faults) if fault.departure is None)


def take_finding(ledger: Ledger, finding: Finding, tick: int) -> None:
    wanted = finding.kind, finding.evidence.node, finding.evidence.channel
    own = (
        f for f in checked_faults(ledger) if (f.kind, f.evidence.node, f.evidence.channel) == wanted
    )
    if fault := next(own, None):
        ledger.observe(
            fault, Observation.CALM if finding.over else Observation.SYMPTOM, finding.time
        )
    elif not finding.over:
        fault = Fault(finding.evidence, finding.kind, finding.time)
        ledger.observe(
            fault, Observation.SYMPTOM, finding.time, told_with_check(ledger, fault, tick)
        )


def replace_long_dead(ledger: Ledger, time: int) -> None:
    """A sensor that read wrongly and then died is one trouble, which its `missing` incident carries
    on. The earlier fault is kept, and is told again if the sensor comes back still wrong."""
    for dead in checked_faults(ledger):
        if dead.kind == MISSING and dead.calm_since is None and time - dead.opened > DEAD:
            own = dead.evidence.node, dead.evidence.channel
            for fault in ledger.faults:
                if (
                    fault.departure
                    and fault.incident
                    and (fault.evidence.node, fault.evidence.channel) == own
                ):
                    fault.ending = "replaced"
                    ledger.observe(fault, Observation.REPLACED, time)


def end_calm_checks(ledger: Ledger, time: int, tick: int) -> None:
    """The check has seen the recovery, so the wait is only for a fault that flickers."""
    for fault in checked_faults(ledger):
        # The clock may have been set back since.
        if fault.calm_since is not None and abs(time - fault.calm_since) >= HOLD * tick:
            ledger.observe(fault, Observation.LONG_CALM, time)
