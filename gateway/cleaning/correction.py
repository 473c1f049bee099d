"""Takes an offset or a drift out of the values themselves, which keeps their detail."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats
from .estimates import Estimate
from .extent import CLEAR, Extent
from .series import Series

CORRECTABLE = ("offset", "drift")
AGREEING = 0.9  # of the corrected values must agree with their estimates, for a correction to stand


def correct(series: Series, extent: Extent, estimate: Estimate) -> bool:
    """Put the corrected values into `estimate`, unless the sensor had more wrong with it.
    Returns whether that was done."""
    rows = extent.rows
    errors, deviations = series.values[rows] - estimate.values[rows], estimate.deviations[rows]
    if len(rows) < 3 or np.isnan(errors).any():
        return False
    for bias in _biases(extent, errors):
        if np.mean(np.abs(errors - bias) <= CLEAR * deviations) >= AGREEING:
            estimate.values[rows] = series.values[rows] - bias
            return True
    return False


def _biases(extent: Extent, errors: Floats) -> Iterator[Floats]:
    """The best first. A jump measures the error more exactly than the neighbours can."""
    rows, rise, fall = extent.rows, extent.rise, extent.fall
    progress = (rows - rows[0] + 1) / (rows[-1] - rows[0] + 1)
    if fall is not None:
        yield (rise or 0) + (fall - (rise or 0)) * progress
    if rise is not None:
        yield np.full(len(rows), rise)
    else:
        yield progress * (progress @ errors) / (progress @ progress)
    centred = progress - progress.mean()
    yield errors.mean() + centred * (centred @ errors) / (centred @ centred)
