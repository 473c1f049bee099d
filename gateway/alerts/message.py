"""What an alert says. However many incidents it tells of, it is one message."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from itertools import islice
from typing import Literal

from ..display.advice import what_to_check
from ..display.wording import cover_lines, headline, moment, outcome, printable, sentence
from ..store.cover import DatedCover
from ..store.feedback import Verdict

LISTED = 10  # incidents; the rest are counted

# Chat services call people on `@name` and `<!channel>`, even in plain text.
_DISARMED = str.maketrans({"@": "@\N{ZERO WIDTH SPACE}", "<": "<\N{ZERO WIDTH SPACE}"})

Tone = Literal["info", "success", "failure"]


@dataclass(frozen=True)
class Alert:
    title: str
    body: str
    tone: Tone


TEST = Alert("oddmote: a test", "Alerts from oddmote will reach you here.", "info")


def compose(
    site: str,
    news: Sequence[Verdict],
    room: float = math.inf,
    digest: bool = False,
    zone: tzinfo = UTC,
    renamed: Mapping[str, str] | None = None,
) -> Alert:
    """Lists as many incidents as fit in `room` bytes beside the title, and at least one.
    `renamed` has, by id, the kind as which an open incident was told before."""
    renamed = renamed or {}
    subject, advice = _counted(news, digest, len(renamed)), ""
    if len(news) == 1 and not digest:
        incident, kind = news[0].incident, news[0].kind
        subject = headline(incident, kind) + (" (corrected)" if renamed else "")
        if incident.closed:
            subject += " is over" if incident.ending == "recovered" else " is closed"
        else:
            advice = f" {what_to_check(incident, kind)}"
    title = _inert(f"[{site}] {subject}")
    listed = sorted(news, key=lambda one: one.incident.closed is not None)[:LISTED]

    def body(advice: str) -> str:
        lines = (_line(one, zone, renamed.get(one.incident.id), advice) for one in listed)
        return _fitted(title, lines, len(news), room)

    return Alert(
        title, body(advice if _fits(title, body(advice), room) else ""), _tone(news, digest)
    )


def summary(site: str, news: Sequence[Verdict], digest: bool = False, renamed: int = 0) -> Alert:
    """For a service that refuses the full message. It is short, and names no node or channel."""
    body = "The full alert was refused. The dashboard lists the incidents."
    return Alert(_inert(f"[{site}] {_counted(news, digest, renamed)}"), body, _tone(news, digest))


def cover_alert(
    site: str, nodes: Mapping[str, Sequence[DatedCover]], room: float, zone: tzinfo = UTC
) -> Alert:
    """That these nodes have lost cover or, if none has a loss, that they have it back."""
    lost = any(nodes.values())
    who = next(iter(nodes)) if len(nodes) == 1 else f"{len(nodes):,} nodes"
    title = _inert(f"[{site}] {who}: cover is {'lost' if lost else 'back'}")
    lines = (
        f"{node}: {'; '.join(cover_lines(own, zone)) or 'its loss of cover has ended'}."
        for node, own in nodes.items()
    )
    return Alert(title, _fitted(title, lines, len(nodes), room), "failure" if lost else "success")


def broker_alert(site: str, lost: datetime | None, zone: tzinfo = UTC) -> Alert:
    """That the gateway has lost its broker or, for None, has it again."""
    if lost is None:
        body = "The gateway has its broker again, and the nodes deliver what they have kept."
        return Alert(_inert(f"[{site}] the broker is back"), body, "success")
    body = (
        f"The gateway lost its broker on {moment(lost, zone)}, and hears no node until it is back."
    )
    return Alert(_inert(f"[{site}] the broker cannot be reached"), body, "failure")


def _tone(news: Sequence[Verdict], digest: bool) -> Tone:
    if digest:
        return "info"
    return "success" if all(one.incident.closed for one in news) else "failure"


def _counted(news: Sequence[Verdict], digest: bool, renamed: int) -> str:
    closed = sum(bool(one.incident.closed) for one in news)
    counts = {"opened": len(news) - closed - renamed, "corrected": renamed, "closed": closed}
    subject = "daily digest of minor incidents" if digest else "incidents"
    return f"{subject}: " + ", ".join(f"{n:,} {verb}" for verb, n in counts.items() if n)


def _fitted(title: str, wanted: Iterable[str], count: int, room: float) -> str:
    """A body with as many of these `count` lines as fit."""
    lines = [*map(_inert, islice(wanted, LISTED))]
    while len(lines) > 1 and not _fits(title, _body(lines, count), room):
        lines.pop()
    return _body(lines, count)


def _fits(title: str, body: str, room: float) -> bool:
    """Services count bytes, characters or UTF-16 units, and bytes are never the fewest."""
    return len(f"{title}\r\n{body}".encode()) <= room


def _body(lines: list[str], count: int) -> str:
    rest = count - len(lines)
    return "\n".join([*lines, f"And {rest:,} more, which the dashboard lists."] if rest else lines)


def _line(one: Verdict, zone: tzinfo, was: str | None, advice: str) -> str:
    incident = one.incident
    state = outcome(incident, one.accepted) or ("Still open" if was else "Open")
    state += f", and first told as {was.replace('_', ' ')}" if was else ""
    told = sentence(incident, one.kind, zone) + advice
    return f"{state}: {told} ({incident.severity} incident {incident.id})"


def _inert(text: str) -> str:
    return printable(text).translate(_DISARMED)
