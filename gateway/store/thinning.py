"""Fewer scores that plot like all of them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..results import Scores, by_node


def width_for(span: int, points: int) -> int:
    """The width that thins a span of time to at most this many rows."""
    return max(1, -(-span // max(1, points // 2)))


def trend(blocks: Iterable[Scores], start: int, stop: int, width: int) -> list[Scores]:
    """The rows from `start` up to `stop`, thinned, in a block for each node and set of signals."""
    inside = (_between(one, start, stop) for one in blocks)
    return [thin(one, width, start) for one in by_node(inside) if len(one.rows)]


def _between(scores: Scores, start: int, stop: int) -> Scores:
    times = scores.rows["time"]
    return replace(scores, rows=scores.rows.compress((start <= times) & (times < stop)))


def thin(scores: Scores, width: int, origin: int = 0) -> Scores:
    """In time order, with at most two rows for each `width` of time counted from `origin`.

    They have the times of the first and the last row that they stand for. Between them they hold
    every column's lowest and highest value, in the order in which those came, so no spike is lost.
    """
    # `take` and `compress` copy whole records, where indexing goes field by field.
    rows = scores.rows.take(np.argsort(scores.rows["time"], kind="stable"))
    times = rows["time"]
    starts = np.unique((times - origin) // width, return_index=True)[1]
    counts = np.diff(starts, append=len(rows))
    if not len(rows) or counts.max() <= 2:
        return replace(scores, rows=rows)

    values = rows.view(np.float32).reshape(len(rows), -1)[:, 2:]  # all but the time
    place = np.arange(len(rows), dtype=np.int32)[:, None]
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    low_at, high_at = (
        np.maximum.reduceat(place * (values == np.repeat(extreme, counts, axis=0)), starts)
        for extreme in (low, high)
    )
    pairs = rows[np.column_stack([starts, starts + counts - 1]).ravel()]
    thinned = pairs.view(np.float32).reshape(len(starts), 2, -1)[..., 2:]
    thinned[:] = np.where(
        (low_at <= high_at)[:, None], np.stack([low, high], 1), np.stack([high, low], 1)
    )
    return replace(scores, rows=pairs[np.column_stack([counts > 0, counts > 1]).ravel()])
