"""Trains the GTN that names faults, on faults injected into the user's recording.

The gateway only asks it about a fault that has opened. So each case is cut off where its error has
grown to about the signal's limit, and a case whose error never does is dropped.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Floats, Ints, hold
from ...core.bundle import Bundle, encoder_file
from ...core.manifest import Channel
from ...gateway.evidence.kinds import ROWS
from ...gateway.evidence.neighbours import Neighbours
from ...gateway.evidence.own_past import OwnPast
from ...gateway.models.layout import Layout
from ...gateway.models.naming import HISTORY, LOOKS, fault_windows
from ...node.health import HealthCheck
from ..faults import SIZES, spoil
from ..models.gtn import GatedTransformer, fit_gtn
from ..prepare.feedback import NamedFault
from .encoders import Frames
from .warm_start import Replayed

KINDS = tuple(SIZES)
CASES, STEPS = 3000, 600
LASTS = 160  # ticks of a case after its fault begins; HISTORY healthy ones come before
NOTICED = 1.0, 3.0  # of a signal's usual daily peak: the errors at which faults mostly open
LESSON = 30  # cases that a fault named by a person counts for


def train_fault_gtn(
    bundle: Bundle,
    nodes: Sequence[Frames],
    replayed: Replayed,
    named: Sequence[NamedFault],
    rng: np.random.Generator,
) -> tuple[GatedTransformer, Tensor]:
    """Returns the model and the windows that it trained on."""
    lens = _Lens(bundle, replayed)
    examples = [*_cases(lens, nodes, rng)]
    examples += [example for fault in named for example in _lessons(lens, fault)] * LESSON
    labels, histories = map(np.array, zip(*examples, strict=True))
    windows = torch.tensor(fault_windows(histories))
    return fit_gtn(windows, torch.tensor(labels), len(KINDS), STEPS, "faults"), windows


class _Lens:
    """Shows one node's readings as the gateway would see them, among its healthy neighbours."""

    def __init__(self, bundle: Bundle, replayed: Replayed) -> None:
        self.layout, self.frame = Layout(bundle.manifest), bundle.manifest.frame
        self.times, self._healthy = replayed.ticks.times, replayed.ticks.signals
        self._expected = hold(self._healthy - replayed.residuals, np.zeros(self.layout.signals))
        self._model = lru_cache(maxsize=1)(bundle.model)
        peaks = replayed.start.signals.peaks.usual
        self.usual = np.nan_to_num(np.fmin(peaks[ROWS[Neighbours]][1], peaks[ROWS[OwnPast]][1]))

    def __call__(
        self, node: int, channel: int, times: Ints, readings: Floats
    ) -> tuple[int, Floats, Floats]:
        """The signal that shows the channel best; its lines as the gateway's trail has them; and
        its error. `readings` is (frames, readings a frame, channels)."""
        own, raw = self.layout.columns[node], self.layout.specs[node].raw
        code, residual, _, _ = self._model(encoder_file(node))(readings.reshape(len(times), -1))
        values = readings.mean(axis=1) if raw else code
        own = slice(own.start, own.start + values.shape[1])  # without what follows a code
        rows = np.searchsorted(self.times, times).clip(0, len(self.times) - 1)
        errors = np.nan_to_num(values - self._healthy[rows, own])
        if not raw:
            channel = int((np.abs(errors).max(axis=0) / (self.usual[own] + 1e-6)).argmax())
        signal, value = own.start + channel, values[:, channel]
        return (
            signal,
            np.stack([value - self._expected[rows, signal], value, residual]),
            errors[:, channel],
        )


def _cases(
    lens: _Lens, nodes: Sequence[Frames], rng: np.random.Generator
) -> Iterator[tuple[int, Floats]]:
    length = HISTORY + LASTS
    counts: list[int] = rng.multinomial(CASES, np.full(len(nodes), 1 / len(nodes))).tolist()
    for node, (spec, frames) in enumerate(zip(lens.layout.specs, nodes, strict=True)):
        first, stop = map(int, frames.times.searchsorted([lens.times[0], lens.times[-1] + 1]))
        for case in range(counts[node]):
            kind, channel = int(rng.integers(len(KINDS))), int(rng.integers(len(spec.channels)))
            end = int(rng.integers(min(first + length, stop), stop + 1))
            rows = np.maximum(np.arange(end - length, end), 0)
            readings = frames.values[rows].reshape(length, lens.frame, -1)
            after = readings[HISTORY:, :, channel]
            spoiled = _spoiled(after.ravel(), KINDS[kind], spec.channels[channel], rng)
            after[:] = spoiled.reshape(LASTS, -1)
            signal, lines, errors = lens(node, channel, frames.times[rows], readings)
            visible = (
                np.abs(errors[HISTORY : -LOOKS[-1]]) > rng.uniform(*NOTICED) * lens.usual[signal]
            )
            if visible.any() or not case:  # every node gives a case, however noisy it is
                opened = int(visible.argmax()) + 1
                yield from ((kind, lines[:, at : at + HISTORY]) for at in np.add(opened, LOOKS))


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
        _, lines, _ = lens(node, track.channels.index(fault.channel), times, readings)
        yield from ((KINDS.index(fault.kind), lines[:, look : look + HISTORY]) for look in LOOKS)


def _spoiled(values: Floats, kind: str, channel: Channel, rng: np.random.Generator) -> Floats:
    size = SIZES[kind] * max(channel.deviation, 4 * channel.resolution) * 2 ** rng.uniform(-2, 2)
    spoiled = spoil(values, kind, size * rng.choice([-1, 1]), rng)
    if rng.random() < 0.5:  # a fault may come before or after the sensor's own rounding
        return values + np.round((spoiled - values) / channel.resolution) * channel.resolution
    return spoiled
