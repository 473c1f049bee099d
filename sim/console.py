"""A replay's outcome, for the terminal."""

from rich.console import Console
from rich.table import Table

from ..core.messages import Incident
from ..core.times import SECOND, spoken, to_datetime
from .evaluation import Tally
from .runs import Run

LISTED = 10  # incidents or faults; more than that are only counted


def show(run: Run, title: str) -> None:
    # Names come from users' files, so nothing printed is markup.
    console = Console(markup=False, emoji=False, highlight=False)
    summary, span = run.summary, spoken(run.recording.stop - run.recording.start)
    nodes = "1 node" if summary.nodes == 1 else f"{summary.nodes} nodes"
    console.print(f"\n{title}: {nodes}, {span}, {summary.reports:,} reports", style="bold")
    if not run.catches:
        console.print(
            f"Incidents: {summary.incidents} ({summary.incidents_per_node_week:,.2f} per node-week)"
        )
        if run.incidents:
            console.print(_incidents(run.incidents))
    elif summary.faults:
        console.print(_catches(run) if len(run.catches) <= LISTED else _kinds(run))
        faults = summary.faults
        console.print(
            f"Detection: {faults.caught} of {faults.injected} faults caught "
            f"({faults.caught / faults.injected:.0%}), {faults.named} of them named rightly; "
            f"{summary.other_incidents} other incidents"
        )
    if summary.auc:
        areas = ", ".join(f"{name} {area:.3f}" for name, area in summary.auc.items())
        console.print(f"AUC against the truth: {areas} (0.5 is chance, and 1 is perfect)")
    if summary.state_accuracy is not None:
        console.print(f"Activity (state) accuracy: {summary.state_accuracy:.1%}")


def _table(*headings: str) -> Table:
    return Table(*headings, box=None, pad_edge=False, header_style="underline")


def _where(incident: Incident) -> str:
    if len(incident.nodes) > 1:
        return f"{len(incident.nodes)} nodes"
    return " ".join([*incident.nodes, *incident.channels[:1]])


def _incidents(incidents: list[Incident]) -> Table:
    table = _table("Opened (UTC)", "Where", "Scope", "Kind", "Severity")
    for one in incidents[:LISTED]:
        table.add_row(
            f"{one.opened:%Y-%m-%d %H:%M:%S}", _where(one), one.scope, one.kind, one.severity
        )
    if len(incidents) > LISTED:
        table.add_row(f"and {len(incidents) - LISTED:,} more")
    return table


def _catches(run: Run) -> Table:
    table = _table("From (UTC)", "Injected", "On", "Found", "On", "After")
    for catch in run.catches:
        fault, one = catch.fault, catch.incident
        place = "every node" if fault.kind == "event" else f"{fault.node} {fault.channel}"
        found = ["missed"]
        if one:
            kind = "event" if one.scope == "event" else one.kind
            found = [kind, _where(one), spoken(catch.delay or 0)]
        table.add_row(f"{to_datetime(fault.start):%a %H:%M}", fault.kind, place, *found)
    return table


def _kinds(run: Run) -> Table:
    def cells(tally: Tally) -> list[str]:
        delay = "" if tally.median_delay_s is None else spoken(tally.median_delay_s * SECOND)
        return [*map(str, (tally.injected, tally.caught, tally.named)), delay]

    table = _table("Fault", "Injected", "Caught", "Named rightly", "Median delay")
    for kind, tally in (run.summary.faults_by_kind or {}).items():
        table.add_row(kind, *cells(tally))
    return table
