"""Trains the GTN that names the site's state, on the recording's labels."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from ...core.arrays import Ints, Singles
from ...core.bundle import Bundle
from ...core.errors import InputError
from ...core.manifest import StatesSpec
from ...gateway.ingest.signals import Ticks
from ...gateway.models.naming import state_windows
from ...gateway.models.network import Snapshots
from ..data.recording import Labels
from ..models.gtn import Design, GatedTransformer, fit_gtn
from .network import CHUNK

MAX_STATES, LONGEST_WINDOW, STEPS = 100, 25, 600
VALUES = 1 << 25  # at most, in all the windows that it trains on
# The same state looks scaled and offset on another machine or another person.
DESIGN = Design(width=48, gain=0.15, offset=0.3)


def train_state_gtn(
    bundle: Bundle, ticks: Ticks, labels: Labels
) -> tuple[GatedTransformer, Tensor, StatesSpec]:
    names, states = np.unique(labels.at(ticks.times), return_inverse=True)
    if len(names) > MAX_STATES:
        raise InputError(
            f"the label has {len(names):,} values; it should name at most {MAX_STATES} states"
        )
    # A window must be short beside the time that a state lasts, or most would hold two.
    stays = np.diff(np.flatnonzero(np.diff(states, prepend=-1, append=-1)))
    window = int(np.clip(np.median(stays) // 4, 1, LONGEST_WINDOW))
    every = 1 + (ticks.signals.size + ticks.residuals.size) * window // VALUES
    rows = sliding_window_view(np.arange(len(states)), window)[::every]  # (windows, window)
    snapshots, parts = Snapshots(bundle), np.array_split(rows, 1 + rows.size // CHUNK)
    windows = torch.from_numpy(np.concatenate([_windows(snapshots, ticks, part) for part in parts]))
    model = fit_gtn(windows, torch.tensor(states[rows[:, -1]]), len(names), STEPS, "states", DESIGN)
    return model, windows, StatesSpec(tuple(names.tolist()), window)


def _windows(snapshots: Snapshots, ticks: Ticks, rows: Ints) -> Singles:
    """Only these, since the features of a whole long recording take gigabytes."""
    chosen, window = ticks.take(rows.ravel()), rows.shape[1]
    return state_windows(snapshots(chosen), window)[::window]
