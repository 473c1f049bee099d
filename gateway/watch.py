"""Follows every series at several time scales, and blames one signal for each departure.

A *view* sets a series' recent mean against a longer baseline. Its *strain* is their difference,
in units of how far that difference strayed in training. Baselines follow whatever is slower than
they are, which is how seasons pass unnoticed. Strain over the threshold makes a signal a
*suspect*: its baselines stop, so that a lasting fault stays visible, and its effect is taken out
of its neighbours' surprises, so that they are not blamed in turn.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.manifest import WatchSpec
from .averages import Averages
from .layout import Layout
from .network import Predictor
from .series import Series

CALM = 8  # ticks back near the baseline that clear a suspect
LOST = 1000  # ticks without a value that clear it too: the checks speak for it by then
WANDER = 2.0  # spreads by which a healthy series may have moved while its baseline stood still


@dataclass
class Suspect:
    signal: int
    series: int  # the one on which its recovery is judged
    view: int
    shared: bool  # its neighbours moved with it, or only a whole-node score moved
    peak: float = 0.0
    age: int = 0
    calm: int = 0
    lost: int = 0


@dataclass
class Memory:
    recent: Averages
    baseline: Averages
    suspects: list[Suspect] = field(default_factory=list[Suspect])

    @classmethod
    def fresh(cls, spec: WatchSpec, training_means: Floats) -> Self:
        spans = np.array(spec.views, dtype=np.float64)
        recent, baseline = (Averages.empty(column, len(training_means)) for column in spans.T)
        # The longest baseline starts from training, so a fault that is there at once is seen.
        baseline.mean[-1], baseline.weight[-1] = training_means, baseline.spans[-1]
        return cls(recent, baseline)


class Watch:
    def __init__(
        self, memory: Memory, layout: Layout, predict: Predictor, spreads: Floats, threshold: float
    ) -> None:
        self.memory, self.series = memory, Series(layout)
        self._layout, self._predict = layout, predict
        self._spreads, self._threshold = spreads, threshold
        self._downward = np.where(self.series.two_sided, -1.0, 0.0)
        self._everything = np.ones(self.series.count, np.bool_)
        self.strain = np.zeros_like(spreads)  # (views, series), after the last step
        self.excess = np.zeros(layout.signals)  # each surprise over its baseline, likewise
        self.peak_strain = np.zeros(self.series.count)  # over the views, suspects included
        self._tainted = np.zeros(self.series.count, np.bool_)
        self._note_suspects()

    def step(self, values: Floats, elapsed: int) -> tuple[list[Suspect], list[Suspect]]:
        """Take one tick's series. Returns the new suspects and the cleared ones."""
        recent, baseline = self.memory.recent, self.memory.baseline
        seen = self._everything
        if self.memory.suspects or np.isnan(values).any():
            values, seen = self._without_spill(values)
        recent.age(elapsed)
        baseline.age(elapsed)
        recent.add(values, seen)
        self.excess = values[self.series.surprise] - self._usual_surprise()

        cleared = self._clear(seen) if self.memory.suspects else []
        self._measure(seen & ~self._tainted)
        blamed: list[Suspect] = []
        while self.strain.max() > self._threshold:
            blamed.append(self._blame())
            self._measure(seen & ~self._tainted)
        self.peak_strain = self.strain.max(axis=0)
        for suspect in self.memory.suspects:
            at = suspect.view, suspect.series
            self.peak_strain[suspect.signal] = abs(self.departure(suspect)) / self._spreads[at]
        # The tick that reveals a fault is already spoiled by it.
        if not blamed:
            baseline.add(values, seen & ~self._tainted)
        return blamed, cleared

    def accept(self, nodes: Bools) -> list[Suspect]:
        """Take what these nodes do now for normal. Returns their suspects, which are cleared."""
        memory, layout = self.memory, self._layout
        cleared = [suspect for suspect in memory.suspects if nodes[layout.owner[suspect.signal]]]
        memory.suspects = [suspect for suspect in memory.suspects if suspect not in cleared]
        self._note_suspects()
        around = nodes | layout.leans_on[:, nodes].any(axis=1)
        anew = around[self.series.node] & ~self._tainted
        memory.recent.weight[:, anew] = memory.baseline.weight[:, anew] = 0
        return cleared

    def departure(self, suspect: Suspect) -> float:
        """How far the suspect's series lies from its baseline."""
        at = suspect.view, suspect.series
        return float(self.memory.recent.mean[at] - self.memory.baseline.mean[at])

    def _measure(self, seen: Bools) -> None:
        recent, baseline = self.memory.recent, self.memory.baseline
        # Means that rest on few values are noisier than those of training.
        filled = np.minimum(recent.weight, baseline.weight / 4) / recent.spans
        signed = (recent.mean - baseline.mean) * np.sqrt(filled) * (seen / self._spreads)
        self.strain = np.maximum(signed, signed * self._downward)

    def _usual_surprise(self) -> Floats:
        return self.memory.baseline.mean[self._view_of, self._signal]

    def _without_spill(self, values: Floats) -> tuple[Floats, Bools]:
        """The series as they would be if suspects and missing signals were as expected."""
        seen = ~np.isnan(values)
        values = np.where(seen, values, 0.0)
        surprise = self.series.surprise
        missing = ~seen[surprise]
        wrong = self._suspected | missing
        # An imputed signal has no surprise at all, where the real one had its recent usual.
        recently = self.memory.baseline.mean[0, surprise]
        excess = values[surprise] - np.where(self._suspected, self._usual_surprise(), recently)
        spill = self._predict((excess * wrong)[None])[0]
        if len(self.memory.suspects) > 1:  # they spoil each other's surprises too
            spill = self._predict(((excess + spill * ~missing) * wrong)[None])[0]
        values[surprise] += spill
        return values, seen & ~(self.series.blind_without(wrong) if missing.any() else self._blind)

    def _blame(self) -> Suspect:
        series, layout = self.series, self._layout
        view, column = divmod(int(self.strain.argmax()), series.count)
        strain, node = self.strain[view], series.node[column]
        surprise, level = strain[series.surprise], strain[series.level]
        if column >= series.sphere.start:
            own = (layout.owner == node) & ~self._suspected
        else:
            own = self._signal == column % layout.signals
        # One bad signal strains its neighbours as well. It stands out by having moved itself.
        relative = column < series.surprise.stop or column >= series.network.start
        rivals = layout.leans_on[node][layout.owner] & (surprise > self._threshold / 2) & relative
        signal = int(np.where(own | rivals, surprise**2 + level**2, -1).argmax())

        recent, baseline = self.memory.recent, self.memory.baseline
        moved = np.abs(recent.mean[view] - baseline.mean[view])
        alone = moved[signal] > moved[series.level][signal] / 2
        singled_out = bool(not own[signal] or (alone and surprise[signal] > self._threshold / 2))
        rough = series.roughness.start <= column < series.roughness.stop
        judged_on = signal if singled_out else column
        suspect = Suspect(signal, judged_on, view, shared=not singled_out and not rough)
        suspect.peak = abs(self.departure(suspect))
        self.memory.suspects.append(suspect)
        self._note_suspects()

        # Mend the neighbours' means, as if this signal had been left out all along.
        usual = baseline.mean[view, signal]
        for averages in (recent, baseline):
            excess = (averages.mean[:, [signal]] - usual) * (self._signal == signal)
            averages.mean[:, series.surprise] += self._predict(excess)
        return suspect

    def _clear(self, seen: Bools) -> list[Suspect]:
        spans = self.memory.baseline.spans[:, 0]
        for suspect in self.memory.suspects:
            suspect.age += 1
            suspect.lost = 0 if seen[suspect.series] else suspect.lost + 1
            if not suspect.lost:
                distance = float(
                    max(d := self.departure(suspect), d * self._downward[suspect.series])
                )
                suspect.peak = max(suspect.peak, distance)
                outlived = max(suspect.view, int(spans.searchsorted(suspect.age)) - 1)
                wander = WANDER * self._spreads[suspect.view : outlived + 1, suspect.series].max()
                suspect.calm = suspect.calm + 1 if distance < max(suspect.peak / 3, wander) else 0
        cleared = [s for s in self.memory.suspects if s.calm >= CALM or s.lost >= LOST]
        if cleared:
            self.memory.suspects = [s for s in self.memory.suspects if s not in cleared]
            self._note_suspects()
        return cleared

    def _note_suspects(self) -> None:
        signals, recent = self._layout.signals, self.memory.recent
        self._signal = np.arange(signals)
        self._suspected = np.zeros(signals, np.bool_)
        self._view_of = np.full(signals, -1)
        for suspect in self.memory.suspects:
            self._suspected[suspect.signal], self._view_of[suspect.signal] = True, suspect.view
        tainted = self.series.tainted_by(self._suspected)
        freed = self._tainted & ~tainted  # their recent means still hold the fault
        recent.mean[:, freed], recent.weight[:, freed] = self.memory.baseline.mean[:, freed], 0
        self._tainted, self._blind = tainted, self.series.blind_without(self._suspected)
