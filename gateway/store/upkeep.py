"""Keeps a site's part of the store compact and within its limits, a little at a time.

Scores are written as small blocks. After an hour each node's are packed into one block of the
archive, and thinned into one rollup. Blocks then expire by when they arrived, so that no node's
clock can cause a purge. What training needs is spared.
"""

import logging
from itertools import accumulate
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, func, select

from ...core.times import DAY, HOUR
from ..results import by_node
from .blocks import add_blocks, drop_blocks, read_scores, score_block
from .journal import Journal
from .schema import (
    ROLLUP_WIDTH,
    archive,
    batches,
    checkpoints,
    nodes,
    rollups,
    scores,
    sites,
    states,
    streams,
)
from .thinning import thin

log = logging.getLogger(__name__)

PACK_AFTER = HOUR
KEEP_ROLLUPS = 365 * DAY
TRAINING_REPORTS = 50_000  # the newest that are spared, times the number of nodes
STEP_BLOCKS, STEP_BYTES = 1000, 1 << 20  # handled at once, so that live work hardly waits

Condition = ColumnElement[bool]


class Upkeep:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._site = journal, journal.site
        self._complained = False

    def step(self, now: int) -> bool:
        """Do the most urgent piece of work, if there is any. `now` is by `Journal.clock`."""
        query = select(sites, checkpoints.c.batches, checkpoints.c.scores)
        query = query.where(sites.c.site == self._site, checkpoints.c.site == sites.c.site)
        with self._journal.transaction() as db:
            # Nothing after the checkpoint is touched, since a restart goes back to there.
            site = db.execute(query).first()
            return site is not None and (self._pack(db, site, now) or self._expire(db, site, now))

    def _pack(self, db: Connection, site: Row[Any], now: int) -> bool:
        oldest = self._oldest(db, scores, scores.c.id <= site.scores)
        if oldest is None or now - oldest.arrived < PACK_AFTER:
            return False
        query = select(scores).where(scores.c.site == self._site, scores.c.node == oldest.node)
        chosen: list[Row[Any]] = []
        size = 0
        with db.execute(query.order_by(scores.c.last_time).execution_options(yield_per=64)) as rows:
            for row in (row for row in rows if row.id <= site.scores):
                chosen.append(row)
                if (size := size + row.size) >= STEP_BYTES:
                    break
        drop_blocks(db, scores, self._site, scores.c.id.in_([row.id for row in chosen]))
        whole, arrived = by_node(map(read_scores, chosen)), max(row.arrived for row in chosen)
        add_blocks(db, archive, self._site, arrived, [score_block(one) for one in whole])
        thinned = [score_block(thin(one, ROLLUP_WIDTH)) for one in whole]
        add_blocks(db, rollups, self._site, arrived, thinned)
        return True

    def _expire(self, db: Connection, site: Row[Any], now: int) -> bool:
        count = db.scalar(select(func.count()).where(nodes.c.site == self._site)) or 1
        spared_from = self._journal.reports - TRAINING_REPORTS * count
        modelled = batches.c.learning.is_(False), batches.c.id <= site.batches
        first = self._oldest(db, batches, *modelled)
        full_rate: list[tuple[Table, Row[Any], tuple[Condition, ...]]] = []
        if first and first.serial <= spared_from:
            full_rate.append((batches, first, (*modelled, batches.c.serial <= spared_from)))
        if first := self._oldest(db, archive):
            full_rate.append((archive, first, ()))

        over = site.size > site.max_size
        if full_rate:
            table, first, conditions = min(full_rate, key=lambda entry: entry[1].arrived)
            horizon = max(now - site.keep, first.arrived + HOUR) if over else now - site.keep
            if first.arrived < horizon:
                self._drop(db, table, horizon, *conditions)
                return True
        horizon = now - max(KEEP_ROLLUPS, site.keep)
        if (first := self._oldest(db, rollups)) and first.arrived < horizon:
            self._drop(db, rollups, horizon)
            return True
        if over and not self._complained:
            log.warning(
                "site %s is over its size limit, with only the last hour, rollups and recordings "
                "for training left; see `oddmote store --help`",
                self._site,
            )
        self._complained = over
        return False

    def _oldest(self, db: Connection, table: Table, *conditions: Condition) -> Row[Any] | None:
        query = select(table).where(table.c.site == self._site, *conditions)
        return db.execute(query.order_by(table.c.id).limit(1)).first()

    def _drop(self, db: Connection, table: Table, horizon: int, *conditions: Condition) -> None:
        """The oldest blocks, of those that arrived before the horizon."""
        # Only the first condition narrows the search: the rest would make it pass over every row.
        query = select(table.c.id, table.c.size).where(table.c.site == self._site, *conditions[:1])
        rows = db.execute(query.order_by(table.c.id).limit(STEP_BLOCKS)).all()
        before = accumulate((row.size for row in rows), initial=0)
        step = table.c.id.in_(
            [r.id for r, size in zip(rows, before, strict=False) if size < STEP_BYTES]
        )
        drop_blocks(db, table, self._site, step, table.c.arrived < horizon, *conditions)
        if (small := {archive: states, rollups: streams}.get(table)) is not None:
            db.execute(small.delete().where(small.c.site == self._site, small.c.arrived < horizon))
