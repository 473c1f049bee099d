"""Trains the GTN that names faults, on faults injected into the user's recording."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Floats
from ..core.bundle import Bundle, encoder_file
from ..gateway.layout import Layout, Ticks
from ..gateway.naming import HISTORY, LOOKS, fault_windows
from ..gateway.network import Predictor
from ..gateway.symptoms import UNKNOWN
from .encoders import Frames
from .faults import SIZES, spoil
from .models.gtn import GatedTransformer, fit_gtn

KINDS = (*SIZES, UNKNOWN)
CASES, FAULT_STEPS = 6000, 800


def train_fault_gtn(
    bundle: Bundle, nodes: Sequence[Frames], ticks: Ticks, rng: np.random.Generator
) -> tuple[GatedTransformer, Tensor]:
    """Returns the model and the windows that it trained on."""
    layout, predict = Layout(bundle.manifest), Predictor(bundle)
    features = predict.features(predict.levels(ticks.signals), ticks.residuals)
    expected = predict(features[:, : layout.signals])
    owners = np.sort(rng.integers(layout.nodes, size=CASES))
    kinds = rng.integers(len(KINDS), size=CASES)
    histories: list[Floats] = []
    for node in np.unique(owners).tolist():
        spec, frames, own = layout.specs[node], nodes[node], layout.columns[node]
        encode = bundle.model(encoder_file(node))
        first, stop = np.searchsorted(frames.times, [ticks.times[0], ticks.times[-1] + 1])
        for kind in kinds[owners == node].tolist():
            rows = rng.integers(min(first + HISTORY, stop - 1), stop) + np.arange(1 - HISTORY, 1)
            rows = rows.clip(0)
            healthy = frames.values[rows]
            readings = healthy.reshape(-1, len(spec.channels)).copy()
            index = int(rng.integers(len(spec.channels)))
            channel = spec.channels[index]
            _spoil_the_end(
                readings[:, index], KINDS[kind], channel.deviation, channel.resolution, rng
            )
            code, residual, _, _ = encode(readings.reshape(HISTORY, -1))
            signals = (
                readings.reshape(HISTORY, -1, len(spec.channels)).mean(1) if spec.raw else code
            )
            level = (signals - predict.centre[own]) / predict.scale[own]
            at = np.searchsorted(ticks.times, frames.times[rows]).clip(0, len(expected) - 1)
            surprise = level - expected[at, own]
            if not spec.raw:  # the watch would blame the value of the code that moved most
                index = int(np.abs(code - encode(healthy)[0]).max(axis=0).argmax())
            histories.append(np.stack([surprise[:, index], level[:, index], residual]))
    windows = torch.tensor(fault_windows(np.stack(histories)))
    return fit_gtn(windows, torch.tensor(kinds), len(KINDS), FAULT_STEPS, "faults"), windows


def _spoil_the_end(
    values: Floats, kind: str, deviation: float, resolution: float, rng: np.random.Generator
) -> None:
    """Start a fault about as long ago as it would have begun when the gateway looks at it."""
    if kind == UNKNOWN:
        return
    slow = int(rng.integers(12, HISTORY - LOOKS[-1]))
    unnoticed = {"drift": slow, "stuck": slow, "spike": 0}.get(kind, int(rng.geometric(0.25)) - 1)
    age = min(HISTORY - 1, unnoticed + int(rng.choice(LOOKS, p=[0.2, 0.3, 0.5]))) + 1
    size = (
        SIZES[kind] * max(deviation, 4 * resolution) * 2 ** rng.uniform(-2, 1) * rng.choice([-1, 1])
    )
    start = len(values) - age * (len(values) // HISTORY)
    values[start:] = spoil(values[start:], kind, size, rng)
    if rng.random() < 0.5:  # a fault may come before or after the sensor's own rounding
        values[start:] = (
            values[0] + np.round((values[start:] - values[0]) / resolution) * resolution
        )
