"""What comes out of a site when ticks close."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np

from ..core.messages import Incident
from ..core.reports import Records, Reports, records


@lru_cache(maxsize=256)
def score_record(signals: int, reading: str = "<f8") -> np.dtype[np.void]:
    """One report's outcome, with NaN where there is no value. The store keeps these bytes."""
    return np.dtype(
        [
            ("time", "<i8"),
            ("node_score", "<f4"),
            ("network_score", "<f4"),
            ("strain", "<f4"),  # the highest of its signals' scores, as a share of its limit
            ("actual", reading, (signals,)),
            ("expected", reading, (signals,)),
        ]
    )


@dataclass(frozen=True)
class Scores:
    node: str
    signals: tuple[str, ...]
    rows: Records  # of `score_record`

    @classmethod
    def unscored(cls, node: str, reports: Reports) -> Self:
        """For reports that the gateway could not compare with any others."""
        frames, readings = reports.frames, reports.readings
        signals = reports.channels if len(readings) >= len(frames) else ()
        rows = records(score_record(len(signals)), frames["time"], frames["score"], *[np.nan] * 4)
        if signals:
            rows["actual"][readings["row"]] = readings["values"]
        return cls(node, signals, rows)


def by_node(blocks: Iterable[Scores]) -> list[Scores]:
    """The same rows, in one block for each node, set of signals and kind of record."""
    parts: dict[tuple[str, tuple[str, ...], np.dtype[np.void]], list[bytes]] = {}
    for block in blocks:
        key = block.node, block.signals, block.rows.dtype
        parts.setdefault(key, []).append(block.rows.tobytes())
    return [
        Scores(node, signals, np.frombuffer(b"".join(rows), record))
        for (node, signals, record), rows in parts.items()
    ]


@dataclass
class Results:
    scores: list[Scores] = field(default_factory=list[Scores])
    states: list[tuple[int, str]] = field(default_factory=list[tuple[int, str]])  # time, name
    incidents: dict[str, Incident] = field(default_factory=dict[str, Incident])  # new or changed

    def extend(self, later: "Results") -> None:
        self.scores += later.scores
        self.states += later.states
        self.incidents |= later.incidents
