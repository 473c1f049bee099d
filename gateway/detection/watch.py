"""Follows every series in every view, and blames one signal for each departure.

A series' *contrast* is how far its recent mean lies from its baseline, and its *strain* is that
over its limit. Baselines follow whatever is slower than they are, which is how seasons pass
unnoticed. A strain over 1 makes a signal a *suspect*: its baselines stop, so that a lasting fault
stays visible, and its spill is taken out of its neighbours' surprises, so that they are not
blamed in turn.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.bundle import BASELINES, PEAKS, Bundle
from .blame import Suspect, blame
from .causes import by_cause, find_cause, is_event, recovered
from .limits import Limits, Peaks
from .network import IMPUTATION_PASSES, Predictor
from .recovery import distance, wander
from .series import Series
from .spill import Spill
from .views import Views


@dataclass
class Memory:
    views: Views
    peaks: Peaks
    suspects: list[Suspect] = field(default_factory=list[Suspect])
    causes: int = 0  # so far

    @classmethod
    def fresh(cls, bundle: Bundle) -> Self:
        views = Views.fresh(bundle.manifest.watch, bundle.array(BASELINES))
        return cls(views, Peaks.fresh(bundle.array(PEAKS)))


class Watch:
    def __init__(self, bundle: Bundle, memory: Memory, series: Series, predict: Predictor) -> None:
        self.memory, self.series, self._predict = memory, series, predict
        self._spec = bundle.manifest.watch
        self.limits = Limits(memory.peaks, bundle.array(PEAKS), self._spec)
        self._signals = np.arange(series.layout.signals)
        self._smallest = series.layout.each_channel("matters", 0.0) / predict.scale
        self._downward = np.where(series.two_sided, -1.0, 0.0)
        self._everything = np.ones(series.count, np.bool_)
        self._note_suspects()
        # As of the last step, and without spill:
        self.departures = self.contrast = np.zeros_like(self.limits.values)  # (views, series)
        self.strain = np.zeros(series.count)  # the highest of each series' views
        self.excess = np.zeros(len(self._signals))  # each surprise, over its baseline

    def step(self, values: Floats, elapsed: int) -> tuple[list[Suspect], list[Suspect]]:
        """Take one tick's series. Returns the new suspects and the cleared ones."""
        views, seen = self.memory.views, self._everything
        if np.count_nonzero(np.isnan(values)):
            values, seen = self._fill_gaps(values)
        views.advance(self._without_spill(values), seen, elapsed)
        cleared = self._clear(seen) if self.memory.suspects else []

        while (strain := self._measure(seen & ~self._tainted)).max() > 1:
            self._hold(blame(strain, self.departures, self.series, self._suspected))
        blamed = [one for one in self.memory.suspects if not one.told and self._matters(one)]
        for suspect in blamed:
            suspect.told = True
        self.limits.note(self.contrast)

        self.strain = strain.max(axis=0)
        self.excess = values[self.series.surprise] - self._usual_surprise()
        if self.memory.suspects:
            self.excess += self._spill.on(self.excess)
            for suspect in self.memory.suspects:
                at = suspect.view, suspect.series
                self.strain[suspect.signal] = abs(self.departures[at]) / self.limits.values[at]
        views.baseline.add(self._without_spill(values), seen & ~self._tainted)
        return blamed, cleared

    def accept(self, nodes: Bools) -> list[Suspect]:
        """Take what these nodes do now for normal. Returns their suspects, which are cleared."""
        owner = self.series.layout.owner
        cleared = [suspect for suspect in self.memory.suspects if nodes[owner[suspect.signal]]]
        self._release(cleared)
        self.memory.views.restart(self.series.around(nodes) & ~self._tainted, anchored=False)
        return cleared

    def _without_spill(self, values: Floats) -> Floats:
        """With suspects, this gives a row for each view, as each has its own baselines."""
        if not self.memory.suspects:
            return values
        baselines, surprise = self.memory.views.baseline.mean, self.series.surprise
        rows = values[None].repeat(len(baselines), axis=0)
        rows[:, surprise] += self._spill.on(values[surprise] - baselines[:, surprise])
        return rows

    def _measure(self, heeded: Bools) -> Floats:
        self.departures = self.memory.views.departures()
        signed = self.departures * self.memory.views.trust() * heeded
        self.contrast = np.maximum(signed, signed * self._downward)
        return self.contrast / self.limits.values

    def _matters(self, suspect: Suspect) -> bool:
        """Whether it is off by as much as the user cares about. Until then it is held quietly."""
        own = [suspect.signal, *[suspect.series] * (suspect.series < self.series.sphere.start)]
        size = np.abs(self.departures[[0, suspect.view]][:, own]).max()
        return size >= self._smallest[suspect.signal]

    def _hold(self, suspect: Suspect) -> None:
        """Make it a suspect, and take its spill out of the recent means after the fact."""
        surprise = self.series.surprise
        before = self._spill.of(self.departures[:, surprise])
        self.limits.note_crossing(suspect.view, suspect.series)
        memory, view = self.memory, self._spec.views[suspect.view]
        touched = bool(self._spill.touched[suspect.signal])
        known = find_cause(suspect, view, touched, memory.suspects, self.series.layout)
        memory.causes += 1
        suspect.cause = known or memory.causes
        memory.suspects.append(suspect)
        self._note_suspects()
        after = self._spill.on(self.departures[:, surprise] - before)
        self.memory.views.recent.mean[:, surprise] += after - before

    def _clear(self, seen: Bools) -> list[Suspect]:
        memory, series = self.memory, self.series
        cleared: list[Suspect] = []
        for cause in by_cause(memory.suspects):
            event = is_event(cause, series.layout)
            for suspect in cause:
                on_surprise = suspect.series == suspect.signal
                if self._spill.murky[suspect.signal] if on_surprise else event:
                    suspect.series = series.level.start + suspect.signal
                away = distance(suspect, memory.views, series) if seen[suspect.series] else None
                suspect.follow(away, wander(suspect, memory.peaks, self._spec))
            back = recovered(cause, series.layout, self._spec)
            self._release(back)
            cleared += back
            if event and back == cause:  # the nodes' relations were upset, and are learned anew
                owners = [series.layout.owner[suspect.signal] for suspect in back]
                nodes = np.isin(np.arange(series.layout.nodes), owners)
                memory.views.restart(series.around(nodes) & ~self._tainted, anchored=True)
        return cleared

    def _release(self, cleared: list[Suspect]) -> None:
        views, surprise = self.memory.views, self.series.surprise
        for suspect in cleared:
            # The views up to its own have caught up with the present, so what is left of its
            # error there is now normal. The recent means of the others still hold the fault.
            # The longest baseline is the anchor to training, and only ever moves by learning.
            gaps, settled = views.departures(), min(suspect.view + 1, len(self._spec.views) - 1)
            left = self._spill.of(gaps[:settled, surprise] * (self._signals == suspect.signal))
            tainted, murky = self._tainted, self._spill.murky
            self.memory.suspects.remove(suspect)
            self._note_suspects()
            freed = tainted & ~self._tainted
            views.shift(slice(settled), surprise, -left)
            views.baseline.mean[:settled] += gaps[:settled] * freed
            views.recent.mean[settled:] -= gaps[settled:] * freed
            views.restart(np.flatnonzero(freed[surprise] & murky), anchored=True)

    def _note_suspects(self) -> None:
        series, suspects = self.series, self.memory.suspects
        self._view_of = np.full(len(self._signals), -1)
        for suspect in suspects:
            self._view_of[suspect.signal] = suspect.view
        self._suspected = self._view_of >= 0
        noise = self.limits.trained[0, series.surprise].clip(max=1e6)
        self._spill = Spill([suspect.signal for suspect in suspects], self._predict, noise)
        self._tainted = series.tainted_by(self._suspected)
        self._tainted[series.surprise] |= self._spill.murky

    def _usual_surprise(self) -> Floats:
        """By the view that blamed a signal, and by the longest for the others."""
        return self.memory.views.baseline.mean[self._view_of, self._signals]

    def _fill_gaps(self, values: Floats) -> tuple[Floats, Bools]:
        """The series as they would be if each missing signal had its usual surprise, and which
        of them mean anything."""
        seen, surprise = ~np.isnan(values), self.series.surprise
        values, missing = np.where(seen, values, 0.0), ~seen[surprise]
        if not missing.any():
            return values, seen
        recently = self.memory.views.baseline.mean[0, surprise]
        usual = np.where(self._suspected, self._usual_surprise(), recently)
        # What was imputed from a suspect has its error too, and passes it on.
        for _ in range(IMPUTATION_PASSES if self.memory.suspects else 1):
            excess = values[surprise] - usual
            wrong = (excess + self._spill.on(excess)) * missing
            values[surprise] += self._predict(wrong[None])[0] - wrong
        return values, seen & ~self.series.blind_without(missing)
