"""Incidents in plain words."""

from datetime import datetime

import numpy as np

from ...core.messages import Evidence, Incident
from ...core.times import SECOND, from_datetime, spoken
from ..store.feedback import Verdict

NAMED = 3  # nodes; more than that are counted

_SYMPTOMS = {
    "spike": "spiked",
    "stuck": "got stuck",
    "drift": "drifted",
    "offset": "shifted",
    "noise": "turned noisy",
    "lazy": "stopped following its surroundings",
    "missing": "stopped giving readings",
    "out_of_range": "left its valid range",
}
_COMPANY = {
    "steady": ", while its neighbours stayed steady",
    "moved too": ", and its neighbours moved too",
}


def sentence(incident: Incident, kind: str | None = None) -> str:
    """What happened. `kind` is a person's correction of the incident's own."""
    kind = kind or incident.kind
    first = next(iter(incident.evidence), Evidence(incident.nodes[0], None, incident.opened))
    when = f"on {moment(first.since)}"
    if kind == "offline":
        return f"{who(incident)} stopped reporting {when}."
    subject = f"{first.channel} on {first.node}" if first.channel else first.node
    read = f"read {_quantity(first.actual, first.unit)}" if first.actual is not None else ""
    if read and first.expected is not None:
        read += f" where {_quantity(first.expected, first.unit)} was expected"
    if incident.scope == "event":
        example = f": {subject} {read}" if read else ""
        return f"{who(incident)} changed together {when}, as in a real event{example}."
    details = (f": it {read}" if read else "") + _COMPANY.get(first.neighbours or "", "")
    article = "The " if first.channel else ""
    return f"{article}{subject} {_SYMPTOMS.get(kind, 'behaved unusually')} {when}{details}."


def headline(incident: Incident, kind: str | None = None) -> str:
    kind = kind or incident.kind
    if incident.scope == "event":
        return f"{len(incident.nodes)} nodes: {kind if kind == 'offline' else 'event'}"
    return f"{' '.join([incident.nodes[0], *incident.channels[:1]])}: {kind.replace('_', ' ')}"


def who(incident: Incident) -> str:
    *others, last = nodes = incident.nodes
    if len(nodes) > NAMED:
        others, last = nodes[: NAMED - 1], f"{len(nodes) - NAMED + 1:,} other nodes"
    return f"{', '.join(others)} and {last}" if others else last


def lasted(incident: Incident) -> str:
    """Empty while it is open."""
    closed = incident.closed
    return spoken(from_datetime(closed) - from_datetime(incident.opened)) if closed else ""


def labels(one: Verdict) -> list[str]:
    marks = {
        "found late": one.incident.late,
        "acknowledged": one.acknowledged,
        "marked false": one.false,
        "accepted": one.accepted,
        "kind corrected": one.kind,
    }
    return [label for label, holds in marks.items() if holds]


def ago(time: datetime | None, now: datetime) -> str:
    if time is None:
        return "never"
    return f"{spoken(max(1, int((now - time).total_seconds())) * SECOND)} ago"


def moment(time: datetime) -> str:
    seconds = f":{time:%S}" if time.second else ""
    return f"{time.day} {time:%b} {time.year} at {time:%H:%M}{seconds} UTC"


def number(value: float) -> str:
    """Four digits, and two decimals at least: 21.7, 0.002134, 1009.28."""
    large = abs(value) >= 10
    return np.format_float_positional(value, 2 if large else 4, fractional=large, trim="-")


def printable(text: str) -> str:
    """A name can hold line breaks and escape codes, which a terminal or a header would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _quantity(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".rstrip()
