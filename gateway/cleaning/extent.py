"""Where a fault really began and ended. An incident opens late and closes late, but with hindsight
the values' errors against their estimates show both edges."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Ints
from .estimates import Estimate
from .series import Flag, Series, runs

SLACK = 8  # rows around an incident that are searched as well
SHARP = 4.0  # usual steps that an error must jump by to be an edge, and deviations for a spike
CLEAR = 3.0  # deviations from its estimate, within which a value may well be right
AROUND = 256  # rows before and after a fault, whose steps are the usual ones
ONSETS = 128  # that are tried for a drift
FEWEST_EQUAL = 4  # values in a row, to be those that a stuck sensor repeated


@dataclass(frozen=True)
class Suspicion:
    """What an incident says of one series. The numbers are rows."""

    kind: str
    flag: Flag
    reason: str
    since: int
    opened: int
    stop: int
    certain: bool  # as a person has named it

    def searched(self, series: Series) -> Ints:
        """The rows with values in which the fault may lie. A drift hides in the noise at first, for
        perhaps as long as it is seen afterwards."""
        hidden = min(self.stop - self.since, 4 * AROUND) if self.kind == "drift" else 0
        first = self.since - SLACK - max(hidden, self.opened - self.since)
        rows = np.arange(max(0, first), min(self.stop + SLACK, len(series.times)))
        return rows[series.flags[rows] < Flag.FAILED]


@dataclass(frozen=True)
class Extent:
    rows: Ints
    rise: float | None = None  # the jump with which the error began, if it began with one
    fall: float | None = None  # the error that a jump ended, if one did


def repeated(series: Series, suspicion: Suspicion) -> Ints | None:
    """The rows in which a stuck sensor repeated itself, unless it did not do that exactly."""
    rows = np.flatnonzero(~np.isnan(series.values))
    found = [
        rows[first + 1 : last + 1]
        for first, last in runs(np.diff(series.values[rows]) == 0)
        if last - first >= FEWEST_EQUAL - 1
        and rows[first] < suspicion.stop
        and rows[last] >= suspicion.opened - 1
    ]
    # A healthy sensor repeats itself too, but far more briefly than while it is stuck.
    least = max(map(len, found), default=0) / 4
    return np.concatenate([run for run in found if len(run) >= least]) if found else None


def find_extent(series: Series, suspicion: Suspicion, estimate: Estimate) -> Extent:
    """`estimate` must not have seen any of the searched rows."""
    rows = suspicion.searched(series)
    told = rows[(rows >= suspicion.since) & (rows < suspicion.stop)]
    errors = series.values[rows] - estimate.values[rows]
    if len(rows) < 2 or np.isnan(errors).any():
        return Extent(told)
    if suspicion.kind == "spike":
        sizes = np.abs(errors)
        least = np.maximum(SHARP * estimate.deviations[rows], sizes.max() / 4)
        return Extent(rows[sizes >= least.clip(max=sizes.max())])
    jumps = np.diff(errors, prepend=errors[0])
    sharp = np.abs(jumps) > SHARP * _usual_step(series, rows)
    if suspicion.kind == "noise":
        rough = rows[sharp]
        first, last = (rough[0], rough[-1]) if len(rough) > 1 else (suspicion.since, suspicion.stop)
        return Extent(rows[(rows >= first) & (rows < last)])

    opened = min(int(rows.searchsorted(suspicion.opened)), len(rows) - 1)
    # An edge leads away from the truth or back to it, and makes up much of the error beside it.
    away, ended = jumps * np.sign(errors[opened]), suspicion.stop < len(series.times)
    start, rise = int(away[: opened + 1].argmax()), None
    if sharp[start] and away[start] > abs(errors[opened]) / 2:
        rise = float(jumps[start])
    else:
        start = min(_onset(errors[: np.abs(errors).argmax() + 1]), opened)
    stop, fall = max(start + 1, int(rows.searchsorted(suspicion.stop))), None
    before = np.append(0, errors[:-1])
    back = sharp & (np.abs(errors) < np.abs(before) / 2) & (np.arange(len(rows)) > start)
    back &= np.abs(jumps) > np.abs(jumps[back]).max(initial=0) / 2
    if ended and back.any():
        stop = int(np.flatnonzero(back)[-1])
        fall = -float(jumps[stop])
    return Extent(rows[start:stop], rise, fall)


def is_borne_out(series: Series, extent: Extent, estimate: Estimate) -> bool:
    """Whether most of its values are clearly off, now that both of its ends are known."""
    errors = np.abs(series.values[extent.rows] - estimate.values[extent.rows])
    plausible = errors <= CLEAR * estimate.deviations[extent.rows]
    return 2 * int(plausible.sum()) <= len(errors)


def _usual_step(series: Series, rows: Ints) -> float:
    before = series.values[max(0, rows[0] - AROUND) : rows[0]]
    steps = np.concatenate([np.diff(before), np.diff(series.values[rows[-1] :][:AROUND])])
    steps = np.abs(steps[np.isfinite(steps)])
    # Two thirds of a normal distribution lie within one deviation.
    return max(float(np.quantile(steps, 0.68)), series.channel.resolution) if len(steps) else np.inf


def _onset(errors: Floats) -> int:
    """The row from which a straight ramp fits the errors best."""
    rows = np.arange(len(errors))
    onsets = rows[:: len(rows) // ONSETS + 1]
    ramps = (rows + 1 - onsets[:, None]).clip(0).astype(np.float64)
    ramps -= ramps.mean(axis=1, keepdims=True)
    return int(onsets[((ramps @ errors) ** 2 / (np.vecdot(ramps, ramps) + 1e-30)).argmax()])
