"""Blocks: the rows that each hold a run of one node's reports or scores, and nearly all the bytes.

Every block is added and dropped here, so that a site's `size` is always their sum. The database's
own size would not do for a cap: sites share it, and PostgreSQL's does not fall with a deletion.
"""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, func, select

from ...core.arrays import Ints
from ..results import Scores, score_record
from .schema import sites
from .thinning import rollup_record

OVERHEAD = 100  # bytes that a block takes beside its content, with its index entries

Block = dict[str, Any]

_GROW = (
    sites.update()
    .where(sites.c.site == bindparam("name"))
    .values(size=sites.c.size + bindparam("more"))
)


def describe(node: str, times: Ints, content: bytes) -> Block:
    listed: list[int] = times.tolist()  # most blocks are too short for numpy to pay
    extent = {"first_time": min(listed), "last_time": max(listed), "count": len(listed)}
    return {"node": node, "size": len(content) + OVERHEAD, **extent}


def score_block(scores: Scores) -> Block:
    content = scores.rows.tobytes()
    described = describe(scores.node, scores.rows["time"], content)
    return described | {"signals": scores.signals, "rows": content}


def read_scores(row: Row[Any]) -> Scores:
    """The size of a block's rows tells their kind. Format 1 had readings in single precision."""
    signals = tuple(row.signals)
    record, size = score_record(len(signals)), len(row.rows) // cast(int, row.count)
    if size < record.itemsize:
        rows = np.frombuffer(row.rows, score_record(len(signals), "<f4")).astype(record)
    else:
        rows = np.frombuffer(
            row.rows, rollup_record(len(signals)) if size > record.itemsize else record
        )
    return Scores(row.node, signals, rows)


def add_blocks(
    db: Connection, table: Table, site: str, arrived: int, blocks: Sequence[Mapping[str, Any]]
) -> None:
    if blocks:
        db.execute(table.insert(), [{"site": site, "arrived": arrived, **one} for one in blocks])
    db.execute(_GROW, {"name": site, "more": sum(one["size"] for one in blocks)})


def drop_blocks(db: Connection, table: Table, site: str, *conditions: ColumnElement[bool]) -> int:
    """Returns how many reports or scores they held."""
    chosen = table.c.site == site, *conditions
    totals = (func.coalesce(func.sum(table.c[name]), 0) for name in ("size", "count"))
    size, count = map(int, db.execute(select(*totals).where(*chosen)).one())
    db.execute(table.delete().where(*chosen))
    db.execute(_GROW, {"name": site, "more": -size})
    return count
