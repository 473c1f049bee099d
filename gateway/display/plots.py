"""Plots as data: panels over one time axis, which static/plots.js hands to Plotly."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, timedelta, tzinfo
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...core.manifest import Manifest, NodeSpec
from ...core.messages import Incident
from ...core.times import EARLIEST, LATEST, SECOND, from_datetime, to_datetime
from ..ingest.signals import code_names
from ..store.thinning import Traces
from .lines import POINTS, Line, Role, line
from .wording import zone_name

SIGNALS = 8  # panels of readings in one plot
NEIGHBOURS = 4
MARGIN = 120  # ticks, at least, on either side of an incident

# A node's scores from one time up to another, fine enough for POINTS points.
Source = Callable[[str, int, int], Traces]


class Panel(Struct):
    title: str
    lines: list[Line]
    threshold: float | None = None


class Band(Struct):
    start: int
    stop: int
    role: Literal["incident", "fault"]

    @classmethod
    def of(cls, incident: Incident, now: int) -> "Band":
        closed = from_datetime(incident.closed) if incident.closed else now
        return cls(from_datetime(incident.opened), closed, "incident")


class Plot(Struct):
    start: int  # microseconds, as in the bands
    stop: int
    panels: list[Panel]
    bands: list[Band]
    # The axis keeps one offset from UTC, that of its end, so that no hour is on it twice.
    zone: str
    offset: int  # milliseconds
    thinned: int  # the most that any of its lines is
    unshown: Sequence[str] = ()  # the node's signals that found no room
    coded: bool = False  # whether its node sends codes in place of readings


def blamed_channels(incidents: Iterable[Incident], node: str) -> list[str]:
    """Those of this node, in the order of the incidents."""
    own = (seen.channel for one in incidents for seen in one.evidence if seen.node == node)
    return list(dict.fromkeys(filter(None, own)))


class Plotter:
    def __init__(self, source: Source, manifest: Manifest | None, zone: tzinfo = UTC) -> None:
        self._source, self._zone = source, zone
        self._specs: Sequence[NodeSpec] = manifest.nodes if manifest else ()
        self._tick = manifest.tick if manifest else SECOND

    def node(
        self, node: str, start: int, stop: int, bands: Iterable[Band], first: Sequence[str] = ()
    ) -> Plot:
        """Its readings, beginning with the signals in `first`, and all its scores."""
        traces, spec = self._source(node, start, stop), self._spec(node)
        codes, chosen = self._codes(node), [name for name in first if name in traces.signals]
        signals = list(dict.fromkeys([*chosen, *sorted(traces.signals, key=codes.__contains__)]))
        own = _line(traces, "its own channels", "score", "node_score")
        network = _line(traces, "with its neighbours", "score", "network_score")
        panels = [
            *self._readings(node, traces, signals[:SIGNALS]),
            _strain(traces),
            Panel("How unusual its channels are together", [own], spec and spec.sphere.threshold),
            Panel("How unusual it is with its neighbours", [network]),
        ]
        return replace(self._plot(node, start, stop, panels, bands), unshown=signals[SIGNALS:])

    def incident(
        self,
        incident: Incident,
        now: int,
        bands: Iterable[Band] = (),
        span: tuple[int, int] | None = None,
    ) -> Plot:
        """Its first node beside the neighbours, over `span` or else from before it until after.
        `now` ends the data."""
        node, band = incident.nodes[0], Band.of(incident, now)
        began = min([band.start, *(from_datetime(one.since) for one in incident.evidence[:1])])
        span = span or self.around(began, band.stop, now)
        channels = blamed_channels([incident], node)
        return self.close_up(node, channels, *span, [band, *bands], incident.nodes[1:])

    def around(self, start: int, stop: int, now: int) -> tuple[int, int]:
        margin = max(MARGIN * self._tick, (stop - start) // 2)
        return start - margin, min(stop + margin, max(now, stop))

    def close_up(
        self,
        node: str,
        channels: Sequence[str],
        start: int,
        stop: int,
        bands: Iterable[Band],
        company: Sequence[str] = (),
    ) -> Plot:
        """A few of a node's channels, beside the nodes in `company` and its neighbours."""
        traces = self._source(node, start, stop)
        shown = [name for name in channels if name in traces.signals]
        shown = shown or sorted(traces.signals, key=lambda name: name.startswith("code "))
        panels = [
            *self._readings(node, traces, shown[:3]),
            self._company(node, company, shown[0] if shown else None, start, stop),
            _strain(traces),
        ]
        return replace(self._plot(node, start, stop, panels, bands), unshown=shown[3:])

    def _spec(self, node: str) -> NodeSpec | None:
        return next((spec for spec in self._specs if spec.name == node), None)

    def _codes(self, node: str) -> tuple[str, ...]:
        return code_names(spec) if (spec := self._spec(node)) else ()

    def _readings(self, node: str, traces: Traces, signals: list[str]) -> list[Panel]:
        spec = self._spec(node)
        units = {channel.name: channel.unit for channel in spec.channels} if spec else {}
        units |= dict.fromkeys(self._codes(node), "a summary of its channels")
        return [
            Panel(
                f"{signal} ({units[signal]})" if units.get(signal) else signal,
                [_line(traces, role, role, role, signal) for role in ("expected", "actual")],
            )
            for signal in signals
        ]

    def _company(
        self, node: str, company: Sequence[str], signal: str | None, start: int, stop: int
    ) -> Panel:
        """The same channel on the nodes around, or their scores where they have no such channel."""
        spec = self._spec(node)
        around = [*company, *(self._specs[i].name for i in (spec.neighbours if spec else ()))]
        others = {n: self._source(n, start, stop) for n in [*dict.fromkeys(around)][:NEIGHBOURS]}
        if any(signal in traces.signals for traces in others.values()):
            lines = [_line(traces, n, "other", "actual", signal) for n, traces in others.items()]
            return Panel(f"{signal} on its neighbours", lines)
        lines = [replace(_line(t, n, "score", "strain"), role="other") for n, t in others.items()]
        return Panel("Its neighbours' scores", lines, 1)

    def _plot(
        self, node: str, start: int, stop: int, panels: list[Panel], bands: Iterable[Band]
    ) -> Plot:
        for panel in panels:
            panel.lines = [one for one in panel.lines if one.times]
        end = to_datetime(min(max(stop, EARLIEST), LATEST)).astimezone(self._zone)
        return Plot(
            start,
            stop,
            [panel for panel in panels if panel.lines],
            _merged(bands, start, stop),
            zone_name(end),
            (end.utcoffset() or timedelta()) // timedelta(milliseconds=1),
            max((one.thinned for panel in panels for one in panel.lines), default=0),
            coded=bool(self._codes(node)),
        )


def _merged(bands: Iterable[Band], start: int, stop: int) -> list[Band]:
    """Those in the range, with one for any that are too close to tell apart."""
    merged: list[Band] = []
    for band in sorted(bands, key=lambda band: (band.role, band.start)):
        if band.stop < start or band.start > stop:
            continue
        last = merged[-1] if merged and merged[-1].role == band.role else None
        if last and band.start - last.stop < (stop - start) / POINTS:
            last.stop = max(last.stop, band.stop)
        else:
            merged.append(replace(band))
    return merged


def _strain(traces: Traces) -> Panel:
    return Panel(
        "Its highest score (1 is the limit)", [_line(traces, "score", "score", "strain")], 1
    )


def _line(traces: Traces, name: str, role: Role, field: str, signal: str | None = None) -> Line:
    return line(name, role, traces.of(field, signal), traces.start, traces.stop)
