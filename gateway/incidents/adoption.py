"""Rebuilds the faults of an open incident from its own words, where the site's memory is lost:
after a damaged checkpoint, or an upgrade from a release with another detector."""

from collections.abc import Iterator

from ...core.messages import Evidence, Incident
from ...core.times import from_datetime
from ..evidence.baselines import VIEWS
from ..evidence.flat_run import UNLIKELY, FlatRun
from ..evidence.health import MISSING, OUT_OF_RANGE, STUCK
from ..evidence.kinds import ROWS
from ..evidence.presence import OFFLINE
from .recovery import YOUNG
from .scene import Scene
from .state import Departure, Fault


def faults_of(incident: Incident, scene: Scene) -> Iterator[Fault]:
    """An incident of an earlier release may hold several troubles of one node under one kind. What
    has an expected value was a departure, and the rest were of the incident's kind."""
    opened, named = from_datetime(incident.opened), {one.node for one in incident.evidence}
    unlisted = (Evidence(n, None, incident.opened) for n in incident.nodes if n not in named)
    for evidence in (*incident.evidence, *unlisted):
        if evidence.until or evidence.node in incident.left:
            continue
        checked = incident.kind in (OFFLINE, MISSING, OUT_OF_RANGE) and evidence.expected is None
        departure = None if checked else _departure(evidence, incident.kind, scene)
        if departure or checked or (incident.kind == STUCK and evidence.channel):
            yield Fault(evidence, incident.kind, opened, departure, incident.severity == "major")


def _departure(evidence: Evidence, kind: str, scene: Scene) -> Departure | None:
    signals, size = scene.signals, 0.0
    signal = signals.column.get((evidence.node, evidence.channel or ""))
    if signal is None:
        if kind == STUCK or evidence.node not in signals.specs:
            return None
        signal = signals.of_node[evidence.node][0]  # its code, or its whole node, was unusual
    elif evidence.actual is not None and evidence.expected is not None:
        size = evidence.actual - evidence.expected
    compared = bool(scene.neighbours.related[signal])
    departure = Departure(signals.keys[signal][1], compared, VIEWS - 1, size, abs(size))
    departure.age = YOUNG * float(scene.profile.pace[signal])
    if kind == STUCK:
        departure.symptoms[ROWS[FlatRun].start] = UNLIKELY
        scene.memory.runs.surprise[signal] = UNLIKELY
    return departure
