"""Incidents and cover in plain words."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, tzinfo

import numpy as np
from msgspec import UNSET

from ...core.bands import parse_band
from ...core.limits import LIMIT, quote
from ...core.messages import Ending, Evidence, Incident
from ...core.times import SECOND, from_datetime, spoken
from ..store.cover import DatedCover
from ..store.feedback import Action, Verdict, named
from .spectrum import changes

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
    "limit": "passed a declared limit",
}
_CHECKED = ("stuck", "missing", "out_of_range", "limit")  # said of an event too, as a check saw it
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


def sentence(incident: Incident, kind: str | None = None, zone: tzinfo = UTC) -> str:
    """What happened. `kind` is a person's correction of the incident's own."""
    corrected, kind = bool(kind), kind or incident.kind
    first = next(iter(incident.evidence), Evidence(incident.nodes[0], None, incident.opened))
    when = f"on {moment(first.since, zone)}"
    if kind == "offline":
        return f"{who(incident)} stopped reporting {when}."
    band, moved = parse_band(first.channel or ""), changes(first)
    if band and moved and incident.scope == "sensor":
        return f"The spectrum of {band.axis} on {first.node} changed {when}: {moved}."
    subject = f"{first.channel} on {first.node}" if first.channel else first.node
    read, lead = _reading(first), ": "
    if read and (then := read_at(incident, first)) and then != first.since:
        same_day = then.astimezone(zone).date() == first.since.astimezone(zone).date()
        lead = f". At {clock(then, zone)}, " if same_day else f". On {moment(then, zone)}, "
        when = f"from {moment(first.since, zone)}"
    if incident.scope == "event":
        example = f"{lead}{subject} {read}" if read else ""
        happened = _SYMPTOMS.get(kind) if corrected or kind in _CHECKED else None
        return f"{who(incident)} {happened or 'changed together'} {when}{example}."
    details = (f"{lead}it {read}" if read else "") + _COMPANY.get(first.neighbours or "", "")
    article, happened = "The " if first.channel else "", _SYMPTOMS.get(kind) or _seen(first)
    if first.limit and kind == LIMIT:
        happened = f"broke its limit, {quote(first.limit, first.unit)},"
    return f"{article}{subject} {happened} {when}{details}."


def read_at(incident: Incident, seen: Evidence) -> datetime | None:
    """The time of its values. A health check reads them at the onset. A limit reads them as its
    incident opens, as did the first release's scores."""
    if seen.read or (seen.expected is None and not seen.limit):
        return seen.read or seen.since
    return incident.opened if seen == incident.evidence[0] else None


def _reading(seen: Evidence) -> str:
    if seen.actual is None:
        return ""
    actual = quantity(seen.actual, seen.unit)
    expected = actual if seen.expected is None else quantity(seen.expected, seen.unit)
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


def cover_lines(cover: Iterable[DatedCover], zone: tzinfo = UTC) -> list[str]:
    """One for each reason why some of a node's channels are not watched fully."""
    groups: dict[tuple[str, str], list[DatedCover]] = {}
    for one in sorted(cover, key=lambda one: one.extent != "none"):
        groups.setdefault((one.extent, one.reason), []).append(one)
    return [
        f"{listed([one.channel or 'every channel' for one in group], 'channels')}: "
        + watched(min(group, key=lambda one: one.since), zone)
        for group in groups.values()
    ]


def watched(cover: DatedCover, zone: tzinfo = UTC) -> str:
    since = moment(cover.since.replace(second=0), zone)
    return f"{'not' if cover.extent == 'none' else 'partly'} watched ({cover.reason}) since {since}"


def headline(incident: Incident, kind: str | None = None) -> str:
    place = " ".join([incident.nodes[0], *incident.channels[:1]])
    if incident.scope == "event":
        place = f"{len(incident.nodes)} nodes"
    return f"{place}: {named(incident, kind).replace('_', ' ')}"


def who(incident: Incident) -> str:
    return listed(incident.nodes, "nodes")


def listed(names: Sequence[str], plural: str) -> str:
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


def deeds(action: Action) -> str:
    """What a person did."""
    change, done = action.change, list[str]()
    if change.acknowledged is not UNSET:
        done.append("acknowledged it" if change.acknowledged else "took back the acknowledgement")
    if change.false is not UNSET:
        done.append("marked it false" if change.false else "marked it real")
    if change.accepted:
        done.append("accepted it as normal")
    if change.kind is not UNSET:
        done.append(f"called it {change.kind}" if change.kind else "took back the corrected kind")
    if change.note is not UNSET:
        done.append(f"noted: {change.note}" if change.note else "removed the note")
    return f"{action.who or 'Someone'} {', and '.join(done)}"


def ago(time: datetime | None, now: datetime) -> str:
    if time is None:
        return "never"
    return f"{spoken(max(1, int((now - time).total_seconds())) * SECOND)} ago"


def moment(time: datetime, zone: tzinfo = UTC) -> str:
    local = time.astimezone(zone)
    return f"{local.day} {local:%b} {local.year} at {clock(time, zone)}"


def clock(time: datetime, zone: tzinfo = UTC) -> str:
    local = time.astimezone(zone)
    seconds = f":{local:%S}" if local.second else ""
    return f"{local:%H:%M}{seconds} {zone_name(local)}"


def zone_name(local: datetime) -> str:
    """Such as CET, or UTC+04 for a zone that has no letters."""
    name = local.tzname() or ""
    return name if name.isalpha() else f"UTC{name}"


def number(value: float) -> str:
    """Four digits, and two decimals at least: 21.7, 0.002134, 1009.28."""
    large = abs(value) >= 10
    return np.format_float_positional(value, 2 if large else 4, fractional=large, trim="-")


def printable(text: str) -> str:
    """A name can hold line breaks and escape codes, which a terminal or a header would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def quantity(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".rstrip()
