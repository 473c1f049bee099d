"""How a channel moves with its neighbours around a gap.

The regression practises on gaps of about the same length in the good data nearby. It learns how far
the channel leaves the straight line between a gap's ends, from how far the neighbours leave theirs.
So an hour's gap gets the weights that suit quick changes, and a week's those that suit slow ones.
"""

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.times import DAY

TRIALS = 2000  # practice gaps, at most
FEWEST_TRIALS = 40  # short of which no weight can be trusted
FOLDS = 5  # stretches of time, each held out in turn to choose the penalty
PENALTIES = np.array([0.001, 0.01, 0.1, 1, 1e6])  # shares of each input's variance
LEAST_RELEVANCE = 0.02  # so that an input which only helps beside others can still get a weight
# One room or soil follows another with a delay, so each neighbour also counts by its mean over
# these rows before and after.
WINDOWS = ((0, 0), (3, 0), (0, 3), (12, 0), (48, 0))
HARMONICS = 3  # of the day


class Regression:
    def __init__(self, times: Ints, target: Floats, neighbours: Floats, length: int) -> None:
        """`neighbours` is (rows, neighbours), and `length` is the gaps' in rows."""
        self._inputs = np.column_stack([_smoothed(neighbours), _time_of_day(times)])
        self._count = neighbours.shape[1]
        trials = _practice_gaps(~np.isnan(target), length)
        table = _off_the_line(np.column_stack([self._inputs, target]), *trials)
        known = ~np.isnan(table)
        # A neighbour that is absent from much of the practice would mislead the others' weights.
        seen = known[:, : self._count].sum(axis=0)
        self.practised: Bools = seen >= max(FEWEST_TRIALS, 0.7 * len(table))
        self._enough = len(table) >= FEWEST_TRIALS
        table = _tamed(np.where(known, table, 0))
        self._products = np.array([fold.T @ fold for fold in np.array_split(table, FOLDS)])

    def predict(self, usable: Bools) -> tuple[Floats, float]:
        """The part of the channel that these neighbours and the time of day explain, and how many
        times larger its squared error is on data that it has not seen."""
        if not self._enough:
            return np.zeros(len(self._inputs)), 1.0
        chosen = np.ones(self._inputs.shape[1] + 1, np.bool_)
        chosen[: self._count * len(WINDOWS)] = np.tile(usable, len(WINDOWS))
        folds = self._products[:, chosen][:, :, chosen]
        whole = folds.sum(axis=0)
        held_out = _squared_error(_ridge(whole - folds, PENALTIES[:, None, None]), folds).sum(1)
        weights = _ridge(whole, PENALTIES[held_out.argmin(), None])
        fitted = float(_squared_error(weights, whole))
        optimism = max(1.0, float(held_out.min()) / fitted) if fitted > 0 else 1.0
        return self._inputs[:, chosen[:-1]] @ weights, optimism


def _tamed(table: Floats) -> Floats:
    """Trials with unusually large moves count for less, or one shower would decide the weights."""
    if not len(table):
        return table
    sizes = np.abs(table) / (np.abs(table).mean(axis=0) + 1e-30)
    return table / np.hypot(1, np.maximum(sizes[:, -1], sizes.mean(axis=1)))[:, None]


def _ridge(products: Floats, penalty: Floats) -> Floats:
    """The last row and column of the `products` are the target's. An input that explains little of
    it by itself is penalised more."""
    among, shared = products[..., :-1, :-1], products[..., :-1, -1:]
    variances = among.diagonal(axis1=-2, axis2=-1)
    explained = shared[..., 0] ** 2 / (variances * products[..., -1, -1:] + 1e-60)
    relevance = (
        explained / (explained.max(axis=-1, keepdims=True, initial=0) + 1e-30) + LEAST_RELEVANCE
    )
    ridge = penalty * variances / relevance + 1e-12
    penalised: Floats = among + np.eye(among.shape[-1]) * ridge[..., None]
    return np.linalg.solve(penalised, shared)[..., 0].astype(np.float64)


def _squared_error(weights: Floats, products: Floats) -> Floats:
    both = np.concatenate([weights, -np.ones((*weights.shape[:-1], 1))], axis=-1)
    return np.einsum("...i,...ij,...j->...", both, products, both)


def _practice_gaps(known: Bools, length: int) -> tuple[Ints, Ints, Ints]:
    """Rows with values, in time order: the start of each gap, a row in it, and its end."""
    rows = np.flatnonzero(known)
    rows = rows[:: len(rows) // TRIALS + 1]
    length = max(1, min(length, int(known.sum()) // 8))
    before = rows - 1 - np.random.default_rng(0).integers(length, size=len(rows))
    after = before + length + 1
    whole = (before >= 0) & (after < len(known))
    whole[whole] = known[before[whole]] & known[after[whole]]
    return before[whole], rows[whole], after[whole]


def _off_the_line(table: Floats, before: Ints, rows: Ints, after: Ints) -> Floats:
    share = ((rows - before) / (after - before))[:, None]
    return table[rows] - table[before] - share * (table[after] - table[before])


def _smoothed(values: Floats) -> Floats:
    """Side by side, the means over each of the windows. They are NaN where the value is."""
    known, rows = ~np.isnan(values), np.arange(len(values))
    padded = np.pad(np.array([np.where(known, values, 0), known]), ((0, 0), (1, 0), (0, 0)))
    totals, means = padded.cumsum(axis=1), list[Floats]()
    for before, after in WINDOWS:
        first, last = (rows - before).clip(0), (rows + after + 1).clip(max=len(rows))
        total, count = totals[:, last] - totals[:, first]
        means.append(np.where(known, total / count.clip(1), np.nan))
    return np.hstack(means)


def _time_of_day(times: Ints) -> Floats:
    """A daily cycle shows only once it has come round a few times."""
    harmonics = np.arange(1, HARMONICS + 1 if times[-1] - times[0] > 3 * DAY else 1)
    angles = 2 * np.pi * (times % DAY / DAY)[:, None] * harmonics
    return np.hstack([np.sin(angles), np.cos(angles)])
