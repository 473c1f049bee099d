"""What an alert says. However many incidents it tells of, it is one message."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ..display.wording import headline, lasted, moment, printable, sentence
from ..store.feedback import Verdict

LISTED = 10  # incidents; the rest are counted

# Chat services call people on `@name` and `<!channel>`, even in plain text.
_DISARMED = str.maketrans({"@": "@\N{ZERO WIDTH SPACE}", "<": "<\N{ZERO WIDTH SPACE}"})


@dataclass(frozen=True)
class Alert:
    title: str
    body: str
    tone: Literal["info", "success", "failure"]


TEST = Alert("oddmote: a test", "Alerts from oddmote will reach you here.", "info")


def compose(site: str, news: Sequence[Verdict], room: float = math.inf) -> Alert:
    """Lists as many incidents as fit in `room` bytes beside the title, and at least one."""
    opened = [one for one in news if not one.incident.closed]
    closed = [one for one in news if one.incident.closed]
    if len(news) == 1:
        subject = headline(news[0].incident, news[0].kind) + (" is over" if closed else "")
    else:
        subject = _counted(news)
    title = _inert(f"[{site}] {subject}")
    lines = [_inert(_line(one)) for one in (opened + closed)[:LISTED]]
    # Services count bytes, characters or UTF-16 units, and bytes are never the fewest.
    while len(lines) > 1 and len(f"{title}\r\n{_body(lines, news)}".encode()) > room:
        lines.pop()
    return Alert(title, _body(lines, news), "failure" if opened else "success")


def summary(site: str, news: Sequence[Verdict]) -> Alert:
    """For a service that refuses the full message. It is short, and names no node or channel."""
    tone = "success" if all(one.incident.closed for one in news) else "failure"
    body = "The full alert was refused. The dashboard lists the incidents."
    return Alert(_inert(f"[{site}] {_counted(news)}"), body, tone)


def broker_alert(site: str, lost: datetime | None) -> Alert:
    """That the gateway has lost its broker or, for None, has it again."""
    if lost is None:
        body = "The gateway has its broker again, and the nodes deliver what they have kept."
        return Alert(_inert(f"[{site}] the broker is back"), body, "success")
    body = f"The gateway lost its broker on {moment(lost)}, and hears no node until it is back."
    return Alert(_inert(f"[{site}] the broker cannot be reached"), body, "failure")


def _counted(news: Sequence[Verdict]) -> str:
    closed = sum(bool(one.incident.closed) for one in news)
    counts = {"opened": len(news) - closed, "closed": closed}
    return "incidents: " + ", ".join(f"{n:,} {verb}" for verb, n in counts.items() if n)


def _body(lines: list[str], news: Sequence[Verdict]) -> str:
    rest = len(news) - len(lines)
    return "\n".join([*lines, f"And {rest:,} more, which the dashboard lists."] if rest else lines)


def _line(one: Verdict) -> str:
    incident = one.incident
    ending = "Accepted as normal" if one.accepted else "Closed"
    state = f"{ending} after {lasted(incident)}" if incident.closed else "Open"
    return f"{state}: {sentence(incident, one.kind)} (incident {incident.id})"


def _inert(text: str) -> str:
    return printable(text).translate(_DISARMED)
