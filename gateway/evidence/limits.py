"""How high each score may go before it is a symptom. Limits learn from the scores themselves.

Time is cut into blocks, and each score's peak in a block is kept for the last 32 blocks. A new
signal's blocks are short, and they double until they last a day. A limit lies some deviations
above the mean of those peaks: so many that all the limits of a node together spend its budget.
How many that takes is learned over the whole site, from how each peak compared with those before.

A *row* is one view of one kind of evidence. Most arrays here are (rows, signals).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats, Singles
from ...core.times import DAY, WEEK
from .profile import SEASONS

BLOCKS = 32  # a month of days has seen each weekday four times
SHORTEST_BLOCK = 16  # of a signal's periods
READY = 0.9 * DAY  # of peaks, before a score with no training behind it is heeded
ODD = 3  # this many of the highest peaks may be faults
MAJOR = 10  # a major symptom would also have been one with a budget this many times smaller
MAJOR_FLOOR = 1.5  # about what that adds to a fitted limit, and so to one that rests on a floor
CLEAR = 1.25  # times a peak that is known to be harmless, for its limit
DOUBT = 0.25  # by which a limit is wider, at least, while its horizon has not been seen whole
RISE = 1.5  # deviations over the mean, for which a slowest row's peak can count, if it is a record
PRIOR_BLOCKS = 20  # that the site's usual scatter counts for, beside a signal's own peaks

# The heights of peaks over their means, in deviations, are counted in these bins.
HEIGHTS = np.arange(-3, 12, 0.125)
# Before a site has shown its own heights, it is taken to have had this many of a Gumbel
# distribution, which is the lightest tail that peaks can have.
PRIOR_HEIGHTS = 40 * np.diff(np.exp(-np.exp(-1.28 * HEIGHTS - 0.577)), prepend=0)
TAIL = 0.25, 0.07  # the chances at which the tail is measured: too common for faults to sway
GUMBEL_RISE = 0.9  # deviations between those two heights, in a Gumbel distribution


@dataclass
class Peaks:
    history: Singles  # (BLOCKS, rows, signals), the latest last; NaN where there is none
    current: Floats  # of the block under way
    covered: Floats  # the time that its peaks have covered so far; 0 until the first
    ready: Bools
    extremes: Floats  # (ODD + 1, rows, signals): its highest peaks while sound, the lowest first
    excused: Floats  # the highest in incidents that were marked false
    usual: Floats  # the mean of the history, as last fitted
    deviation: Floats
    limits: Floats  # (2, rows, signals): minor and major; infinite while a score is not heeded
    block: Floats  # (signals,): the length of its blocks; 0 until its period is known
    filled: Floats  # (signals,): blocks at that length
    sound_for: Floats  # (signals,): how much of the block under way it has been sound

    @classmethod
    def fresh(cls, rows: int, signals: int) -> Self:
        history = np.full((BLOCKS, rows, signals), np.nan, np.float32)
        (covered, excused), extremes = (
            np.zeros((2, rows, signals)),
            np.zeros((ODD + 1, rows, signals)),
        )
        current, usual, deviation = np.full((3, rows, signals), np.nan)
        ready, limits = np.zeros((rows, signals), np.bool_), np.full((2, rows, signals), np.inf)
        fitted = usual, deviation, limits
        return cls(
            history, current, covered, ready, extremes, excused, *fitted, *np.zeros((3, signals))
        )

    @property
    def reached(self) -> Floats:
        """The highest that each score has been in more than the odd block, in all its seasons."""
        return self.extremes[0]

    def start_blocks(self, signals: Bools, shortest: Floats) -> None:
        """Blocks are halves of halves of a day, so that those of all signals end together."""
        self.block[signals] = DAY / 2 ** np.floor(np.log2(DAY / shortest[signals])).clip(0)

    def forget(self, rows: slice | Bools, signal: int) -> None:
        self.history[:, rows, signal] = self.current[rows, signal] = np.nan
        self.covered[rows, signal] = self.extremes[:, rows, signal] = self.ready[rows, signal] = 0
        self.limits[:, rows, signal] = np.inf


@dataclass(frozen=True)
class Terms:
    """What the kinds of evidence and the user say about the limits."""

    rates: Floats  # false symptoms a week that each score may raise
    floors: Floats
    ceilings: Floats
    horizons: Floats
    heaviness: Floats  # (rows, 1), as is the next
    seasonal: Bools


class Limits:
    def __init__(self, peaks: Peaks, heights: Floats) -> None:
        """`heights` is (rows, bins), and is shared by the site's signals."""
        self.peaks, self._heights = peaks, heights
        (self.minor, self.major), self.usual = peaks.limits, peaks.usual

    def note(self, scores: Floats, elapsed: Floats, sound: Bools) -> None:
        np.fmax(self.peaks.current, scores, out=self.peaks.current, where=sound)
        self.peaks.sound_for += elapsed * sound

    def allow(self, row: int, signal: int, score: float) -> None:
        """Take this score for one that the signal reaches while healthy."""
        for table in (self.peaks.extremes, self.peaks.limits):
            table[:, row, signal] = table[:, row, signal].clip(min=CLEAR * score)

    def end_blocks(self, ended: Bools, healthy: bool, slowest: list[int]) -> None:
        """Unless the data is known to be `healthy`, a peak past a major limit is taken for a fault,
        and the `slowest` rows rise only slowly, or a drift would carry its limit before it."""
        peaks = self.peaks
        latest, block = peaks.current[:, ended], peaks.block[ended]
        # The peak of a small part of a block is too low to stand for it.
        short = (peaks.sound_for[ended] < block / 2) & ~(latest > self.usual[:, ended])
        latest[short] = np.nan
        sound = np.where(
            (latest > self.major[:, ended]).any(axis=0) & (not healthy), np.nan, latest
        )
        self._count_heights(sound, ended)
        if not healthy:
            most = np.fmax(self.usual + RISE * peaks.deviation, peaks.extremes[-1])[slowest][
                :, ended
            ]
            for table in (latest, sound):
                table[slowest] = np.minimum(
                    table[slowest], np.where(peaks.ready[slowest][:, ended], most, np.inf)
                )
        extremes = peaks.extremes[..., ended] * np.exp(-block / SEASONS)
        extremes[0] = np.fmax(extremes[0], sound)
        peaks.extremes[..., ended] = np.sort(extremes, axis=0)
        peaks.current[:, ended], peaks.sound_for[ended] = np.nan, 0
        peaks.covered[:, ended] += block * ~np.isnan(latest)
        peaks.ready |= peaks.covered >= READY

        # A block with no peak pushes none out, so a long fault or outage forgets nothing.
        history = peaks.history[..., ended]
        pushed = np.concatenate([history[1:], latest[None]], dtype=np.float32)
        peaks.history[..., ended] = np.where(np.isnan(latest), history, pushed)
        peaks.filled[ended] += ~np.isnan(latest).all(axis=0)
        if (full := (peaks.filled >= BLOCKS) & (peaks.block < DAY)).any():
            history = peaks.history[..., full]
            peaks.history[: BLOCKS // 2, :, full] = np.nan
            peaks.history[BLOCKS // 2 :, :, full] = np.fmax(history[::2], history[1::2])
            peaks.filled[full], peaks.block[full] = BLOCKS // 2, 2 * peaks.block[full]

    @np.errstate(invalid="ignore", divide="ignore")
    def fit(self, terms: Terms) -> None:
        peaks = self.peaks
        # The latest peak waits for a block, so that a drift cannot raise the limit before it.
        history = np.where(np.isnan(peaks.history[-4]), peaks.history[1:], peaks.history[:-1])
        known = ~np.isnan(history)
        count = known.sum(axis=0)
        ranked: Floats = np.sort(np.where(known, history, 0), axis=0).astype(np.float64)
        recurring: Floats = ranked[-1].copy()
        np.copyto(recurring, ranked[-ODD - 1], where=count > 2 * ODD)
        history = np.minimum(ranked, 1.5 * recurring)
        self.usual[:] = mean = history.sum(axis=0) / count
        squares = (history**2).sum(axis=0) - count * mean**2
        # A few dozen peaks give a noisy deviation, so it is drawn towards that of its row.
        prior = _usual_scatter(squares, mean, count) * mean
        variance = (squares + PRIOR_BLOCKS * prior**2) / (count - 1 + PRIOR_BLOCKS)
        peaks.deviation[:] = np.maximum(np.sqrt(variance), terms.floors / 32)

        # The fewer times a horizon fits into what has been seen, the less is known of how far the
        # score wanders, and all the less if not even two days have been seen.
        doubt = (2 * DAY / peaks.covered).clip(DOUBT, 4)
        caution = 1 + doubt * np.minimum(terms.horizons / peaks.covered, 1)
        lowest = np.maximum(
            terms.floors, np.maximum(CLEAR * peaks.excused, terms.seasonal * peaks.reached)
        )
        highest = np.maximum(terms.ceilings, 2 * ranked[-1])
        for limits, rarer, higher in ((self.minor, 1, 1), (self.major, MAJOR, MAJOR_FLOOR)):
            height = self._height(terms.rates / rarer * DAY / WEEK, terms.heaviness)
            fitted = np.minimum(caution * (mean + height * peaks.deviation), higher * highest)
            limits[:] = np.where(
                peaks.ready & (count > 0), np.maximum(fitted, higher * lowest), np.inf
            )

    def _height(self, chance: Floats, heaviness: Floats) -> Floats:
        """The height that a block's peak passes with this chance a day. Days differ as a
        generalised Pareto tail has it, and the short blocks of one day as an exponential one."""
        counts = (self._heights + PRIOR_HEIGHTS).cumsum(axis=1)
        shares = counts / counts[:, -1:]
        low, high = (np.array([[np.interp(1 - p, row, HEIGHTS)] for row in shares]) for p in TAIL)

        def depth(chance: Floats | float) -> Floats:
            return (TAIL[0] / chance) ** heaviness - 1

        over_days = np.maximum(depth(chance), 0) / depth(TAIL[1])
        within_a_day = np.log(DAY / self.peaks.block) / np.log(TAIL[0] / TAIL[1])
        return low + np.maximum(high - low, GUMBEL_RISE) * (over_days + within_a_day)

    def _count_heights(self, latest: Floats, ended: Bools) -> None:
        heights = (latest - self.usual[:, ended]) / self.peaks.deviation[:, ended]
        rows, signals = np.nonzero(~np.isnan(heights) & (self.peaks.filled[ended] > 4))
        self._heights *= 1 - ended.sum() / np.count_nonzero(self.peaks.block) / (2 * BLOCKS)
        bins = HEIGHTS.searchsorted(heights[rows, signals]).clip(max=len(HEIGHTS) - 1)
        np.add.at(self._heights, (rows, bins), 1)


def _usual_scatter(squares: Floats, mean: Floats, count: Floats) -> Floats:
    """Each row's median of its peaks' deviation over their mean, (rows, 1)."""
    scatter = np.sqrt(squares.clip(0) / (count - 1)) / mean
    rows = (
        row[np.isfinite(row) & (enough > 4)] for row, enough in zip(scatter, count, strict=True)
    )
    return np.array([[np.median(row) if len(row) else 0.5] for row in rows])
