"""What comes out of a site when ticks close."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..core.arrays import Ints, Singles
from ..core.messages import Incident
from ..core.reports import Reports


@dataclass(frozen=True)
class Scores:
    """One row for each of some reports of a node. NaN stands where there is no value."""

    node: str
    signals: tuple[str, ...]
    times: Ints
    node_score: Singles
    network_score: Singles
    strain: Singles  # how near the node is to an incident, which opens at 1
    actual: Singles  # (reports, signals)
    expected: Singles

    @classmethod
    def unscored(cls, node: str, reports: Reports) -> Self:
        """For reports that the gateway could not compare with any others."""
        readings = reports.readings
        signals = reports.channels if len(readings) else ()
        actual, expected = np.full((2, len(reports), len(signals)), np.nan, np.float32)
        if signals:
            with np.errstate(over="ignore"):
                actual[readings["row"]] = readings["values"]
        network, strain = np.full((2, len(reports)), np.nan, np.float32)
        score = reports.frames["score"].astype(np.float32)
        return cls(node, signals, reports.times, score, network, strain, actual, expected)


@dataclass
class Results:
    scores: list[Scores] = field(default_factory=list[Scores])
    states: list[tuple[int, str]] = field(default_factory=list[tuple[int, str]])  # time, name
    incidents: dict[str, Incident] = field(default_factory=dict[str, Incident])  # new or changed

    def extend(self, later: "Results") -> None:
        self.scores += later.scores
        self.states += later.states
        self.incidents |= later.incidents
