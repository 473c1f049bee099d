"""Turns symptoms into incidents: one for each fault, from its first symptom to its recovery."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256

from msgspec.structs import replace

from ..core.messages import Evidence, Incident
from ..core.times import from_datetime, to_datetime
from .checks import OFFLINE
from .detection.causes import GATHER
from .symptoms import UNKNOWN, Diagnosis, Onset, Recovery, Role, Symptom

HOLD = 30  # ticks without a symptom before an incident closes, so that a fault may flicker
MAX_EVIDENCE = 64  # channels listed in one incident


@dataclass
class Case:
    """An open incident, with what is needed to carry it on."""

    incident: Incident
    lead: str  # the symptom whose diagnosis names it
    role: Role  # that symptom's
    grown: int  # when a node last joined it
    checked: bool  # a health check gave its kind, which no model overrules
    symptoms: dict[str, str] = field(default_factory=dict[str, str])  # those open, to their nodes
    causes: set[str] = field(default_factory=set[str])
    quiet_since: int = 0


class Ledger:
    def __init__(self, cases: list[Case], tick: int) -> None:
        self._cases, self._tick = cases, tick
        self._changed: dict[str, Incident] = {}

    def run(self, symptoms: Iterable[Symptom], now: int) -> dict[str, Incident]:
        """Take the symptoms up to the time `now`, and return the incidents that changed."""
        for symptom in sorted(symptoms, key=lambda symptom: symptom.time):
            self._close_quiet(symptom.time - 1)
            match symptom:
                case Onset():
                    self._onset(symptom)
                case Diagnosis():
                    self._diagnosis(symptom)
                case Recovery():
                    self._recovery(symptom)
        self._close_quiet(now)
        changed, self._changed = self._changed, {}
        return changed

    def accept(self, incident_id: str, now: int) -> dict[str, Incident]:
        """Close an incident because a person says that things are as they should be."""
        for case in [case for case in self._cases if case.incident.id == incident_id]:
            self._cases.remove(case)
            closed = max(to_datetime(now), case.incident.opened)
            self._update(case, replace(case.incident, closed=closed))
        return self.run([], now)

    def adopt(self, incident: Incident, until: int) -> None:
        """Keep an incident whose symptoms are unknown open until then, for them to show again."""
        opened, checked = from_datetime(incident.opened), incident.confidence is None
        case = Case(incident, "", "alone", opened, checked, quiet_since=max(opened, until))
        self._cases.append(case)

    def _onset(self, onset: Onset) -> None:
        node = onset.evidence.node
        case = self._case_for(onset) or self._open(onset)
        incident = case.incident
        case.causes |= {onset.cause} - {""}
        if onset.role == "bystander" and (node not in incident.nodes or incident.scope == "event"):
            return  # it only looks wrong beside the nodes that moved
        if node not in incident.nodes and case.role == "bystander":
            incident = replace(incident, nodes=(node,), channels=(), evidence=())
            case.lead, case.role, case.symptoms = onset.key, onset.role, {}
        elif node not in incident.nodes:
            incident = replace(incident, nodes=(*incident.nodes, node), scope="event")
            case.grown = onset.time
        elif onset.key == case.lead and onset.time > case.grown and incident.kind != UNKNOWN:
            case.lead = ""  # a fault that flickers keeps the name of its first appearance
        if onset.kind != UNKNOWN and not case.checked:
            incident = replace(incident, kind=onset.kind, confidence=None, attention=None)
            case.checked, case.role = True, "alone"
        case.symptoms[onset.key] = node
        self._update(case, _with_evidence(incident, onset.evidence))

    def _case_for(self, onset: Onset) -> Case | None:
        offline, node = onset.kind == OFFLINE, onset.evidence.node
        cases = [case for case in self._cases if (case.incident.kind == OFFLINE) == offline]
        for case in cases:
            together = offline and onset.time - case.grown <= GATHER * self._tick
            if together or onset.cause in case.causes:
                return case
        for case in cases:
            incident = case.incident
            if offline or incident.scope == "sensor":
                if node in incident.nodes:
                    return case
            elif onset.kind == UNKNOWN:
                # An event takes in its own flickers, but not its nodes' other faults.
                member = node in incident.nodes and onset.evidence.channel in incident.channels
                if onset.role != "alone" or (member and not case.symptoms):
                    return case
        return None

    def _open(self, onset: Onset) -> Case:
        node, opened = onset.evidence.node, to_datetime(onset.time)
        # From the data alone, so that a backtest and a restarted gateway give the same id.
        digest = sha256(f"{onset.time} {node} {onset.kind}".encode()).hexdigest()
        name = f"{opened:%Y%m%dT%H%M%S}-{digest[:6]}"
        incident = Incident(name, opened, None, (node,), (), "sensor", onset.kind)
        self._cases.append(Case(incident, onset.key, onset.role, onset.time, onset.kind != UNKNOWN))
        return self._cases[-1]

    def _diagnosis(self, diagnosis: Diagnosis) -> None:
        for case in self._cases:
            incident = case.incident
            if diagnosis.evidence and diagnosis.key in case.symptoms and not incident.channels:
                incident = _with_evidence(incident, diagnosis.evidence)
            if diagnosis.key == case.lead and not case.checked:
                incident = replace(incident, kind=diagnosis.kind, confidence=diagnosis.confidence)
                incident = replace(incident, attention=diagnosis.attention)
            self._update(case, incident)

    def _recovery(self, recovery: Recovery) -> None:
        for case in self._cases:
            if case.symptoms.pop(recovery.key, None):
                case.quiet_since = max(recovery.time, case.grown)

    def _close_quiet(self, now: int) -> None:
        for case in list(self._cases):
            if not case.symptoms and now - case.quiet_since >= HOLD * self._tick:
                self._cases.remove(case)
                self._update(case, replace(case.incident, closed=to_datetime(case.quiet_since)))

    def _update(self, case: Case, incident: Incident) -> None:
        if incident != case.incident:
            case.incident = self._changed[incident.id] = incident


def _with_evidence(incident: Incident, new: Evidence) -> Incident:
    known = any((old.node, old.channel) == (new.node, new.channel) for old in incident.evidence)
    if known or len(incident.evidence) >= MAX_EVIDENCE:
        return incident
    evidence = (*incident.evidence, new)
    channels = dict.fromkeys(item.channel for item in evidence if item.channel is not None)
    return replace(incident, evidence=evidence, channels=tuple(channels))
