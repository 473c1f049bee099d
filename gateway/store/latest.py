"""The newest that a store holds, found without reading the rest."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Row, Table

from ...core.reports import records
from ..results import Scores, score_record
from . import schema
from .blocks import read_scores
from .history import History

LOOK_BACK = 128  # blocks of a few seconds, so that a sensor which speaks every ten minutes shows


def last_report(history: History, node: str) -> int | None:
    """Its time, which a wrong clock or a replay puts far from now."""
    for table in (schema.scores, schema.rollups):
        for row in _newest(history, table, node, 1):
            return row.last_time
    return None


def last_values(history: History, node: str) -> dict[str, tuple[int, float] | None]:
    """The time and the value of each signal's last reading, or None if it has had none lately."""
    found: dict[str, tuple[int, float] | None] = {}
    for row in _last_blocks(history, node):
        block = read_scores(row)
        found = found or dict.fromkeys(block.signals)
        for signal, values in zip(block.signals, block.rows["actual"].T, strict=True):
            if found.get(signal, True) is None and len(known := np.flatnonzero(values == values)):
                found[signal] = int(block.rows["time"][known[-1]]), float(values[known[-1]])
        if all(found.values()):
            break
    return found


def recorded_span(history: History) -> tuple[int, int] | None:
    """The times of the first and the last report from nodes with no model."""
    table = schema.batches
    query = history.select(table, table.c.learning.is_(True)).limit(1)
    rows = [
        row for way in (table.c.id, table.c.id.desc()) for row in history.rows(query.order_by(way))
    ]
    return (min(r.first_time for r in rows), max(r.last_time for r in rows)) if rows else None


def unusual_readings(
    history: History, node: str, channels: Sequence[str], start: int, stop: int
) -> Iterator[Scores]:
    """All that a node which sends only codes has told of its `channels`, a block for each."""
    bundle = history.overview().bundle  # under another, a channel may have another number
    for _, batch in history.batches(start, stop, node):
        misfits = batch.reports.misfits[: None if batch.reports.bundle == bundle else 0]
        numbers: list[int] = np.unique(misfits["channel"]).tolist()
        for number in (one for one in numbers if one < len(channels)):
            own = misfits[misfits["channel"] == number]
            columns = *[np.nan] * 3, own["actual"][:, None], own["expected"][:, None]
            rows = records(score_record(1), batch.reports.times[own["row"]], *columns)
            yield Scores(node, (channels[number],), rows)


def _last_blocks(history: History, node: str) -> Iterator[Row[Any]]:
    """Most often the first is enough, so the others are not read until they are asked for."""
    yield from _newest(history, schema.scores, node, 1)
    yield from _newest(history, schema.scores, node, LOOK_BACK)
    yield from _newest(history, schema.archive, node, 1)


def _newest(history: History, table: Table, node: str, count: int) -> list[Row[Any]]:
    own = history.select(table, table.c.node == node).with_only_columns(table.c.id)
    chosen = table.c.id.in_(own.order_by(table.c.id.desc()).limit(count))
    return list(history.rows(table.select().where(chosen).order_by(table.c.id.desc())))
