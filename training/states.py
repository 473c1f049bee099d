"""Trains the GTN that names the site's state, on the recording's labels."""

import numpy as np
import torch
from torch import Tensor

from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.manifest import StatesSpec
from ..gateway.detection.layout import Ticks
from ..gateway.detection.naming import state_windows
from ..gateway.detection.network import Predictor
from .data.recording import Labels
from .models.gtn import Design, GatedTransformer, fit_gtn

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
    predict = Predictor(bundle)
    features = predict.features(predict.levels(ticks.signals), ticks.residuals)
    every = 1 + features.size * window // VALUES
    windows = torch.tensor(state_windows(features, window)[::every])
    latest = torch.tensor(states[window - 1 :: every])
    model = fit_gtn(windows, latest, len(names), STEPS, "states", DESIGN)
    return model, windows, StatesSpec(tuple(names.tolist()), window)
