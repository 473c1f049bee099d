"""Trains the GTN that names faults, on faults injected into the user's recording.

The gateway only asks it about what the watch has noticed. So each case is cut off where the watch
would have noticed it, and a case that it would not notice is dropped.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Floats, Ints
from ...core.bundle import PEAKS, Bundle, encoder_file
from ...core.manifest import Channel
from ...gateway.detection.layout import Layout, Ticks
from ...gateway.detection.limits import Limits, Peaks
from ...gateway.detection.naming import HISTORY, LOOKS, fault_windows
from ...gateway.detection.network import Predictor
from ...gateway.detection.views import Views
from ...gateway.symptoms import UNKNOWN
from ...node.health import HealthCheck
from ..faults import SIZES, spoil
from ..models.gtn import GatedTransformer, fit_gtn
from ..prepare.feedback import NamedFault
from .encoders import Frames
from .relations import chunks

KINDS = (*SIZES, UNKNOWN)
CASES, STEPS = 3600, 600
LASTS = 160  # ticks of a case after its fault begins; HISTORY healthy ones come before
ODD_RESIDUAL = 4.0  # deviations, at which a node's own score would give a fault away
NEAR_MISS = 0.6  # the strain from which a healthy stretch stands for a false alarm
LESSON = 30  # cases that a fault named by a person counts for


def train_fault_gtn(
    bundle: Bundle,
    nodes: Sequence[Frames],
    ticks: Ticks,
    named: Sequence[NamedFault],
    rng: np.random.Generator,
) -> tuple[GatedTransformer, Tensor]:
    """Returns the model and the windows that it trained on."""
    lens = _Lens(bundle, ticks)
    kinds, signals, lines = map(np.array, zip(*_cases(lens, nodes, rng), strict=True))
    strain = _strain(bundle, signals, lines)[:, HISTORY : -LOOKS[-1]]
    # Where nothing is wrong, the watch would notice the strangest moment.
    healthy = kinds == KINDS.index(UNKNOWN)
    noticed: list[int] = np.where(healthy[:, None], strain, strain > 1).argmax(axis=1).tolist()
    kept = np.flatnonzero(strain.max(axis=1) > np.where(healthy, NEAR_MISS, 1))
    examples = [
        (kinds[case], lines[case, :, end - HISTORY : end])
        for case in kept.tolist()
        for end in (HISTORY + noticed[case] + 1 + look for look in LOOKS)
    ]
    examples += [(KINDS.index(UNKNOWN), case[:, :HISTORY]) for case in lines[:32]]  # sheer calm
    examples += [example for fault in named for example in _lessons(lens, fault)] * LESSON
    labels, histories = map(np.array, zip(*examples, strict=True))
    windows = torch.tensor(fault_windows(histories))
    return fit_gtn(windows, torch.tensor(labels), len(KINDS), STEPS, "faults"), windows


class _Lens:
    """Shows one node's readings as the gateway would see them, among its healthy neighbours."""

    def __init__(self, bundle: Bundle, ticks: Ticks) -> None:
        self.layout, self.times, self.frame = (
            Layout(bundle.manifest),
            ticks.times,
            bundle.manifest.frame,
        )
        self._predict = predict = Predictor(bundle)
        filled = (predict.features(predict.levels(c.signals), c.residuals) for c in chunks(ticks))
        self._expected = np.vstack([predict(part[:, : self.layout.signals]) for part in filled])
        self._model = lru_cache(maxsize=1)(bundle.model)

    def __call__(
        self, node: int, channel: int, times: Ints, readings: Floats
    ) -> tuple[int, Floats]:
        """The signal to blame for the channel; and its surprise, its level and the residual.

        `readings` is (frames, readings a frame, channels), and its first HISTORY are healthy.
        """
        own, predict, raw = self.layout.columns[node], self._predict, self.layout.specs[node].raw
        code, residual, _, _ = self._model(encoder_file(node))(readings.reshape(len(times), -1))
        levels = ((readings.mean(axis=1) if raw else code) - predict.centre[own]) / predict.scale[
            own
        ]
        surprises = (
            levels
            - self._expected[np.searchsorted(self.times, times).clip(0, len(self.times) - 1), own]
        )
        if not raw:
            moved = np.abs(surprises - surprises[:HISTORY].mean(axis=0)).max(axis=0)
            channel = int((moved / (surprises[:HISTORY].std(axis=0) + 1e-6)).argmax())
        return own.start + channel, np.stack([surprises[:, channel], levels[:, channel], residual])


