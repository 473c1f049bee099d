"""Incidents and cover in plain words."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np

from ...core.messages import Ending, Evidence, Incident
from ...core.times import SECOND, from_datetime, spoken
from ..store.cover import DatedCover
from ..store.feedback import Verdict

NAMED = 3  # nodes or channels; more than that are counted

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
_CHECKED = ("stuck", "missing", "out_of_range")  # these are no change in what is measured
_ENDINGS: dict[Ending | None, str] = {
    "recovered": "Recovered after {}",
    "lapsed": "Lapsed after {}, as too slight to tell from a healthy sensor",
    "settled": "Settled at a new shared level after {}",
    "replaced": "Replaced after {} by an incident for its dead channel",
    "accepted": "Accepted as normal after {}",
    "forgotten": "Forgotten after {}, as what it named is no longer watched",
    None: "Closed after {}",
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
    read = _reading(first)
    if incident.scope == "event":
        example = f": {subject} {read}" if read else ""
        happened = _SYMPTOMS[kind] if kind in _CHECKED else "changed together"
        return f"{who(incident)} {happened} {when}{example}."
    details = (f": it {read}" if read else "") + _COMPANY.get(first.neighbours or "", "")
    article = "The " if first.channel else ""
    return f"{article}{subject} {_SYMPTOMS.get(kind) or _seen(first)} {when}{details}."


def _reading(seen: Evidence) -> str:
    if seen.actual is None:
        return ""
    actual = _quantity(seen.actual, seen.unit)
    expected = actual if seen.expected is None else _quantity(seen.expected, seen.unit)
    return f"read {actual}" + (f" where {expected} was expected" if expected != actual else "")


def _seen(seen: Evidence) -> str:
    """For a fault that has no name."""
    if seen.channel is None:
        return "gave readings that were unusual when taken together"
    if seen.actual is None or seen.expected is None or number(seen.actual) == number(seen.expected):
        return "departed from its usual pattern"
    return f"was unusually {'high' if seen.actual > seen.expected else 'low'}"


def outcome(incident: Incident, accepted: bool = False) -> str:
    """Why it closed, and when. A late one, or one of an earlier release, may not say why."""
    ending = incident.ending or ("accepted" if accepted else None)
    return _ENDINGS[ending].format(lasted(incident)) if incident.closed else ""


def cover_lines(cover: Iterable[DatedCover]) -> list[str]:
    """One for each reason why some of a node's channels are not watched fully."""
    groups: dict[tuple[str, str], list[DatedCover]] = {}
    for one in sorted(cover, key=lambda one: one.extent != "none"):
        groups.setdefault((one.extent, one.reason), []).append(one)
    return [
        f"{_listed([one.channel or 'every channel' for one in group], 'channels')}: "
        f"{'not' if extent == 'none' else 'partly'} watched ({reason}) "
        f"since {moment(min(one.since for one in group).replace(second=0))}"
        for (extent, reason), group in groups.items()
    ]


def headline(incident: Incident, kind: str | None = None) -> str:
    kind = kind or incident.kind
    if incident.scope == "event":
        return f"{len(incident.nodes)} nodes: {kind if kind == 'offline' else 'event'}"
    return f"{' '.join([incident.nodes[0], *incident.channels[:1]])}: {kind.replace('_', ' ')}"


def who(incident: Incident) -> str:
    return _listed(incident.nodes, "nodes")


def _listed(names: Sequence[str], plural: str) -> str:
    *others, last = names
    if len(names) > NAMED:
        others, last = names[: NAMED - 1], f"{len(names) - NAMED + 1:,} other {plural}"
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
