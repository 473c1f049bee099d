"""What people said of a site's incidents, applied to the recording that holds them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.messages import Evidence, Incident
from ...core.times import LATEST, from_datetime
from ...gateway.evidence.health import MISSING
from ...gateway.evidence.presence import OFFLINE
from ..data.recording import Recording, Track


@dataclass(frozen=True)
class NamedFault:
    """A fault whose kind a person gave."""

    kind: str
    node: str
    channel: str
    opened: int
    track: Track  # with the fault in it


def named_faults(recording: Recording) -> Iterator[NamedFault]:
    for verdict in recording.verdicts:
        incident = verdict.incident
        for evidence in incident.evidence[:1]:
            track = recording.tracks.get(evidence.node)
            if verdict.kind and not verdict.false and track and evidence.channel in track.channels:
                opened = from_datetime(incident.opened)
                yield NamedFault(verdict.kind, evidence.node, evidence.channel or "", opened, track)


def as_it_should_be(recording: Recording) -> Recording:
    """Without what was under an incident that nobody has accepted or marked false, and as if each
    accepted offset had always been there."""
    tracks, values = dict(recording.tracks), dict[str, Floats]()
    for verdict in (one for one in recording.verdicts if not one.false):
        incident = verdict.incident
        offset = (verdict.kind or incident.kind) == "offset"
        for evidence in _troubles(incident):
            if (track := tracks.get(evidence.node)) is None:
                continue
            if evidence.node not in values:
                values[evidence.node] = track.values.copy()
            own = values[evidence.node]
            named = [evidence.channel] if evidence.channel else incident.channels or track.channels
            columns = np.isin(track.channels, named)
            if not verdict.accepted:
                start, end = from_datetime(evidence.since), evidence.until or incident.closed
                rows = (track.times >= start) & (
                    track.times <= (from_datetime(end) if end else LATEST)
                )
                own[np.ix_(rows, columns)] = np.nan
            elif offset and evidence.actual is not None and evidence.expected is not None:
                before = track.times < from_datetime(evidence.since)
                own[np.ix_(before, columns)] += evidence.actual - evidence.expected
    tracks |= {node: replace(tracks[node], values=own) for node, own in values.items()}
    return replace(recording, tracks=tracks)


def _troubles(incident: Incident) -> list[Evidence]:
    """Those whose readings were wrong. A large event lists only its first channels."""
    if incident.kind in (OFFLINE, MISSING):
        return [one for one in incident.evidence if one.expected is not None]
    listed = {one.node for one in incident.evidence}
    rest = (Evidence(node, None, incident.opened) for node in incident.nodes if node not in listed)
    return [*incident.evidence, *rest]


def false_alarms(recording: Recording) -> list[Incident]:
    return [verdict.incident for verdict in recording.verdicts if verdict.false]


def during(incident: Incident, times: Ints) -> Bools:
    start = min([incident.opened, *(evidence.since for evidence in incident.evidence)])
    stop = from_datetime(incident.closed) if incident.closed else LATEST
    return (times >= from_datetime(start)) & (times <= stop)
