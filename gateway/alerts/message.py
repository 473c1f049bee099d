"""What an alert says. However many incidents it tells of, it is one message."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..display.wording import headline, lasted, printable, sentence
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


def compose(site: str, news: Sequence[Verdict]) -> Alert:
    opened = [one for one in news if not one.incident.closed]
    closed = [one for one in news if one.incident.closed]
    if len(news) == 1:
        subject = headline(news[0].incident, news[0].kind) + (" is over" if closed else "")
    else:
        counts = {"opened": len(opened), "closed": len(closed)}
        subject = "incidents: " + ", ".join(f"{n:,} {verb}" for verb, n in counts.items() if n)
    lines = [_line(one) for one in (opened + closed)[:LISTED]]
    if len(news) > LISTED:
        lines.append(f"And {len(news) - LISTED:,} more, which the dashboard lists.")
    body = "\n".join(map(_inert, lines))
    return Alert(_inert(f"[{site}] {subject}"), body, "failure" if opened else "success")


def _line(one: Verdict) -> str:
    incident = one.incident
    ending = "Accepted as normal" if one.accepted else "Closed"
    state = f"{ending} after {lasted(incident)}" if incident.closed else "Open"
    return f"{state}: {sentence(incident, one.kind)} (incident {incident.id})"


def _inert(text: str) -> str:
    return printable(text).translate(_DISARMED)
