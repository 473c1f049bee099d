"""Finds each signal's neighbours, and how it moves with them in each view."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from ...core.arrays import Bools, Floats, Ints, Singles, hold, run_lengths
from ...gateway.evidence.baselines import VIEWS, spans
from ...gateway.evidence.neighbours import STALE
from ...gateway.evidence.relations import Relations
from ...gateway.models.layout import Layout
from ..prepare.cleaning import excess
from ..prepare.outliers import plausible

MOST = 16  # neighbours: enough that half of them can be lost
COMPLEMENTARY = 6  # of those are chosen for what each adds to the others, and the rest for likeness
SIBLINGS = 3  # are from its own node, if it has so many
CANDIDATES = 64
ROWS = 6000  # ticks that are fitted on
FOLDS = 6  # consecutive parts of the recording, each of which is predicted from the others
PENALTIES = np.array([1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4])  # as shares of each variance
NEARLY = 1.3  # times the least squared error
TOGETHER = 0.5  # of a signal's rows must have all of its neighbours
SMOOTHED = 16  # ticks over which a residual is averaged before it is called bad


@dataclass(frozen=True)
class Fitted:
    relations: Relations
    fold_starts: Ints  # in ticks
    held_out: list[Singles]  # for each fold, the covariance of the others

    def without(self, fold: int) -> Relations:
        return replace(self.relations, covariance=self.held_out[fold])


def fit_relations(signals: Floats, scale: Floats, layout: Layout, tick: int) -> Fitted:
    """`signals` is (ticks, signals), with NaN where there is no value."""
    rows = np.unique(np.linspace(0, len(signals) - 1, ROWS).astype(np.int64))
    seen = (np.flatnonzero(~np.isnan(column)) for column in signals.T)
    gaps = np.array([np.median(np.diff(own)) if len(own) > 1 else 1.0 for own in seen])  # in ticks
    moves, present = _moves(signals, scale, layout.resolutions(), tick, gaps, rows)
    fold = np.arange(len(rows)) * FOLDS // len(rows)
    most = max(1, min(MOST, layout.signals - 1))
    neighbours = np.arange(layout.signals)[:, None].repeat(most, axis=1)
    covariance = np.empty((FOLDS + 1, VIEWS, layout.signals, most + 1, most + 1), np.float32)
    penalty = np.empty((VIEWS, layout.signals))
    rounding = (layout.resolutions() / scale) ** 2 / 12 + 1e-7

    for signal, chosen in enumerate(_choose(moves, present, layout, most)):
        neighbours[signal, : len(chosen)] = chosen
        columns = np.append(signal, neighbours[signal])
        whole = np.logical_and.reduce(present[:, columns], axis=1)
        x = moves[:, :, columns].astype(np.float64) * whole[:, None]
        x[-1] -= whole[:, None] * x[-1].sum(axis=0) / max(whole.sum(), 1)
        sums = np.stack([(part := x[:, fold == k]).mT @ part for k in range(FOLDS)])
        counts = np.bincount(fold, whole, FOLDS)[:, None, None, None]
        floor = np.diag(rounding[columns])
        others = (sums.sum(axis=0) - sums) / np.maximum(counts.sum() - counts, 1) + floor
        covariance[:-1, :, signal] = others
        covariance[-1, :, signal] = sums.sum(axis=0) / max(counts.sum(), 1) + floor
        used = slice(1 + len(chosen))
        penalty[:, signal] = _penalties(others[..., used, used], sums[..., used, used])
    relations = Relations(scale, tick * gaps, neighbours, covariance[-1], penalty)
    return Fitted(
        relations,
        rows[fold.searchsorted(np.arange(FOLDS)).clip(max=len(rows) - 1)],
        list(covariance[:-1]),
    )


def unexplained(times: Ints, signals: Floats, relations: Relations, digits: Floats) -> Bools:
    """Where a signal is far further from what its neighbours imply than on most days, and further
    than any of them is from what theirs imply."""
    count = len(relations.scale)
    centre = np.nan_to_num(
        [np.median(one[~np.isnan(one)]) if np.isfinite(one).any() else 0 for one in signals.T]
    )
    weights = relations.solve(np.arange(count), np.ones_like(relations.neighbours, np.bool_))[0][-1]
    far = np.zeros(signals.shape, np.float32, order="F")
    for signal, own in enumerate(relations.neighbours):
        residual = (
            signals[:, signal] - centre[signal] - (signals[:, own] - centre[own]) @ weights[signal]
        )
        if (own != signal).any() and (known := ~np.isnan(residual)).sum() > 4 * SMOOTHED:
            smooth = uniform_filter1d(residual[known], SMOOTHED)
            far[known, signal] = excess(times[known], smooth, digits[signal] / 2)
    rows = np.flatnonzero((far > 1).any(axis=1))
    bad = np.zeros(signals.shape, np.bool_)
    for signal, own in enumerate(relations.neighbours):
        bad[rows, signal] = far[rows, signal] >= far[rows][:, own].max(axis=1, initial=1)
    return bad


def _moves(
    signals: Floats, scale: Floats, digits: Floats, tick: int, gaps: Floats, rows: Ints
) -> tuple[Singles, Bools]:
    """At these rows, each signal's recent mean less its baseline, (views, rows, signals), in its
    standard deviations, and whether it had a recent value, (rows, signals)."""
    moves = np.zeros((VIEWS, len(rows), len(scale)), np.float32)
    present = np.zeros(moves.shape[1:], np.bool_)
    keeps = np.exp(-tick / np.array(spans(np.array([float(tick)])))[..., 0])  # (2, views)

    def mean(values: Floats, keep: float) -> Floats:
        return np.asarray(lfilter([1 - keep], [1, -keep], values), np.float64)

    for signal, column in enumerate(signals.T):
        if (seen := np.flatnonzero(~np.isnan(column))).size < 2:
            continue
        silence = run_lengths(np.isnan(column)[:, None])[rows, 0]
        present[:, signal] = (silence <= STALE * gaps[signal]) & (rows >= seen[0])
        held = hold(column[:, None], column[seen[:1]])[:, 0]
        held = held.clip(*plausible(column[seen], digits[signal])) / scale[signal]
        for view, (recent, baseline) in enumerate(keeps.T):
            level = held - (held.mean() if view == VIEWS - 1 else held[0])
            before = np.append(0, mean(level, baseline)[:-1]) * (view < VIEWS - 1)
            moves[view, :, signal] = mean(level - before, recent)[rows]
    return moves * present, present


def _choose(moves: Singles, present: Bools, layout: Layout, most: int) -> Iterator[list[int]]:
    """Each signal's neighbours, by a quick view and the longest one together."""
    x = np.vstack([view / (np.linalg.norm(view, axis=0) + 1e-9) for view in moves[[2, -1]]])
    correlation = (x.T @ x / 2).astype(np.float64)
    for signal in range(layout.signals):
        order = np.argsort(-np.abs(correlation[signal]), kind="stable")
        order = order[(order != signal) & (correlation[signal, order] != 0)]
        siblings = order[layout.owner[order] == layout.owner[signal]][:SIBLINGS]
        wanted = [
            *_complementary(correlation, signal, order[:CANDIDATES]),
            *siblings,
            *order[:CANDIDATES],
        ]
        chosen, whole = list[int](), present[:, signal]
        for other in map(int, dict.fromkeys(wanted)):
            both = whole & present[:, other]
            if len(chosen) < most and both.sum() > TOGETHER * present[:, signal].sum():
                chosen, whole = [*chosen, other], both
        yield chosen


