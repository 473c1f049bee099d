"""Fewer scores that plot like all of them. Whatever is kept is a real value at its real time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.reports import Records
from ..results import Scores, by_node, score_record

SCORES = ("node_score", "network_score", "strain")
READINGS = ("actual", "expected")  # these have a column for each signal

Column = tuple[str, str | None]  # a field of the scores and, for READINGS, a signal


@lru_cache(maxsize=256)
def rollup_record(signals: int) -> np.dtype[np.void]:
    """A row of extremes. Each column's was reached at its own offset from the row's time."""
    offsets = "offsets", "<i4", (len(SCORES) + len(READINGS) * signals,)
    return np.dtype([*score_record(signals).descr, offsets])


def width_for(span: int, points: int) -> int:
    """The width that thins a span of time to at most this many points."""
    return max(1, -(-span // max(1, points // 2)))


def extremes(times: Ints, values: Floats, width: int, origin: int = 0) -> Ints:
    """For each `width` of time from `origin`, the rows of each column's lowest and highest value,
    in the order in which they came: (2 × stretches, columns). `times` are in order."""
    starts = _starts(times, width, origin)
    counts, row = np.diff(starts, append=len(times)), np.arange(len(times))[:, None]
    found = [
        np.maximum.reduceat(
            row * (values == np.repeat(extreme.reduceat(values, starts), counts, axis=0)), starts
        ).clip(min=starts[:, None])  # for a column with no value
        for extreme in (np.fmin, np.fmax)
    ]
    return np.sort(np.stack(found, axis=1), axis=1).reshape(-1, values.shape[1])


def thin(scores: Scores, width: int) -> Scores:
    """A rollup, with two rows for each `width` of time, or the scores where those are no larger.

    The two have the times of the first and the last row that they stand for.
    """
    # `take` copies whole records, where indexing goes field by field.
    rows = scores.rows.take(np.argsort(scores.rows["time"], kind="stable"))
    times, record = rows["time"].astype(np.int64), rollup_record(len(scores.signals))
    starts = _starts(times, width, 0)
    if 2 * len(starts) * record.itemsize >= rows.nbytes:
        return replace(scores, rows=rows)
    values = np.column_stack([rows[field] for field in (*SCORES, *READINGS)]).astype(np.float64)
    chosen, rollup = extremes(times, values, width), np.empty(2 * len(starts), record)
    rollup["time"] = times[np.column_stack([starts, np.append(starts[1:], len(rows)) - 1]).ravel()]
    rollup["offsets"] = times[chosen] - rollup["time"][:, None]
    _fill(rollup, np.take_along_axis(values, chosen, axis=0))
    return replace(scores, rows=rollup)


@dataclass(frozen=True)
class Trace:
    """The known values of one column, in time order."""

    times: Ints
    values: Floats
    rolled: Bools  # which are from a rollup, so that the values around them are left out

    def peaks(self, width: int, origin: int) -> Ints:
        """The places of its lowest and highest value in each `width` of time."""
        if not len(self.times):
            return np.empty(0, np.int64)
        return extremes(self.times, self.values[:, None], width, origin).ravel()


class Traces:
    """One node's scores from `start` up to `stop`, column by column."""

    def __init__(self, blocks: Iterable[Scores], start: int, stop: int) -> None:
        self.blocks, self.start, self.stop = by_node(blocks), start, stop
        self.signals = list(dict.fromkeys(name for one in self.blocks for name in one.signals))

    def of(self, field: str, signal: str | None = None) -> Trace:
        parts = [(np.empty(0, np.int64), np.empty(0), np.empty(0, np.bool_))]
        for block in (one for one in self.blocks if signal is None or signal in one.signals):
            rows, rolled = block.rows, "offsets" in (block.rows.dtype.names or ())
            times = rows["time"].astype(np.int64)
            values = rows[field] if signal is None else rows[field][:, block.signals.index(signal)]
            if rolled:
                times += rows["offsets"][:, _columns(block.signals).index((field, signal))]
            known = np.isfinite(values) & (self.start <= times) & (times < self.stop)
            parts.append((times[known], values[known], np.full(np.count_nonzero(known), rolled)))
        times, values, rolled = map(np.concatenate, zip(*parts, strict=True))
        times, first = np.unique(times, return_index=True)
        return Trace(times, values[first], rolled[first])

    def tables(self, points: int) -> list[Scores]:
        """For each set of signals, at most so many rows, among which are every column's extremes.
        A row from a rollup has NaN for the values that were not kept."""
        groups: dict[tuple[str, ...], list[Scores]] = {}
        for block in self.blocks:
            groups.setdefault(block.signals, []).append(block)
        tables = (Traces(own, self.start, self.stop)._table(points) for own in groups.values())
        return [table for table in tables if len(table.rows)]

    def _table(self, points: int) -> Scores:
        node, signals = self.blocks[0].node, self.blocks[0].signals
        traces = [self.of(*column) for column in _columns(signals)]
        reports = np.concatenate([block.rows["time"] for block in self.blocks], dtype=np.int64)
        reports = reports[(self.start <= reports) & (reports < self.stop)]
        times = np.unique(np.concatenate([reports, *(one.times for one in traces)]))
        if len(times) > points:
            width = width_for(self.stop - self.start, (points - 2) // len(traces))
            kept = (one.times[one.peaks(width, self.start)] for one in traces)
            times = np.unique(np.concatenate([times[[0, -1]], *kept]))
            times = times[np.linspace(0, len(times) - 1, min(points, len(times)), dtype=np.int64)]
        values = np.full((len(times), len(traces)), np.nan)
        for column, one in enumerate(traces):
            _, rows, own = np.intersect1d(times, one.times, True, return_indices=True)
            values[rows, column] = one.values[own]
        table = np.empty(len(times), score_record(len(signals)))
        table["time"] = times
        _fill(table, values)
        return Scores(node, signals, table)


def _starts(times: Ints, width: int, origin: int) -> Ints:
    stretch = (times - origin) // width
    return np.flatnonzero(np.diff(stretch, prepend=stretch[:1] - 1))


def _columns(signals: tuple[str, ...]) -> list[Column]:
    return [*((field, None) for field in SCORES), *((f, s) for f in READINGS for s in signals)]


def _fill(rows: Records, values: Floats) -> None:
    """From a table with the columns of `_columns`."""
    parts = [*values.T[: len(SCORES)], *np.hsplit(values[:, len(SCORES) :], len(READINGS))]
    for field, part in zip((*SCORES, *READINGS), parts, strict=True):
        rows[field] = part
