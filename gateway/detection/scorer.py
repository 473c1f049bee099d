"""One bundle's models over closed ticks: reports go in; scores, states and symptoms come out."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.bundle import Bundle
from ...core.reports import records
from ...core.times import nearest_tick
from ..ingest.alignment import Part
from ..results import Results, Scores, score_record
from ..symptoms import Symptom
from .diagnosis import Diagnostician, Moment, Notes
from .layout import Layout
from .naming import HISTORY, StateNamer
from .network import Network
from .series import Series
from .staleness import staleness
from .trail import Trail
from .watch import Memory, Watch


@dataclass
class Past:
    """All that a scorer remembers."""

    watch: Memory
    notes: Notes
    levels: Floats  # (signals,), at the last tick
    features: Floats  # of the ticks that the state GTN still needs
    last_tick: int | None = None
    idle: int = 0  # ticks since a report last used this bundle

    @classmethod
    def fresh(cls, bundle: Bundle, layout: Layout) -> Self:
        states, s, n = bundle.manifest.states, layout.signals, layout.nodes
        return cls(
            Memory.fresh(bundle),
            Notes(Trail.empty(HISTORY, 2 * s + n)),
            np.full(s, np.nan),
            np.zeros((states.window - 1 if states else 0, s + n)),
        )


def ticks_elapsed(times: Ints, tick: int, last_tick: int | None) -> Ints:
    numbers = nearest_tick(times, tick)
    return np.diff(numbers, prepend=numbers[0] if last_tick is None else last_tick).clip(1)


class Scorer:
    def __init__(self, bundle: Bundle, past: Past | None = None) -> None:
        manifest = bundle.manifest
        self.id, self._tick, self.layout = bundle.id, manifest.tick, Layout(manifest)
        self.past = past = past or Past.fresh(bundle, self.layout)
        self._network, self._series = Network(bundle), Series(self.layout)
        self._predictor = self._network.predictor
        self._watch = Watch(bundle, past.watch, self._series, self._predictor)
        self._diagnostician = Diagnostician(bundle, past.notes, self._watch, self._predictor)
        self._name_state = manifest.states and StateNamer(bundle, manifest.states)

    def run(self, times: Ints, parts: list[Part], results: Results) -> list[Symptom]:
        """Score the ticks at `times`, in which these parts are all that use this bundle."""
        past, watch, notes = self.past, self._watch, self.past.notes
        ticks = self.layout.gather(times, parts)
        comparison = self._network.compare(ticks)
        levels = comparison.levels
        series = self._series.of(comparison, ticks.scores, past.levels)
        lines = np.hstack([series[:, : self._series.level.stop], ticks.residuals])
        results.states += self._states(times, comparison.features)

        symptoms: list[Symptom] = []
        excess, strain = np.empty_like(levels), np.empty_like(series)
        for row, elapsed in enumerate(ticks_elapsed(times, self._tick, past.last_tick).tolist()):
            blamed, cleared = watch.step(series[row], elapsed)
            excess[row], strain[row] = watch.excess, watch.strain
            notes.trail.add(lines[row])
            if blamed or cleared or notes.looks:
                moment = Moment(int(times[row]), row, parts)
                symptoms += self._diagnostician.recoveries(cleared, moment.time)
                symptoms += self._diagnostician.examine(blamed, moment)

        expected = np.where(np.isnan(levels), comparison.expected, levels - excess)
        expected = expected * self._predictor.scale + self._predictor.centre
        by_node = comparison.scores, self._series.highest_by_node(strain)
        with np.errstate(over="ignore"):  # a reading may be too large for the store's float32
            results.scores += self._scores(parts, by_node, (ticks.signals, expected))
        past.levels, past.last_tick = levels[-1], int(nearest_tick(times[-1:], self._tick)[0])
        past.idle = 0 if parts else past.idle + len(times)
        return symptoms

    def accept(self, nodes: Collection[str], time: int) -> list[Symptom]:
        cleared = self._watch.accept(np.array([spec.name in nodes for spec in self.layout.specs]))
        return self._diagnostician.recoveries(cleared, time)

    def staleness(self) -> dict[str, str]:
        """The nodes that no longer behave as in training, and how."""
        return staleness(self._watch, self._predictor)

    def _scores(
        self, parts: list[Part], by_node: tuple[Floats, Floats], by_signal: tuple[Floats, Floats]
    ) -> Iterator[Scores]:
        """Nodes of one width share a table, which is filled at once and then cut up."""
        layout, by_width = self.layout, defaultdict[int, list[tuple[int, Part]]](list)
        for part in parts:
            node = layout.position[part.node]
            by_width[len(layout.names[node])].append((node, part))
        for width, group in by_width.items():
            lengths = [len(part.rows) for _, part in group]
            rows = np.concatenate([part.rows for _, part in group])
            nodes = np.repeat([node for node, _ in group], lengths)
            signals = layout.owner.searchsorted(nodes)[:, None] + np.arange(width)
            table = records(
                score_record(width),
                np.concatenate([part.reports.frames["time"] for _, part in group]),
                np.concatenate([part.reports.frames["score"] for _, part in group]),
                *(one[rows, nodes] for one in by_node),
                *(one[rows[:, None], signals] for one in by_signal),
            )
            for (node, part), end in zip(group, accumulate(lengths), strict=True):
                yield Scores(part.node, layout.names[node], table[end - len(part.rows) : end])

    def _states(self, times: Ints, features: Floats) -> list[tuple[int, str]]:
        if not self._name_state:
            return []
        features = np.vstack([self.past.features, features])
        self.past.features = features[len(times) :]
        rows, names = self._name_state(features, self.past.notes.trail.ticks)
        return list(zip(times[rows].tolist(), names, strict=True))
