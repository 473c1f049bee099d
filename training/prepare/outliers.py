"""The rows that a model is fitted without, though they are no faults: one rare frame is enough to
hide a tight relation between channels. The limits still learn from them."""

import numpy as np
import torch
from scipy.ndimage import median_filter

from ...core.arrays import Bools, Floats
from ..models.whitening import FINEST, whitener

AROUND = 9  # frames. What lasts for half of these is an operating mode, however rare
PASSES = 4  # at most; big glitches hide smaller ones
MOST = 0.2  # of the frames. Any more, and they are how this node behaves


def plausible(values: Floats, resolution: Floats | float) -> tuple[Floats, Floats]:
    """Bounds for each column, beyond which a value would outweigh all the others in a fit."""
    low, high = np.quantile(values, [0.005, 0.995], axis=0, method="nearest")
    margin = 2 * np.maximum(high - low, resolution)
    return low - margin, high + margin


def find_glitches(values: Floats, resolution: Floats) -> Bools:
    """The frames that are much harder to explain from all others than the frames around them."""
    scale = np.maximum(values.std(axis=0), resolution)
    x, floor = torch.tensor(values / scale), torch.tensor(resolution / scale) ** 2 + FINEST
    margin = 2 + 3 / x.shape[1] ** 0.5  # few values scatter more
    glitch = np.zeros(len(x), np.bool_)
    for _ in range(PASSES):
        fitted = x[torch.tensor(~glitch)]
        squares = ((x - fitted.mean(0)) @ whitener(fitted, floor)).square().sum(1).numpy()
        # A frame's leverage turns its distance into what it would be, had it been left out.
        leverage = np.where(glitch, 0, (squares + 1) / len(fitted)).clip(max=1 - 1e-12)
        distance = np.sqrt(squares / x.shape[1] / (1 - leverage))
        found = distance > margin * median_filter(distance, AROUND, mode="mirror").clip(1)
        if np.array_equal(found, glitch) or found.mean() > MOST:
            break
        glitch = found
    return glitch
