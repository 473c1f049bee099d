"""One bundle's models over closed ticks: reports go in; scores, states and symptoms come out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..core.arrays import Floats, Ints, Singles
from ..core.bundle import Bundle
from ..core.messages import Evidence
from ..core.reports import records
from ..core.times import nearest_tick, to_datetime
from .alignment import Part
from .blame import Suspect
from .layout import Layout
from .naming import HISTORY, LOOKS, FaultNamer, StateNamer
from .network import Comparison, Network
from .results import Results, Scores, score_record
from .series import Series
from .symptoms import Diagnosis, Onset, Recovery, Symptom
from .watch import Memory, Watch


@dataclass
class Past:
    """All that a scorer remembers."""

    watch: Memory
    trail: Singles  # (HISTORY, 2 signals + nodes): surprises, levels and residuals
    levels: Floats  # (signals,), at the last tick
    features: Floats  # of the ticks that the state GTN still needs
    last_tick: int | None = None
    ticks: int = 0  # so far
    idle: int = 0  # ticks since a report last used this bundle
    looks: list[tuple[int, int]] = field(default_factory=list[tuple[int, int]])  # when, signal

    @classmethod
    def fresh(cls, bundle: Bundle, layout: Layout) -> Self:
        manifest, (s, n) = bundle.manifest, (layout.signals, layout.nodes)
        return cls(
            Memory.fresh(bundle),
            np.full((HISTORY, 2 * s + n), np.nan, np.float32),
            np.full(s, np.nan),
            np.zeros((manifest.states.window - 1 if manifest.states else 0, s + n)),
        )


def ticks_elapsed(times: Ints, tick: int, last_tick: int | None) -> Ints:
    numbers = nearest_tick(times, tick)
    return np.diff(numbers, prepend=numbers[0] if last_tick is None else last_tick).clip(1)


class Scorer:
    def __init__(self, bundle: Bundle, past: Past | None = None) -> None:
        manifest = bundle.manifest
        self.id, self._tick = bundle.id, manifest.tick
        self.layout = Layout(manifest)
        self.past = past or Past.fresh(bundle, self.layout)
        self._network = Network(bundle)
        self._predictor = self._network.predictor
        self._watch = Watch(bundle, self.past.watch, Series(self.layout), self._predictor)
        self._name_fault = FaultNamer(bundle)
        self._name_state = manifest.states and StateNamer(bundle, manifest.states)
        by_node = np.argsort(self._watch.series.node, kind="stable")
        self._by_node = by_node, np.unique(self._watch.series.node[by_node], return_index=True)[1]

    def run(self, times: Ints, parts: list[Part], results: Results) -> list[Symptom]:
        """Score the ticks at `times`, in which these parts are all that use this bundle."""
        past, watch, layout = self.past, self._watch, self.layout
        ticks = layout.gather(times, parts)
        comparison = self._network.compare(ticks)
        series = watch.series.of(comparison, ticks.scores, past.levels)
        elapsed = ticks_elapsed(times, self._tick, past.last_tick)
        latest = np.hstack([series[:, : watch.series.level.stop], ticks.residuals])
        trail = np.vstack([past.trail, latest], dtype=np.float32)

        symptoms: list[Symptom] = []
        excess, strain = np.empty_like(comparison.levels), np.empty_like(series)
        for row, gap in enumerate(elapsed.tolist()):
            blamed, cleared = watch.step(series[row], gap)
            excess[row], strain[row] = watch.excess, watch.strain
            if blamed or cleared or past.looks:
                moment = _Moment(row, int(times[row]), parts, trail[row + 1 : row + 1 + HISTORY])
                symptoms += self._symptoms(moment, blamed, cleared)

        expected = np.where(
            np.isnan(comparison.levels), comparison.expected, comparison.levels - excess
        )
        expected = expected * self._predictor.scale + self._predictor.centre
        order, starts = self._by_node
        strain = np.maximum.reduceat(strain[:, order], starts, axis=1)
        site = [a.astype(np.float32) for a in (comparison.scores, strain, expected)]
        with np.errstate(over="ignore"):
            actual = ticks.signals.astype(np.float32)
        results.scores += [self._scores(part, actual, *site) for part in parts]
        results.states += self._states(times, comparison)
        past.trail, past.levels = trail[-HISTORY:], comparison.levels[-1]
        past.last_tick = int(nearest_tick(times[-1:], self._tick)[0])
        past.ticks += len(times)
        past.idle = 0 if parts else past.idle + len(times)
        return symptoms

    def accept(self, nodes: Collection[str], time: int) -> list[Symptom]:
        cleared = self._watch.accept(np.array([spec.name in nodes for spec in self.layout.specs]))
        return [Recovery(time, self._key(suspect.signal)) for suspect in cleared]

    def _key(self, signal: int) -> str:
        return f"{self.id} {signal}"

    def _scores(
        self, part: Part, actual: Singles, network: Singles, strain: Singles, expected: Singles
    ) -> Scores:
        node, rows = self.layout.position[part.node], part.rows
        columns = self.layout.columns[node]
        frames, names = part.reports.frames, self.layout.names[node]
        own = (
            network[rows, node],
            strain[rows, node],
            actual[rows, columns],
            expected[rows, columns],
        )
        table = records(score_record(len(names)), frames["time"], frames["score"], *own)
        return Scores(part.node, names, table)

    def _states(self, times: Ints, comparison: Comparison) -> list[tuple[int, str]]:
        if not self._name_state:
            return []
        features = np.vstack([self.past.features, comparison.features])
        self.past.features = features[len(times) :]
        rows, names = self._name_state(features, self.past.ticks)
        return list(zip(times[rows].tolist(), names, strict=True))

    def _symptoms(
        self, moment: "_Moment", blamed: list[Suspect], cleared: list[Suspect]
    ) -> Iterator[Symptom]:
        past, layout = self.past, self.layout
        now = past.ticks + moment.row
        for suspect in cleared:
            yield Recovery(moment.time, self._key(suspect.signal))
        for suspect in blamed:
            evidence = self._evidence(moment, suspect)
            yield Onset(moment.time, self._key(suspect.signal), evidence, shared=suspect.shared)
            past.looks += [(now + delay, suspect.signal) for delay in LOOKS]
        for signal in [signal for when, signal in past.looks if when == now]:
            node = layout.owner[signal]
            history = moment.trail[:, [signal, layout.signals + signal, 2 * layout.signals + node]]
            kind, confidence, attention = self._name_fault(history.T.astype(float), moment.time)
            evidence = self._worst_channel(moment, node)
            yield Diagnosis(moment.time, self._key(signal), kind, confidence, evidence, attention)
        past.looks = [look for look in past.looks if look[0] > now]

    def _evidence(self, moment: "_Moment", suspect: Suspect) -> Evidence:
        layout, signal = self.layout, suspect.signal
        node, since = layout.owner[signal], to_datetime(moment.time)
        name, channel = layout.specs[node].name, layout.channel(signal)
        if channel is None:
            return self._worst_channel(moment, node) or Evidence(name, None, since)
        level = float(moment.trail[-1, layout.signals + signal])
        on_level = suspect.series == layout.signals + signal
        usual = self.past.watch.views.baseline.mean[suspect.view, layout.signals + signal]
        expected = usual if on_level else level - self._watch.excess[signal]
        values = np.array([level, expected]) * self._predictor.scale[signal]
        actual, expected = map(_rounded, values + self._predictor.centre[signal])
        company = "moved too" if suspect.shared else "steady"
        company = company if layout.specs[node].neighbours else None
        return Evidence(name, channel.name, since, actual, expected, channel.unit, company)

    def _worst_channel(self, moment: "_Moment", node: int) -> Evidence | None:
        """What a node that sends no readings said of this frame, if it found it unusual."""
        spec = self.layout.specs[node]
        for part in moment.parts:
            if part.node == spec.name:
                misfits = part.reports.misfits
                for _, index, *values in misfits[part.rows[misfits["row"]] == moment.row].tolist():
                    channel, (actual, expected) = spec.channels[index], map(_rounded, values)
                    since = to_datetime(moment.time)
                    return Evidence(spec.name, channel.name, since, actual, expected, channel.unit)
        return None


@dataclass(frozen=True)
class _Moment:
    row: int
    time: int
    parts: list[Part]
    trail: Singles


def _rounded(value: float) -> float | None:
    return float(f"{value:.6g}") if np.isfinite(value) else None
