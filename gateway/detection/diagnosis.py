"""Puts a suspect into words: which channel, since when, how far off, and what kind of fault."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Floats, hold
from ...core.bundle import Bundle
from ...core.messages import Evidence
from ...core.times import EARLIEST, to_datetime
from ..ingest.alignment import Part
from ..symptoms import Diagnosis, Onset, Recovery, Symptom
from .blame import Suspect
from .naming import HISTORY, LOOKS, FaultNamer
from .network import Predictor
from .trail import STRIDE, Trail
from .watch import Watch


@dataclass
class Look:
    """A suspect's appointment with the GTN."""

    due: int  # by the trail's count of ticks
    signal: int
    coarse: bool


@dataclass
class Notes:
    trail: Trail  # surprises, levels and residuals
    looks: list[Look] = field(default_factory=list[Look])


@dataclass(frozen=True)
class Moment:
    """One tick among those being scored."""

    time: int
    row: int
    parts: list[Part]


class Diagnostician:
    def __init__(self, bundle: Bundle, notes: Notes, watch: Watch, predictor: Predictor) -> None:
        self._id, self._tick, self._name = bundle.id, bundle.manifest.tick, FaultNamer(bundle)
        self._notes, self._watch, self._predictor = notes, watch, predictor
        self._layout, self._views = watch.series.layout, bundle.manifest.watch.views

    def recoveries(self, cleared: list[Suspect], time: int) -> list[Symptom]:
        return [Recovery(time, self._key(suspect.signal)) for suspect in cleared]

    def examine(self, blamed: list[Suspect], moment: Moment) -> Iterator[Symptom]:
        """The new suspects' onsets, and the diagnoses that are due."""
        notes, now = self._notes, self._notes.trail.ticks
        for suspect in blamed:
            ticks_ago = self._began(suspect)
            evidence = self._evidence(
                suspect, moment, max(EARLIEST, moment.time - ticks_ago * self._tick)
            )
            yield Onset(
                moment.time,
                self._key(suspect.signal),
                evidence,
                role=suspect.role,
                cause=f"{self._id} {suspect.cause}",
            )
            notes.looks += [
                Look(now + delay, suspect.signal, ticks_ago > HISTORY) for delay in LOOKS
            ]
        for look in (look for look in notes.looks if look.due == now):
            signals, node = self._layout.signals, int(self._layout.owner[look.signal])
            lines = [look.signal, signals + look.signal, 2 * signals + node]
            history, step = (
                notes.trail.read(lines, coarse=look.coarse),
                STRIDE if look.coarse else 1,
            )
            kind, confidence, attention = self._name(history, moment.time, step * self._tick)
            evidence = self._worst_channel(node, moment, moment.time)
            yield Diagnosis(
                moment.time, self._key(look.signal), kind, confidence, evidence, attention
            )
        notes.looks = [look for look in notes.looks if look.due > now]

    def _key(self, signal: int) -> str:
        return f"{self._id} {signal}"

    def _began(self, suspect: Suspect) -> int:
        """How many ticks ago its surprise or its level was last near the baseline."""
        views, trail = self._watch.memory.views, self._notes.trail
        view = self._views[suspect.view]
        if suspect.series >= self._watch.series.level.stop:
            return min(view.recent, HISTORY) - 1
        usual = views.baseline.mean[suspect.view, suspect.series]
        departure = self._watch.departures[suspect.view, suspect.series] or 1.0

        def ticks_ago(step: int) -> int:
            line = hold(trail.read([suspect.series], coarse=step > 1).T, np.array([usual]))[:, 0]
            # A view has forgotten whatever is much older than its baseline.
            near = (line[-1 - 2 * view.baseline // step :] - usual) / departure < 0.25
            # Noise crosses the baseline now and then, so most steps before must have been near.
            began = int(np.append(0, np.where(near, 1, -1).cumsum()).argmax())
            return step * max(0, len(near) - 1 - began)

        recently = ticks_ago(1)
        return recently if recently < 0.75 * HISTORY else max(recently, ticks_ago(STRIDE))

    def _evidence(self, suspect: Suspect, moment: Moment, since: int) -> Evidence:
        layout, signal = self._layout, suspect.signal
        node, channel = int(layout.owner[signal]), layout.channel(signal)
        spec, on_level = layout.specs[node], layout.signals + signal
        if channel is None:
            return self._worst_channel(node, moment, since) or Evidence(
                spec.name, None, to_datetime(since)
            )
        level = self._notes.trail.read([on_level])[0, -1]
        # Where the neighbours moved too, only its own past says what to expect.
        usual = self._watch.memory.views.baseline.mean[suspect.view, on_level]
        expected = usual if suspect.series == on_level else level - self._watch.excess[signal]
        values = (
            np.array([level, expected]) * self._predictor.scale[signal]
            + self._predictor.centre[signal]
        )
        # Of the neighbours, a whole node's score says nothing.
        told = spec.neighbours and suspect.series < self._watch.series.sphere.start
        company = ("steady" if suspect.role == "alone" else "moved too") if told else None
        return Evidence(
            spec.name, channel.name, to_datetime(since), *_rounded(values), channel.unit, company
        )

    def _worst_channel(self, node: int, moment: Moment, since: int) -> Evidence | None:
        """What a node that sends no readings said of this frame, if it found it unusual."""
        spec = self._layout.specs[node]
        for part in (part for part in moment.parts if part.node == spec.name):
            misfits = part.reports.misfits
            for _, index, *values in misfits[part.rows[misfits["row"]] == moment.row].tolist():
                channel = spec.channels[int(index)]
                numbers = _rounded(np.array(values))
                return Evidence(spec.name, channel.name, to_datetime(since), *numbers, channel.unit)
        return None


def _rounded(values: Floats) -> tuple[float | None, float | None]:
    actual, expected = (float(f"{v:.6g}") if np.isfinite(v) else None for v in values.tolist())
    return actual, expected
