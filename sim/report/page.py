"""One replay as a page, with its plots thinned so that a long one stays small."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...core.messages import Incident
from ...gateway.display.picture import Picture, natural, picture
from ...gateway.display.plots import POINTS, Band, Plot, Plotter
from ...gateway.display.templating import PLOTLY, STATIC, environment
from ...gateway.results import Scores
from ...gateway.store.thinning import trend, width_for
from ..runs import Run
from .comparison import Entry, unmatched

# The most that a page holds, since each plot adds about 100 kB.
NODES, CLOSE_UPS, LISTED = 40, 20, 200


def write_report(path: Path, run: Run, entries: Sequence[Entry], rival: Run | None = None) -> None:
    """`rival` is the same recording under another bundle."""
    incidents, plots = run.incidents, _Plots(run)
    blame, named = _blame(run), Counter(node for one in incidents for node in one.nodes)
    nodes = sorted(run.recording.tracks, key=lambda n: (-blame[n], -named[n], natural(n)))
    anchors = {node: f"#node-{number}" for number, node in enumerate(nodes)}
    sides = [(run, rival), (rival, run)] if rival else []
    page = environment(Path(__file__).with_name("templates")).get_template("report.html")
    text = page.render(
        run=run,
        entries=entries,
        picture=_picture(run),
        blame=blame,
        sides=[(a, _picture(a), _blame(a), unmatched(a.incidents, b.incidents)) for a, b in sides],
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
    def __init__(self, run: Run) -> None:
        self._run, self._start, self._stop = run, run.recording.start, run.recording.stop
        self._blocks: dict[str, list[Scores]] = {}
        for block in run.results.scores:
            self._blocks.setdefault(block.node, []).append(block)
        self._plotter = Plotter(self._source, run.manifest)

    def node(self, node: str) -> Plot:
        own = [one for one in self._run.incidents if node in one.nodes]
        bands = [*(Band.of(one, self._stop) for one in own[:LISTED]), *self._faults(node)]
        blamed = [channel for one in own for channel in one.channels]
        return self._plotter.node(node, self._start, self._stop, bands, blamed)

    def incident(self, incident: Incident) -> Plot:
        return self._plotter.incident(incident, self._stop, self._faults(incident.nodes[0]))

    def _faults(self, node: str) -> list[Band]:
        faults = (catch.fault for catch in self._run.catches if catch.fault.node == node)
        return [Band(fault.start, fault.stop, "fault") for fault in faults]

    def _source(self, node: str, start: int, stop: int) -> list[Scores]:
        return trend(self._blocks.get(node, ()), start, stop, width_for(stop - start, POINTS))
