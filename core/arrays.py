"""Names for the array types in use, and the run arithmetic that node and gateway share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Flags = NDArray[np.uint8]


def run_lengths(mask: Bools, before: Ints | int = 0) -> Ints:
    """Count consecutive true rows down each column, going on from the counts in `before`."""
    if len(mask) == 1:  # as on a live node; accumulating costs a call for each column
        return np.multiply(mask, before + 1, dtype=np.int64)
    row = np.arange(1, len(mask) + 1)[:, None]
    return row - np.maximum.accumulate(np.where(mask, -before, row))


def hold(values: Floats, before: Floats) -> Floats:
    """Replace each NaN with the last number above it in its column, or with `before`."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    source = np.arange(1, len(values) + 1)[:, None] - run_lengths(gaps)
    return np.take_along_axis(np.vstack([before, values]), source, axis=0)
