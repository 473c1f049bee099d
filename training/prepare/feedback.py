"""What people said of a site's incidents, applied to the recording that holds them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Bools, Ints
from ...core.messages import Incident
from ...core.times import LATEST, from_datetime
from ...gateway.store.feedback import Verdict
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
    """Without its confirmed faults, and as if each accepted offset had always been there."""
    tracks = dict(recording.tracks)
    for verdict in filter(_was_real, recording.verdicts):
        incident = verdict.incident
        offset = verdict.accepted and (verdict.kind or incident.kind) == "offset"
        for evidence in (one for one in incident.evidence if one.node in tracks):
            track = tracks[evidence.node]
            values = track.values.copy()
            columns = np.array([evidence.channel in (name, None) for name in track.channels])
            if not verdict.accepted:
                values[np.ix_(during(incident, track.times), columns)] = np.nan
            elif offset and evidence.actual is not None and evidence.expected is not None:
                before = track.times < from_datetime(evidence.since)
                values[np.ix_(before, columns)] += evidence.actual - evidence.expected
            tracks[evidence.node] = replace(track, values=values)
    return replace(recording, tracks=tracks)


def _was_real(verdict: Verdict) -> bool:
    return not verdict.false and (verdict.acknowledged or verdict.accepted or bool(verdict.kind))


def false_alarms(recording: Recording) -> list[Incident]:
    return [verdict.incident for verdict in recording.verdicts if verdict.false]


def during(incident: Incident, times: Ints) -> Bools:
    start = min([incident.opened, *(evidence.since for evidence in incident.evidence)])
    stop = from_datetime(incident.closed) if incident.closed else LATEST
    return (times >= from_datetime(start)) & (times <= stop)
