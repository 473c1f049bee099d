"""The faults that have not ended, and the incidents that tell of them.

An incident is only a view of its faults. It opens with the first and closes when the last has left.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from statistics import mode
from typing import Any

from msgspec.structs import replace

from ...core.messages import Ending, Evidence, Incident
from ...core.times import EARLIEST, to_datetime
from .state import TOLD, Fault, Observation, State, after

MAX_EVIDENCE = 64  # channels listed in one incident


@dataclass
class Case:
    """An open incident, with what is needed to carry it on."""

    incident: Incident
    grown: int  # when a fault last joined it
    last_left: int = EARLIEST  # when the trouble of the last fault to leave it ended
    endings: list[Ending] = field(default_factory=list[Ending])  # of the faults that have left
    thinned: int | None = None  # since when it has been an event that most nodes have left


@dataclass
class Book:
    faults: list[Fault] = field(default_factory=list[Fault])  # the oldest first
    cases: dict[str, Case] = field(default_factory=dict[str, Case])


class Ledger:
    def __init__(self, book: Book) -> None:
        self.faults, self.cases = book.faults, book.cases
        self._changed: dict[str, Incident] = {}

    def observe(self, fault: Fault, observation: Observation, time: int, joins: str = "") -> None:
        """If this has the fault told, it `joins` that incident, or else opens its own."""
        before, fault.state = fault.state, after(fault.state, observation)
        if observation is Observation.CALM:
            fault.calm_since = time if fault.calm_since is None else fault.calm_since
        elif observation in (Observation.SYMPTOM, Observation.EXCUSED):
            fault.calm_since = None
        if before is fault.state:
            return
        if before is State.SOUND:
            self.faults.append(fault)
        elif fault.state is State.SOUND:
            self.faults[:] = (other for other in self.faults if other is not fault)
        if fault.state in TOLD and before not in TOLD:
            fault.opened = time
            self._join(fault, self.cases.get(joins) or self._open(fault))
        elif before in TOLD and fault.state not in TOLD:
            recovered = observation is Observation.LONG_CALM and fault.calm_since is not None
            self._leave(fault, fault.calm_since if recovered and fault.calm_since else time)

    def end(self, fault: Fault, ending: Ending, time: int) -> None:
        fault.ending = ending
        self.observe(fault, Observation.ACCEPT if ending == "accepted" else Observation.DROP, time)

    def single_out(self, fault: Fault, time: int) -> None:
        """Take a fault out of its event, and give it an incident of its own."""
        self._leave(fault, time)
        fault.opened = time
        self._join(fault, self._open(fault))

    def adopt(self, incident: Incident, faults: list[Fault], time: int) -> None:
        """Carry on an open incident whose faults have been rebuilt from its own words. If it
        names nothing that is still followed, it is forgotten."""
        self.cases[incident.id] = Case(incident, EARLIEST)
        for fault in faults:
            fault.state, fault.incident = State.OPEN, incident.id
        self.faults += faults
        if not faults:
            self._close(incident, time, "forgotten")

    def members(self, incident_id: str) -> Iterator[Fault]:
        return (fault for fault in self.faults if fault.incident == incident_id)

    def amend(self, incident_id: str, **changes: Any) -> None:
        case = self.cases[incident_id]
        if (incident := replace(case.incident, **changes)) != case.incident:
            case.incident = self._changed[incident_id] = incident

    def restate(self, fault: Fault, new: Evidence) -> None:
        """More has become known of a fault that is told."""
        incident, old, fault.evidence = self.cases[fault.incident].incident, fault.evidence, new
        self.amend(
            incident.id,
            channels=tuple(dict.fromkeys([*incident.channels, *filter(None, [new.channel])])),
            evidence=tuple(new if one == old else one for one in incident.evidence),
        )

    def take_changes(self) -> dict[str, Incident]:
        changed, self._changed = self._changed, {}
        return changed

    def _open(self, fault: Fault) -> Case:
        node, opened = fault.evidence.node, to_datetime(fault.opened)
        # From the data alone, so that a backtest and a restarted gateway give the same id.
        text = f"{fault.opened} {node} {fault.evidence.channel} {fault.kind}"
        name = f"{opened:%Y%m%dT%H%M%S}-{sha256(text.encode()).hexdigest()[:6]}"
        incident = Incident(name, opened, None, (), (), "sensor", fault.kind, severity="minor")
        return self.cases.setdefault(name, Case(incident, fault.opened))

    def _join(self, fault: Fault, case: Case) -> None:
        incident, new = case.incident, fault.evidence
        fault.incident, case.grown = incident.id, fault.opened
        nodes = tuple(dict.fromkeys([*incident.nodes, new.node]))
        known = any((old.node, old.channel) == (new.node, new.channel) for old in incident.evidence)
        self.amend(
            incident.id,
            nodes=nodes,
            channels=tuple(dict.fromkeys([*incident.channels, *filter(None, [new.channel])])),
            scope="event" if len(nodes) > 1 else incident.scope,
            evidence=incident.evidence if known else (*incident.evidence, new)[:MAX_EVIDENCE],
            severity="major" if fault.major else incident.severity,
            left=tuple(node for node in incident.left if node != new.node),
        )

    def _leave(self, fault: Fault, time: int) -> None:
        case, fault.incident = self.cases[fault.incident], ""
        incident, own = case.incident, (fault.evidence.node, fault.evidence.channel)
        case.last_left = max(case.last_left, time)
        case.endings.append(fault.ending)
        staying = {one.evidence.node for one in self.members(incident.id)}
        until = max(to_datetime(time), incident.opened)
        evidence = tuple(
            replace(one, until=until) if (one.node, one.channel) == own else one
            for one in incident.evidence
        )
        left = tuple(node for node in incident.nodes if node not in staying)
        self.amend(incident.id, evidence=evidence, left=left)
        if not staying:
            self._close(incident, case.last_left, mode(case.endings))

    def _close(self, incident: Incident, time: int, ending: Ending) -> None:
        self.amend(incident.id, closed=max(to_datetime(time), incident.opened), ending=ending)
        del self.cases[incident.id]
