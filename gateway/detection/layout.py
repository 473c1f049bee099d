"""Where each node's numbers lie in the site-wide arrays, and how reports get there.

A *signal* is a number that the gateway compares across nodes: a channel's mean over a frame
or, for a node that sends no readings, one value of its code.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.manifest import Channel, Manifest
from ..ingest.alignment import Part

FAR = 1e6  # deviations; anything further is no more anomalous, and would overflow


@dataclass(frozen=True)
class Ticks:
    """Closed ticks as dense arrays, with NaN for what is missing or unhealthy."""

    times: Ints  # (ticks,)
    signals: Floats  # (ticks, signals), in the channels' own units
    residuals: Floats  # (ticks, nodes)
    scores: Floats  # (ticks, nodes)

    def take(self, rows: slice | Ints) -> "Ticks":
        return Ticks(self.times[rows], self.signals[rows], self.residuals[rows], self.scores[rows])

    def put(self, row: int, ticks: "Ticks") -> None:
        rows = slice(row, row + len(ticks.times))
        self.times[rows], self.signals[rows] = ticks.times, ticks.signals
        self.residuals[rows], self.scores[rows] = ticks.residuals, ticks.scores


class Layout:
    def __init__(self, manifest: Manifest) -> None:
        self.specs, self._frame = manifest.nodes, manifest.frame
        self.position = {spec.name: i for i, spec in enumerate(self.specs)}
        widths = [spec.signals for spec in self.specs]
        self.nodes, self.signals = len(widths), sum(widths)
        self.columns = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self.owner = np.repeat(np.arange(self.nodes), widths)  # (signals,)
        # [i, j] is true when node j is one of those from which node i is predicted.
        self.leans_on = np.zeros((self.nodes, self.nodes), np.bool_)
        for i, spec in enumerate(self.specs):
            self.leans_on[i, list(spec.neighbours)] = True
        self.names = [
            tuple(channel.name for channel in spec.channels)
            if spec.raw
            else tuple(f"code {i + 1}" for i in range(spec.code_size))
            for spec in self.specs
        ]
        self.signal_names = [name for names in self.names for name in names]

    def channel(self, signal: int) -> Channel | None:
        node = int(self.owner[signal])
        spec = self.specs[node]
        return spec.channels[signal - self.columns[node].start] if spec.raw else None

    def each_channel(self, field: str, otherwise: float) -> Floats:
        """A number of each signal's channel, or `otherwise` for the values of a code."""
        channels = map(self.channel, range(self.signals))
        return np.array([getattr(one, field) if one else otherwise for one in channels])

    def fits(self, part: Part) -> bool:
        """Whether reports that name this bundle have the shape that it gives their node."""
        if (node := self.position.get(part.node)) is None:
            return False
        spec, reports = self.specs[node], part.reports
        # Channels that the node has gained since the training follow the bundle's own.
        whole = reports.channels[: len(spec.channels)] == self.names[node]
        whole = whole and len(reports.readings) == len(reports) * self._frame
        misfits = reports.misfits["channel"]
        return (
            reports.frames["code"].shape[1] == spec.code_size
            and (whole or not spec.raw)
            and not (len(misfits) and misfits.max() >= len(spec.channels))
        )

    @np.errstate(invalid="ignore", over="ignore")  # values that large are flagged
    def gather(self, times: Ints, parts: list[Part]) -> Ticks:
        signals = np.full((len(times), self.signals), np.nan)
        residuals, scores = np.full((2, len(times), self.nodes), np.nan)
        for part in parts:
            node, frames, rows = self.position[part.node], part.reports.frames, part.rows
            own = signals[:, self.columns[node]]
            residuals[rows, node], scores[rows, node] = frames["residual"], frames["score"]
            if not self.specs[node].raw:
                own[rows] = frames["code"]
                continue
            values = part.reports.readings["values"][:, : own.shape[1]]
            if self._frame > 1:
                values = values.reshape(len(rows), self._frame, -1).mean(axis=1)
            own[rows] = values
            if len(flags := part.reports.flags):
                # The encoder saw a stand-in for the flagged value, so its verdict is void too.
                flags = flags[flags["channel"] < own.shape[1]]
                unwell = rows[flags["row"]]
                own[unwell, flags["channel"]] = np.nan
                residuals[unwell, node] = scores[unwell, node] = np.nan
        return Ticks(times, signals, residuals.clip(-FAR, FAR, out=residuals), scores)
