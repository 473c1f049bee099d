"""What a channel would have read, wherever its values are not trusted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.channel_kinds import ANGLE, CONVERTED
from ..ingest.conversion import full_turn
from .kriging import Kriging
from .regression import Regression
from .series import GAP, Series, runs

NEIGHBOURS = 16  # that inform one channel, at most
SAMPLE, MOVE = 4000, 24  # they are chosen by their moves at so many times, over so many periods
# The model of a gap learns from so many rows on either side, or from so many of its own lengths.
MARGIN, LENGTHS = 3000, 6
SLIGHT = 8  # a neighbour's gap is bridged by a line if it is so many times shorter than this one


class Estimate(NamedTuple):
    values: Floats  # NaN where the channel is trusted, or nothing is known
    deviations: Floats  # of their errors


class _Witness:
    """A channel's trusted values, to be read at any other channel's times."""

    def __init__(self, series: Series, trusted: Bools) -> None:
        self._times, self._period = series.times[trusted], series.period
        self._values = series.values[trusted]

    def at(self, times: Ints, bridged: int) -> Floats:
        """NaN in its gaps, unless they are shorter than `bridged`."""
        first, last = self._times.searchsorted([times[0], times[-1]]).tolist()
        near = slice(max(first - 1, 0), last + 1)
        if not len(own := self._times[near]):
            return np.full(len(times), np.nan)
        after = own.searchsorted(times).clip(max=len(own) - 1)
        short = own[after] - own[(after - 1).clip(0)] <= max(bridged, GAP * self._period)
        values = np.interp(times, own, self._values[near], np.nan, np.nan)
        return np.where(short | (own[after] == times), values, np.nan)


class Estimator:
    def __init__(self, site: Sequence[Series], trusted: Sequence[Bools]) -> None:
        self._site, self._trusted = site, trusted
        self._witnesses = [_Witness(*pair) for pair in zip(site, trusted, strict=True)]
        times = max((one.times for one in site), key=len)
        times, lag = times[:: len(times) // SAMPLE + 1], MOVE * max(one.period for one in site)
        moves = np.array([one.at(times, lag) - one.at(times - lag, lag) for one in self._witnesses])
        moves[[one.channel.kind in CONVERTED for one in site]] = np.nan
        # The root tames wild values, which would otherwise decide a correlation by themselves.
        moves = np.nan_to_num(np.sign(moves) * np.sqrt(np.abs(moves)))
        self._moves = moves / (np.linalg.norm(moves, axis=1, keepdims=True) + 1e-30)

    def estimate(self, index: int, wanted: Bools) -> Estimate:
        """For those gaps of one of the site's series that have a `wanted` row."""
        series, trusted = self._site[index], self._trusted[index]
        estimate = Estimate(*np.full((2, len(trusted)), np.nan))
        target = np.where(trusted, series.values, np.nan)
        if series.channel.kind == ANGLE:
            target[trusted] = np.unwrap(target[trusted], period=full_turn(series.channel))
        # Gaps of about one length that lie close together share a model.
        groups = defaultdict[tuple[int, int], list[tuple[int, int]]](list)
        for start, stop in runs(~trusted):
            if wanted[start:stop].any():
                length = 1 << ((stop - start).bit_length() - 1) // 2 * 2
                groups[length, start // max(MARGIN, length)].append((start, stop))
        neighbours = self._neighbours(index)
        for gaps in groups.values():
            for rows, values, variance in _fill(series, target, neighbours, gaps):
                estimate.values[rows], estimate.deviations[rows] = values, np.sqrt(variance)
        return estimate

    def _neighbours(self, index: int) -> list[_Witness]:
        likeness = np.abs(self._moves @ self._moves[index])
        likeness[index] = 0
        best: list[int] = np.argsort(-likeness, kind="stable")[:NEIGHBOURS].tolist()
        return [self._witnesses[other] for other in best if likeness[other] > 0]


def _fill(
    series: Series, target: Floats, witnesses: list[_Witness], gaps: list[tuple[int, int]]
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Rows of the gaps, with their estimates and variances. Each row is estimated from the
    neighbours that have a value then."""
    length = max(stop - start for start, stop in gaps)
    margin = max(MARGIN, LENGTHS * length)
    first = max(0, gaps[0][0] - margin)
    near = slice(first, gaps[-1][1] + margin)
    times, target = series.times[near], target[near]
    neighbours = np.empty((len(times), len(witnesses)))
    for column, witness in enumerate(witnesses):
        neighbours[:, column] = witness.at(times, min(length, MARGIN) * series.period // SLIGHT)
    regression = Regression(times, target, neighbours, length)
    usable = ~np.isnan(neighbours) & regression.practised
    patterns: Ints = usable @ (1 << np.arange(len(witnesses)))
    pieces = defaultdict[int, list[Ints]](list)
    for start, stop in gaps:
        rows = np.arange(start, stop) - first
        for pattern in set(patterns[rows].tolist()):
            pieces[pattern].append(rows[patterns[rows] == pattern])
    for alike in pieces.values():
        explained, optimism = regression.predict(usable[alike[0][0]])
        kriging = Kriging(target - explained, length)
        for rows in alike:
            residuals, variance = kriging.across(rows)
            yield first + rows, explained[rows] + residuals, optimism * variance
