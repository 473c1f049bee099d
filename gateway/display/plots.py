"""Plots as data: panels over one time axis, which static/plots.js hands to Plotly."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...core.arrays import Floats, Ints
from ...core.manifest import Manifest, NodeSpec
from ...core.messages import Incident
from ...core.times import SECOND, from_datetime
from ..results import Scores

POINTS = 800  # a line, which is about one a pixel
SIGNALS = 8  # panels of readings in one plot
NEIGHBOURS = 4
MARGIN = 120  # ticks, at least, on either side of an incident

# A node's scores from one time up to another, thinned to about POINTS rows.
Source = Callable[[str, int, int], Sequence[Scores]]


class Line(Struct):
    name: str
    role: Literal["actual", "expected", "score", "other"]
    times: list[int]  # milliseconds
    values: list[float]  # NaN breaks the line


class Panel(Struct):
    title: str
    lines: list[Line]
    threshold: float | None = None


class Band(Struct):
    start: int
    stop: int
    role: Literal["incident", "attention", "fault"]

    @classmethod
    def of(cls, incident: Incident, now: int) -> "Band":
        closed = from_datetime(incident.closed) if incident.closed else now
        return cls(from_datetime(incident.opened), closed, "incident")


class Plot(Struct):
    start: int  # microseconds, as in the bands
    stop: int
    panels: list[Panel]
    bands: list[Band]
    unshown: Sequence[str] = ()  # the node's signals that found no room


class Plotter:
    def __init__(self, source: Source, manifest: Manifest | None) -> None:
        self._source = source
        self._specs: Sequence[NodeSpec] = manifest.nodes if manifest else ()
        self._tick = manifest.tick if manifest else SECOND

    def node(
        self, node: str, start: int, stop: int, bands: Iterable[Band], first: Sequence[str] = ()
    ) -> Plot:
        """Its readings, beginning with the signals in `first`, and all its scores."""
        blocks, spec = self._source(node, start, stop), self._spec(node)
        own = _line(blocks, "quarter-sphere", "score", "node_score")
        network = _line(blocks, "A-GNN", "score", "network_score")
        signals = sorted(signals_of(blocks), key=lambda signal: signal not in first)
        panels = [
            *self._readings(node, blocks, signals[:SIGNALS]),
            _strain(blocks),
            Panel("The node's own score", [own], spec and spec.sphere.threshold),
            Panel("Its score in the network", [network]),
        ]
        return replace(_plot(start, stop, panels, bands), unshown=signals[SIGNALS:])

    def incident(self, incident: Incident, now: int, bands: Iterable[Band] = ()) -> Plot:
        """Its first node beside the neighbours, from before it until after. `now` ends the data."""
        node, span = incident.nodes[0], Band.of(incident, now)
        began = min([span.start, *(from_datetime(one.since) for one in incident.evidence[:1])])
        margin = max(MARGIN * self._tick, (span.stop - began) // 2)
        start, stop = began - margin, min(span.stop + margin, max(now, span.stop))
        blocks = self._source(node, start, stop)
        signals = signals_of(blocks)
        blamed = [e.channel for e in incident.evidence if e.node == node and e.channel in signals]
        shown = [*filter(None, blamed)] or signals
        panels = [
            *self._readings(node, blocks, shown[:3]),
            self._company(incident, shown[0] if shown else None, start, stop),
            _strain(blocks),
        ]
        moments = incident.attention.moments if incident.attention else ()
        attended = (Band(from_datetime(a), from_datetime(b), "attention") for a, b, _ in moments)
        return _plot(start, stop, panels, [span, *attended, *bands])

    def _spec(self, node: str) -> NodeSpec | None:
        return next((spec for spec in self._specs if spec.name == node), None)

    def _readings(self, node: str, blocks: Sequence[Scores], signals: list[str]) -> list[Panel]:
        spec = self._spec(node)
        units = {channel.name: channel.unit for channel in spec.channels} if spec else {}
        return [
            Panel(
                f"{signal} ({units[signal]})" if units.get(signal) else signal,
                [_line(blocks, role, role, role, signal) for role in ("expected", "actual")],
            )
            for signal in signals
        ]

    def _company(self, incident: Incident, signal: str | None, start: int, stop: int) -> Panel:
        """The same channel on the nodes around, or their scores where they have no such channel."""
        spec = self._spec(incident.nodes[0])
        related = (self._specs[i].name for i in (spec.neighbours if spec else ()))
        around = [*incident.nodes[1:], *related]
        others = {n: self._source(n, start, stop) for n in [*dict.fromkeys(around)][:NEIGHBOURS]}
        if any(signal in signals_of(blocks) for blocks in others.values()):
            lines = [_line(blocks, n, "other", "actual", signal) for n, blocks in others.items()]
            return Panel(f"{signal} on its neighbours", lines)
        lines = [_line(blocks, n, "other", "strain") for n, blocks in others.items()]
        return Panel("Its neighbours' scores", lines, 1)


def signals_of(blocks: Iterable[Scores]) -> list[str]:
    return list(dict.fromkeys(signal for block in blocks for signal in block.signals))


def _plot(start: int, stop: int, panels: list[Panel], bands: Iterable[Band]) -> Plot:
    for panel in panels:
        panel.lines = [line for line in panel.lines if np.isfinite(line.values).any()]
    seen = [band for band in bands if band.stop >= start and band.start <= stop]
    return Plot(start, stop, [panel for panel in panels if panel.lines], seen)


def _strain(blocks: Sequence[Scores]) -> Panel:
    return Panel("Score (an incident opens at 1)", [_line(blocks, "score", "score", "strain")], 1)


def _line(
    blocks: Sequence[Scores],
    name: str,
    role: Literal["actual", "expected", "score", "other"],
    field: str,
    signal: str | None = None,
) -> Line:
    blocks = [block for block in blocks if signal is None or signal in block.signals]
    if not any(len(block.rows) for block in blocks):
        return Line(name, role, [], [])
    times = np.concatenate([block.rows["time"] for block in blocks], dtype=np.int64)
    columns = [
        b.rows[field] if signal is None else b.rows[field][:, b.signals.index(signal)]
        for b in blocks
    ]
    order = np.argsort(times, kind="stable")
    times, values = _with_gaps(times[order], np.concatenate(columns, dtype=np.float64)[order])
    style = "%.4g" if signal is None else "%.6g"
    rounded = [float(style % value) for value in values.tolist()]
    return Line(name, role, (times // 1000).tolist(), rounded)


def _with_gaps(times: Ints, values: Floats) -> tuple[Ints, Floats]:
    """A NaN wherever the node was silent, so that no line is drawn across."""
    steps = np.diff(times)
    longest = max(5 * np.quantile(steps, 0.9), np.ptp(times) / 100) if len(steps) else 0
    gaps = np.flatnonzero(steps > longest) + 1
    return np.insert(times, gaps, times[gaps]), np.insert(values, gaps, np.nan)
