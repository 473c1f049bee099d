"""The faults that a check raises: a node that is offline, or a channel that its node has flagged."""

from collections.abc import Iterator

from ..evidence.finding import Finding
from .grouping import told_with_check
from .ledger import Ledger
from .state import HOLD, Fault, Observation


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


def end_calm_checks(ledger: Ledger, time: int, tick: int) -> None:
    """The check has seen the recovery, so the wait is only for a fault that flickers."""
    for fault in checked_faults(ledger):
        # The clock may have been set back since.
        if fault.calm_since is not None and abs(time - fault.calm_since) >= HOLD * tick:
            ledger.observe(fault, Observation.LONG_CALM, time)
