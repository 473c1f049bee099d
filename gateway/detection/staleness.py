"""Baselines and limits follow slow change without a word. This says when they have gone far."""

import numpy as np

from .network import Predictor
from .watch import Watch

WIDER = 2.0  # times its trained value, for a typical limit of a node


def staleness(watch: Watch, predictor: Predictor) -> dict[str, str]:
    series, layout, limits = watch.series, watch.series.layout, watch.limits
    moved = watch.memory.views.baseline.mean[-1, series.surprise]  # it was zero in training
    far = np.abs(moved) / limits.trained[-1, series.surprise]
    widened = (limits.values / limits.trained)[:, series.surprise].mean(axis=0)
    notes: dict[str, str] = {}
    for signal in np.flatnonzero((far > 1) | (widened > WIDER)).tolist():
        node, channel = layout.owner[signal], layout.channel(signal)
        name, unit = (channel.name, channel.unit) if channel else ("its code", "")
        shift = f"{moved[signal] * predictor.scale[signal]:+.3g} {unit}".strip()
        change = (
            f"has moved by {shift} against its neighbours"
            if far[signal] > 1
            else "varies much more"
        )
        notes[layout.specs[node].name] = (
            f"the model is stale, so retrain: {name} {change} since training"
        )
    return notes
