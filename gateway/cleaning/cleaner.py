"""From a site's series and its incidents to flags and estimates."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ...core.arrays import Floats, Ints, hold, run_lengths
from ...core.channel_kinds import ANGLE, MOSTLY_ZERO, STATE, TOTAL
from ...core.manifest import Channel
from ...core.times import DAY
from ..evidence.health import STUCK
from ..ingest.conversion import full_turn
from ..store.feedback import Verdict
from .correction import CORRECTABLE, correct
from .estimates import Estimate, Estimator
from .extent import SLACK, Extent, Suspicion, find_extent, is_borne_out, repeated
from .flags import flag_plainly
from .kriging import NINETY
from .series import Flag, Series, with_gaps

DIGITS = 5  # that an estimate keeps, counted from the first of its channel's deviation


def series_of(
    node: str,
    channels: Sequence[Channel],
    period: int,
    times: Ints,
    values: Floats,
    span: tuple[int, int],
) -> Iterator[Series]:
    """From a node's readings, (times, channels), with rows for all that the span lacks."""
    times, rows = with_gaps(times, period, *span)
    for channel, column in zip(channels, values.T, strict=True):
        whole = np.full(len(times), np.nan)
        whole[rows] = column
        yield Series.of(node, channel, period, times, whole)


def mark_learning(series: Series, first: int, *, ignored: bool = False) -> None:
    """A channel that no bundle knows is only learned for a day from its `first` time. If its node
    runs a model, it is `ignored` for good."""
    rows = np.flatnonzero((series.times < first + DAY) | ignored)
    series.mark(rows, Flag.NOT_EVALUATED, "not in the bundle" if ignored else "learning")


def clean(site: Sequence[Series], verdicts: Collection[Verdict], only: str | None = None) -> None:
    """Fill in the flags and estimates of these series. With `only`, that node alone gets
    estimates, and the others serve as its neighbours."""
    extents = _flag(site, [flag_plainly(series, verdicts) for series in site])
    estimator = Estimator(site, [series.trusted for series in site])
    for index, series in enumerate(site):
        if only not in (None, series.node) or not (wanted := ~series.trusted).any():
            continue
        for array in (series.estimates, series.low, series.high):
            array[wanted] = np.nan
        if series.channel.kind == TOTAL:
            _bridge_total(series)
        elif series.channel.kind not in (STATE, MOSTLY_ZERO) and not wanted.all():
            _settle(series, estimator.estimate(index, wanted), extents[index])


def _flag(site: Sequence[Series], suspicions: list[list[Suspicion]]) -> list[list[Extent]]:
    """Mark each fault's true extent. Returns each series' faults that may be corrected."""
    searched = [np.zeros(len(series.times), np.bool_) for series in site]
    unsettled: list[list[Suspicion]] = [[] for _ in site]
    for index, series in enumerate(site):
        for one in suspicions[index]:
            if one.kind == STUCK and (rows := repeated(series, one)) is not None:
                series.mark(rows, one.flag, one.reason)
            elif series.channel.kind in (TOTAL, ANGLE, STATE, MOSTLY_ZERO):
                series.mark(np.arange(one.since, one.stop), one.flag, one.reason)
            else:
                searched[index][one.searched(series)] = True
                unsettled[index].append(one)
    estimator = Estimator(site, [a.trusted & ~b for a, b in zip(site, searched, strict=True)])
    correctable: list[list[Extent]] = [[] for _ in site]
    for index, series in enumerate(site):
        if unsettled[index]:
            estimate = estimator.estimate(index, searched[index])
            found = [(one, find_extent(series, one, estimate)) for one in unsettled[index]]
            for one, extent in found:
                sure = one.certain or is_borne_out(series, extent, estimate)
                series.mark(extent.rows, one.flag if sure else Flag.SUSPECT, one.reason)
            correctable[index] = [extent for one, extent in found if one.kind in CORRECTABLE]
    return correctable


def _settle(series: Series, estimate: Estimate, extents: list[Extent]) -> None:
    """Take over the estimates that something supports: a good value close by, the sensor's own
    corrected value, or an error smaller than that of guessing the channel's mean. That error is
    only known over as many rows as the channel has been seen for."""
    trusted, channel = series.trusted, series.channel
    good = series.values[trusted]
    both_ways = run_lengths(~np.column_stack([trusted, trusted[::-1]]), len(trusted))
    distance = np.minimum(both_ways[:, 0], both_ways[::-1, 1])  # in rows, from a trusted value
    supported = (distance <= SLACK) | (estimate.deviations <= good.std()) & (distance <= len(good))
    for extent in extents:
        supported[extent.rows] |= correct(series, extent, estimate)
    rows = supported & ~trusted
    values, reach = estimate.values[rows], NINETY * estimate.deviations[rows]
    if channel.kind == ANGLE:
        values %= full_turn(channel)
        bounds = -np.inf, np.inf
    else:  # what has never been negative, such as light, most likely cannot be
        bounds = max(channel.low, 0 if good.min() >= 0 else -np.inf), channel.high
    decimals = DIGITS - math.floor(math.log10(good.std() or 1))
    for array, side in ((series.low, -1), (series.estimates, 0), (series.high, 1)):
        array[rows] = (values + side * reach).round(decimals).clip(*bounds)


def _bridge_total(series: Series) -> None:
    """A running total lies between its values at the two ends, unless it was reset."""
    trusted, none = series.trusted, np.full(1, np.nan)
    known = np.where(trusted, series.values, np.nan)[:, None]
    before, after = hold(known, none)[:, 0], hold(known[::-1], none)[::-1, 0]
    if (rows := ~trusted & (before <= after)).any():
        line = np.interp(series.times[rows], series.times[trusted], series.values[trusted])
        series.estimates[rows] = line
        series.low[rows], series.high[rows] = before[rows], after[rows]