def _cases(
    lens: _Lens, nodes: Sequence[Frames], rng: np.random.Generator
) -> Iterator[tuple[int, int, Floats]]:
    length = HISTORY + LASTS
    counts: list[int] = rng.multinomial(CASES, np.full(len(nodes), 1 / len(nodes))).tolist()
    for node, (spec, frames) in enumerate(zip(lens.layout.specs, nodes, strict=True)):
        first, stop = map(int, frames.times.searchsorted([lens.times[0], lens.times[-1] + 1]))
        for _ in range(counts[node]):
            kind, channel = int(rng.integers(len(KINDS))), int(rng.integers(len(spec.channels)))
            end = int(rng.integers(min(first + length, stop), stop + 1))
            rows = np.maximum(np.arange(end - length, end), 0)
            readings = frames.values[rows].reshape(length, lens.frame, -1)
            after = readings[HISTORY:, :, channel]
            after[:] = _spoiled(after.ravel(), KINDS[kind], spec.channels[channel], rng).reshape(
                LASTS, -1
            )
            yield kind, *lens(node, channel, frames.times[rows], readings)


def _lessons(lens: _Lens, fault: NamedFault) -> Iterator[tuple[int, Floats]]:
    track, node, frame = fault.track, lens.layout.position[fault.node], lens.frame
    if fault.kind in KINDS and lens.times[0] <= fault.opened <= lens.times[-1]:
        end = int(np.searchsorted(track.times, fault.opened, "right")) + LOOKS[-1] * frame
        rows = np.arange(end - (HISTORY + LOOKS[-1]) * frame, end).clip(0, len(track.times) - 1)
        held, _ = HealthCheck(lens.layout.specs[node].channels).run(track.values[rows])
        times, readings = (
            track.times[rows[frame - 1 :: frame]],
            held.reshape(-1, frame, held.shape[1]),
        )
        _, lines = lens(node, track.channels.index(fault.channel), times, readings)
        yield from ((KINDS.index(fault.kind), lines[:, look : look + HISTORY]) for look in LOOKS)


def _spoiled(values: Floats, kind: str, channel: Channel, rng: np.random.Generator) -> Floats:
    if kind == UNKNOWN:
        return values
    size = SIZES[kind] * max(channel.deviation, 4 * channel.resolution) * 2 ** rng.uniform(-2, 2)
    spoiled = spoil(values, kind, size * rng.choice([-1, 1]), rng)
    if rng.random() < 0.5:  # a fault may come before or after the sensor's own rounding
        return values + np.round((spoiled - values) / channel.resolution) * channel.resolution
    return spoiled


def _strain(bundle: Bundle, signals: Ints, lines: Floats) -> Floats:
    """What the watch would make of each case, tick by tick: (cases, ticks)."""
    spec, trained, layout = bundle.manifest.watch, bundle.array(PEAKS), Layout(bundle.manifest)
    surprise, level, residual = lines.transpose(1, 0, 2)
    series = np.vstack([surprise, np.abs(np.diff(level, prepend=level[:, :1]))])
    columns = np.append(signals, signals + 2 * layout.signals)
    limits = Limits(Peaks.fresh(trained), trained, spec).values[:, columns]
    views = Views.fresh(spec, series[:, :HISTORY].mean(axis=1))
    seen = np.ones(len(series), np.bool_)
    strain = np.empty_like(series)
    for tick, values in enumerate(series.T):
        views.advance(values, seen, 1)
        strain[:, tick] = (np.abs(views.departures()) * views.trust() / limits).max(axis=0)
        views.baseline.add(values, seen)
    coded = np.array([not spec.raw for spec in layout.specs])[layout.owner[signals]]
    odd = (residual - residual[:, :HISTORY].max(axis=1, keepdims=True)) / ODD_RESIDUAL
    return np.maximum(strain.reshape(2, *level.shape).max(axis=0), odd * coded[:, None])
