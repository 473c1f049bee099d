"""Follows every series in every view, and blames one signal for each departure.

A series' *contrast* is how far its recent mean lies from its baseline, and its *strain* is that
over its limit. Baselines follow whatever is slower than they are, which is how seasons pass
unnoticed. A strain over 1 makes a signal a *suspect*: its baselines stop, so that a lasting fault
stays visible, and its effect is taken out of its neighbours' surprises, so that they are not
blamed in turn.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.bundle import BASELINES, PEAKS, Bundle
from .blame import Suspect, blame
from .limits import Limits, Peaks
from .network import Predictor
from .series import Series
from .views import Views

STALE = 14  # times that the variance of a stopped baseline grows over the horizon: once a day


@dataclass
class Memory:
    views: Views
    peaks: Peaks
    suspects: list[Suspect] = field(default_factory=list[Suspect])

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
        self._matters = series.layout.each_channel("matters", 0.0) / predict.scale
        self._downward = np.where(series.two_sided, -1.0, 0.0)
        self._everything = np.ones(series.count, np.bool_)
        self._tainted = ~self._everything
        self._note_suspects()
        # As of the last step:
        self.contrast = np.zeros_like(self.limits.values)
        self.strain = np.zeros(series.count)  # the highest of each series' views
        self.excess = np.zeros(len(self._signals))  # each surprise, over its baseline

    def step(self, values: Floats, elapsed: int) -> tuple[list[Suspect], list[Suspect]]:
        """Take one tick's series. Returns the new suspects and the cleared ones."""
        views, seen = self.memory.views, self._everything
        if self.memory.suspects or np.isnan(values).any():
            values, seen = self._without_spill(values)
        views.advance(values, seen, elapsed)
        self.excess = values[self.series.surprise] - self._usual_surprise()

        cleared = self._clear(seen) if self.memory.suspects else []
        blamed: list[Suspect] = []
        heeded = seen & ~self._tainted
        while (strain := self._measure(heeded)).max() > 1:
            suspect = blame(strain, views, self.series, self._suspected)
            if self._is_trifling(suspect):
                heeded[strain.argmax() % self.series.count] = False
            else:
                blamed.append(self._suspect(suspect))
                heeded &= ~self._tainted
        self.strain = strain.max(axis=0)
        for suspect in self.memory.suspects:
            at = suspect.view, suspect.series
            self.strain[suspect.signal] = abs(views.departure(*at)) / self.limits.values[at]
        self.limits.note(self.contrast)
        if not blamed:  # the tick that reveals a fault is already spoiled by it
            views.baseline.add(values, seen & ~self._tainted)
        return blamed, cleared

    def accept(self, nodes: Bools) -> list[Suspect]:
        """Take what these nodes do now for normal. Returns their suspects, which are cleared."""
        layout = self.series.layout
        cleared = [one for one in self.memory.suspects if nodes[layout.owner[one.signal]]]
        self._drop(cleared)
        around = nodes | layout.leans_on[:, nodes].any(axis=1)
        self.memory.views.restart(around[self.series.node] & ~self._tainted)
        return cleared

    def _measure(self, heeded: Bools) -> Floats:
        signed = self.memory.views.departures() * heeded
        self.contrast = np.maximum(signed, signed * self._downward)
        return self.contrast / self.limits.values

    def _is_trifling(self, suspect: Suspect) -> bool:
        """Whether the signal has moved by less than the user cares about, in every respect."""
        own = suspect.signal + len(self._signals) * np.arange(3)
        moved = max(abs(self.memory.views.departure(suspect.view, i)) for i in own.tolist())
        return moved < self._matters[suspect.signal]

    def _suspect(self, suspect: Suspect) -> Suspect:
        views, at = self.memory.views, (suspect.view, suspect.series)
        self.memory.suspects.append(suspect)
        self.memory.peaks.current[at] = self.limits.values[at]
        self._note_suspects()
        # Mend the neighbours' means, as if this signal had been left out all along.
        usual = views.baseline.mean[suspect.view, suspect.signal]
        for averages in (views.recent, views.baseline):
            excess = (averages.mean[:, [suspect.signal]] - usual) * (
                self._signals == suspect.signal
            )
            averages.mean[:, self.series.surprise] += self._predict(excess)
        return suspect

    def _clear(self, seen: Bools) -> list[Suspect]:
        views = self.memory.views
        for suspect in self.memory.suspects:
            # A baseline that stands still grows stale, first as the longer views say and then
            # like a random walk.
            outlived = max(
                suspect.view + 1, int(views.baseline.spans[:, 0].searchsorted(suspect.age))
            )
            wander = self.memory.peaks.mean[suspect.view : outlived, suspect.series].max()
            wander *= math.sqrt(1 + STALE * suspect.age / self._spec.horizon)
            signed = views.departure(suspect.view, suspect.series)
            distance = max(signed, signed * self._downward[suspect.series])
            suspect.follow(float(distance) if seen[suspect.series] else None, wander)
        cleared = [suspect for suspect in self.memory.suspects if suspect.cleared]
        self._drop(cleared)
        return cleared

    def _drop(self, cleared: list[Suspect]) -> None:
        if cleared:
            self.memory.suspects = [one for one in self.memory.suspects if one not in cleared]
            self._note_suspects()

    def _note_suspects(self) -> None:
        self._view_of = np.full(len(self._signals), -1)
        for suspect in self.memory.suspects:
            self._view_of[suspect.signal] = suspect.view
        self._suspected = self._view_of >= 0
        tainted = self.series.tainted_by(self._suspected)
        self.memory.views.forget_recent(self._tainted & ~tainted)  # they still hold the fault
        self._tainted, self._blind = tainted, self.series.blind_without(self._suspected)

    def _usual_surprise(self) -> Floats:
        """By the view that blamed a signal, and by the longest for the others."""
        return self.memory.views.baseline.mean[self._view_of, self._signals]

    def _without_spill(self, values: Floats) -> tuple[Floats, Bools]:
        """The series as they would be if suspects and missing signals were as expected."""
        seen = ~np.isnan(values)
        values = np.where(seen, values, 0.0)
        surprise = self.series.surprise
        missing = ~seen[surprise]
        wrong = self._suspected | missing
        # An imputed signal has no surprise at all, where the real one had its recent usual.
        recently = self.memory.views.baseline.mean[0, surprise]
        excess = values[surprise] - np.where(self._suspected, self._usual_surprise(), recently)
        spill = self._predict((excess * wrong)[None])[0]
        if len(self.memory.suspects) > 1:  # they spoil each other's surprises too
            spill = self._predict(((excess + spill * ~missing) * wrong)[None])[0]
        values[surprise] += spill
        return values, seen & ~(self.series.blind_without(wrong) if missing.any() else self._blind)
