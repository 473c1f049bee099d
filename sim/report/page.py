"""One replay as a page, with its plots thinned so that a long one stays small."""

from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

import numpy as np

from ...core.messages import Incident
from ...core.reports import records
from ...gateway.display.picture import Picture, natural, picture
from ...gateway.display.plots import Band, Plot, Plotter, blamed_channels
from ...gateway.display.templating import PLOTLY, STATIC, environment
from ...gateway.results import Scores, score_record
from ...gateway.store.thinning import Traces
from ...training.faults import Fault
from ..runs import Run
from .comparison import Entry, unmatched
from .misses import cause_of_miss
from .origin import Origin
from .verdict import verdict_on

# The most that a page holds, since each plot adds about 100 kB.
NODES, CLOSE_UPS, LISTED = 40, 20, 200


def write_report(
    path: Path,
    run: Run,
    entries: Sequence[Entry],
    rival: Run | None = None,
    origin: Origin | None = None,
) -> None:
    """`rival` is the same recording under another bundle."""
    origin = origin or Origin()
    incidents, plots = run.incidents, _Plots(run, origin.zone)
    blame, named = _blame(run), Counter(node for one in incidents for node in one.nodes)
    nodes = sorted(run.recording.tracks, key=lambda n: (-blame[n], -named[n], natural(n)))
    anchors = {node: f"#node-{number}" for number, node in enumerate(nodes[:NODES])}
    sides = [(run, rival), (rival, run)] if rival else []
    page = environment(Path(__file__).with_name("templates")).get_template("report.html")
    text = page.render(
        run=run,
        rival=rival,
        origin=origin,
        zone=origin.zone,
        verdict=verdict_on(entries, run.budget),
        entries=entries,
        picture=_picture(run),
        blame=blame,
        sides=[(a, _picture(a), _blame(a), unmatched(a.incidents, b.incidents)) for a, b in sides],
        misses={
            number: (cause_of_miss(catch.fault, run), plots.fault(catch.fault))
            for number, catch in enumerate(run.catches)
            if not catch.incident
        },
        incidents=incidents[:LISTED],
        close_ups={one.id: plots.incident(one) for one in incidents[:CLOSE_UPS]},
        nodes=[(node, named[node], plots.node(node)) for node in nodes[:NODES]],
        link=anchors.get,
        listed=LISTED,
        style=(STATIC / "style.css").read_text(encoding="utf-8"),
        scripts=[file.read_text(encoding="utf-8") for file in (PLOTLY, STATIC / "plots.js")],
    )
    path.write_text(text, encoding="utf-8")


def _blame(run: Run) -> Counter[str]:
    return Counter(incident.nodes[0] for incident in run.incidents)


def _picture(run: Run) -> Picture:
    blamed = _blame(run)
    states = {node: "alarm" if node in blamed else "ok" for node in run.recording.tracks}
    return picture(states, run.manifest)


class _Plots:
    def __init__(self, run: Run, zone: tzinfo) -> None:
        self._run, self._start, self._stop = run, run.recording.start, run.recording.stop
        self._blocks: dict[str, list[Scores]] = {}
        for block in run.results.scores:
            self._blocks.setdefault(block.node, []).append(block)
        # Such a node's gateway never sees its readings, but the recording has them.
        specs = run.manifest.nodes if run.manifest else ()
        for node in (spec.name for spec in specs if not spec.raw):
            if track := run.recording.tracks.get(node):
                record = score_record(len(track.channels))
                rows = records(record, track.times, *[np.nan] * 3, track.values, np.nan)
                self._blocks.setdefault(node, []).append(Scores(node, track.channels, rows))
        self._plotter = Plotter(self._source, run.manifest, zone)

    def node(self, node: str) -> Plot:
        blamed = blamed_channels(self._run.incidents, node)
        return self._plotter.node(node, self._start, self._stop, self._bands(node), blamed)

    def fault(self, fault: Fault) -> Plot:
        span = self._plotter.around(fault.start, fault.stop, self._stop)
        return self._plotter.close_up(fault.node, [fault.channel], *span, self._bands(fault.node))

    def incident(self, incident: Incident) -> Plot:
        return self._plotter.incident(incident, self._stop, self._faults(incident.nodes[0]))

    def _faults(self, node: str) -> list[Band]:
        faults = (catch.fault for catch in self._run.catches if catch.fault.node == node)
        return [Band(fault.start, fault.stop, "fault") for fault in faults]

    def _bands(self, node: str) -> list[Band]:
        own = (one for one in self._run.results.incidents.values() if node in one.nodes)
        return [*(Band.of(one, self._stop) for one in own), *self._faults(node)]

    def _source(self, node: str, start: int, stop: int) -> Traces:
        parts = (
            Scores(node, one.signals, one.rows.compress(inside))
            for one in self._blocks.get(node, ())
            if (inside := (start <= one.rows["time"]) & (one.rows["time"] < stop)).any()
        )
        return Traces(parts, start, stop)