def _complementary(correlation: Floats, signal: int, candidates: Ints) -> Iterator[int]:
    """Forward selection: each is the one that explains most of what those before it left."""
    own = np.append(signal, candidates)
    left = correlation[np.ix_(own, own)] + 0.01 * np.eye(len(own))
    for _ in range(min(COMPLEMENTARY, len(candidates))):
        best = 1 + int((left[0, 1:] ** 2 / (left.diagonal()[1:] + 1e-9)).argmax())
        yield int(own[best])
        left = left - np.outer(left[best], left[best]) / (left[best, best] + 1e-9)


def _penalties(others: Floats, sums: Floats) -> Floats:
    """For each view, the largest penalty that predicts the folds nearly as well as the best does.
    Relations loosen as seasons turn, and small weights survive that better."""
    among = others[..., 1:, 1:]
    ridge = PENALTIES[:, None, None, None, None] * among * np.eye(among.shape[-1])
    weights = np.linalg.solve(among + ridge, others[..., 1:, :1])  # (penalties, folds, views, n, 1)
    contrast = np.concatenate([-np.ones((*weights.shape[:3], 1, 1)), weights], axis=3)
    error = (contrast.mT @ sums @ contrast)[..., 0, 0].sum(axis=1)
    return PENALTIES[(error <= NEARLY * error.min(axis=0) + 1e-12).argmax(axis=0)]
