"""The overview and an incident, as text for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, tzinfo

from ...core.times import to_datetime
from ..store.feedback import Action, Verdict
from .advice import OFFLINE_ADVICE, FirstSteps, what_to_check
from .overview import NodeView, SiteView
from .wording import (
    ago,
    cover_lines,
    deeds,
    headline,
    labels,
    listed,
    moment,
    outcome,
    printable,
    sentence,
)


def site_lines(view: SiteView, now: int, steps: FirstSteps | None = None) -> Iterator[str]:
    facts = [
        f"gateway {view.gateway}",
        f"bundle {view.bundle}" if view.bundle else "no model yet",
        f"budget {view.budget:g}" if view.budget else None,
        view.broker_lost and f"no broker since {moment(view.broker_lost, view.zone)}",
        view.state and f"state {view.state}",
        view.muted_until and f"muted until {moment(view.muted_until, view.zone)}",
    ]
    yield printable(f"Site {view.site}: {', '.join(filter(None, facts))}")
    if steps:
        yield from ("", steps.progress, *(f"  {command}" for command in steps.commands))
    yield f"\nOpen incidents: {len(view.incidents) or 'none'}"
    for one in view.incidents:
        yield from (f"  {line}" for line in incident_lines(one, view.zone))
    counts = (f"{count:,} {state}" for state, count in view.counts.items() if count)
    yield f"\nNodes: {', '.join(counts) or 'none has reported yet'}"
    for silence, advice in OFFLINE_ADVICE.items():
        if silent := [node.node for node in view.nodes if node.silence == silence]:
            yield printable(f"  Silent: {listed(silent, 'nodes')}. {advice}")
    if view.nodes:
        headings = ["NODE", "STATE", "LAST CONTACT", "BACKLOG", "DROPPED", "MODEL", "WARNINGS"]
        yield from _table([headings, *(_cells(node, now) for node in view.nodes)])
    if lacking := [node for node in view.nodes if node.cover]:
        yield "\nNot watched fully:"
        yield from _table(
            [[one.node, line] for one in lacking for line in cover_lines(one.cover, view.zone)]
        )


def incident_lines(
    one: Verdict, zone: tzinfo = UTC, actions: Iterable[Action] = ()
) -> Iterator[str]:
    incident = one.incident
    marks = ", ".join(["closed" if incident.closed else "open", incident.severity, *labels(one)])
    yield printable(f"{incident.id}  {headline(incident, one.kind)} ({marks})")
    yield printable(f"  {sentence(incident, one.kind, zone)}")
    if incident.closed:
        yield f"  {outcome(incident, one.accepted)}."
    else:
        yield f"  {what_to_check(incident, one.kind)}"
    if one.note:
        yield printable(f"  Note: {one.note}")
    for action in actions:
        yield printable(f"  {moment(action.time, zone)}: {deeds(action)}")


def _cells(node: NodeView, now: int) -> list[str]:
    numbers = (f"{number:,}" for number in (node.backlog, node.dropped))
    contact, warnings = ago(node.last_contact, to_datetime(now)), "; ".join(node.warnings)
    return [node.node, node.state, contact, *numbers, node.bundle or "none", warnings]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield printable("  " + "  ".join(cells)).rstrip()
