"""One line of a plot: which of its readings are drawn, and where it breaks."""

from typing import Literal

import numpy as np
from msgspec import Struct

from ...core.arrays import Floats, Ints
from ..store.schema import ROLLUP_WIDTH
from ..store.thinning import Trace, width_for

POINTS = 800  # a line, which is about one a pixel
GAP = 5  # times the usual step, so that a reading or two may be lost without a break
AROUND = 4  # steps on either side of one, which say what is usual there

Role = Literal["actual", "expected", "score", "other"]


class Line(Struct):
    name: str
    role: Role
    times: list[int]  # milliseconds
    values: list[float]  # NaN breaks the line
    thinned: int = 0  # microseconds: of each such stretch, it may have only the extremes


def line(name: str, role: Role, trace: Trace, start: int, stop: int) -> Line:
    """Every point is one of the trace's, at its own time."""
    width, kept = 0, np.arange(len(trace.times))
    if len(kept) > POINTS:
        width = width_for(stop - start, POINTS)
        kept = np.append(trace.peaks(width, start), kept[[0, -1]])
    resumed = _after_gaps(trace, width)
    kept = np.union1d(kept, [resumed - 1, resumed])
    times, values = trace.times[kept], trace.values[kept]
    values = values if role in ("actual", "other") else _rounded(values)
    breaks = kept.searchsorted(resumed)
    return Line(
        name,
        role,
        (np.insert(times, breaks, times[breaks]) // 1000).tolist(),
        np.insert(values, breaks, np.nan).tolist(),
        max(width, ROLLUP_WIDTH if trace.rolled.any() else 0),
    )


def _after_gaps(trace: Trace, shortest: int) -> Ints:
    """The places of the values that follow a silence. Each signal goes by its own pace, which may
    change. A rollup can have two of its widths between values with nothing missing."""
    if not len(steps := np.diff(trace.times)):
        return np.empty(0, np.int64)
    least = np.where(trace.rolled[:-1] | trace.rolled[1:], 2 * ROLLUP_WIDTH, 0).clip(min=shortest)
    long = np.flatnonzero((steps > least) & (steps > GAP * steps.min()))
    near = np.pad(steps, AROUND, "symmetric")[long[:, None] + np.arange(2 * AROUND + 1)]
    return long[steps[long] > GAP * np.sort(near, axis=1)[:, AROUND]] + 1


def _rounded(values: Floats) -> Floats:
    """A computed value keeps five digits of its line's range, however large the value itself is."""
    size = (np.ptp(values) or abs(values[0])) if len(values) else 0
    return values.round(min(15, 4 - int(np.floor(np.log10(size))))) if 0 < size < 1e15 else values
