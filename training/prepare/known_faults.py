"""A file of the faults that a history is known to hold. They count as people's verdicts do."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import msgspec

from ...core.errors import InputError, suggestion
from ...core.messages import Evidence, Incident
from ...core.times import from_datetime, to_datetime
from ...gateway.store.feedback import KINDS, Verdict
from ..data.recording import Recording


class Known(msgspec.Struct):
    node: str
    channel: str
    kind: str
    start: datetime
    stop: datetime


def with_known_faults(recording: Recording, path: Path) -> Recording:
    """The file has one JSON object a line. A time with no zone is in UTC."""
    verdicts = list(recording.verdicts)
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        try:
            verdicts += (
                [_verdict(msgspec.json.decode(line, type=Known), recording)] if line.strip() else []
            )
        except (msgspec.DecodeError, InputError) as error:
            raise InputError(f"{path}, line {number}: {error}") from error
    return replace(recording, verdicts=tuple(verdicts))


def _verdict(fault: Known, recording: Recording) -> Verdict:
    track = recording.tracks.get(fault.node)
    for what, name, known in (
        ("node", fault.node, tuple(recording.tracks)),
        ("channel", fault.channel, track.channels if track else ()),
        ("kind", fault.kind, KINDS),
    ):
        if name not in known:
            raise InputError(f"there is no {what} {name!r}. {suggestion(name, known)}")
    start, stop = (to_datetime(from_datetime(one)) for one in (fault.start, fault.stop))
    if stop < start:
        raise InputError("the fault stops before it starts")
    place, evidence = ((fault.node,), (fault.channel,)), Evidence(fault.node, fault.channel, start)
    incident = Incident("", start, stop, *place, "sensor", fault.kind, evidence=(evidence,))
    return Verdict(incident, kind=fault.kind)
