"""The overview and an incident, as text for a terminal."""

from collections.abc import Iterator, Sequence

from ...core.times import to_datetime
from ..store.feedback import Verdict
from .overview import NodeView, SiteView
from .wording import ago, cover_lines, headline, labels, moment, outcome, printable, sentence


def site_lines(view: SiteView, now: int) -> Iterator[str]:
    facts = [
        f"gateway {view.gateway}",
        f"bundle {view.bundle}" if view.bundle else "no model yet",
        f"budget {view.budget:g}" if view.budget else None,
        view.broker_lost and f"no broker since {moment(view.broker_lost)}",
        view.state and f"state {view.state}",
        view.muted_until and f"muted until {moment(view.muted_until)}",
    ]
    yield printable(f"Site {view.site}: {', '.join(filter(None, facts))}")
    yield f"\nOpen incidents: {len(view.incidents) or 'none'}"
    for one in view.incidents:
        yield from (f"  {line}" for line in incident_lines(one))
    counts = (f"{count:,} {state}" for state, count in view.counts.items() if count)
    yield f"\nNodes: {', '.join(counts) or 'none has reported yet'}"
    if view.nodes:
        headings = ["NODE", "STATE", "LAST CONTACT", "BACKLOG", "DROPPED", "MODEL", "WARNINGS"]
        yield from _table([headings, *(_cells(node, now) for node in view.nodes)])
    if lacking := [node for node in view.nodes if node.cover]:
        yield "\nNot watched fully:"
        yield from _table([[one.node, line] for one in lacking for line in cover_lines(one.cover)])


def incident_lines(one: Verdict) -> Iterator[str]:
    incident = one.incident
    marks = ", ".join(["closed" if incident.closed else "open", incident.severity, *labels(one)])
    yield printable(f"{incident.id}  {headline(incident, one.kind)} ({marks})")
    yield printable(f"  {sentence(incident, one.kind)}")
    if incident.closed:
        yield f"  {outcome(incident, one.accepted)}."
    if one.note:
        yield printable(f"  Note: {one.note}")


def _cells(node: NodeView, now: int) -> list[str]:
    numbers = (f"{number:,}" for number in (node.backlog, node.dropped))
    contact, warnings = ago(node.last_contact, to_datetime(now)), "; ".join(node.warnings)
    return [node.node, node.state, contact, *numbers, node.bundle or "none", warnings]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield printable("  " + "  ".join(cells)).rstrip()
