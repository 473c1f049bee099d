"""One site's reads. They are safe beside a running gateway, from any thread or process."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sqlalchemy import ColumnElement, Engine, Row, Select, Table, select

from ...core.bundle import Bundle
from ...core.errors import InputError, suggestion
from ...core.messages import Batch, Incident, NodeStatus, from_json
from ...core.times import EARLIEST, LATEST
from ..results import Scores, score_record
from . import schema


def site_names(store: Engine) -> list[str]:
    with store.connect() as db:
        return sorted(db.scalars(select(schema.sites.c.site)))


def read_scores(row: Row[Any]) -> Scores:
    signals = tuple(row.signals)
    return Scores(row.node, signals, np.frombuffer(row.rows, score_record(len(signals))))


class History:
    def __init__(self, store: Engine, site: str) -> None:
        self.store, self.site = store, site

    @classmethod
    def of(cls, store: Engine, site: str | None) -> Self:
        """For a user, who need not name the only site there is."""
        names = site_names(store)
        if site is None and len(names) != 1:
            raise InputError(f"name a site with --site. {suggestion('', names)}")
        if site is not None and site not in names:
            raise InputError(f"the store has no site {site!r}. {suggestion(site, names)}")
        return cls(store, site or names[0])

    def select(self, table: Table, *conditions: ColumnElement[bool]) -> Select[Any]:
        return select(table).where(table.c.site == self.site, *conditions)

    def rows(self, query: Select[Any]) -> Iterator[Row[Any]]:
        with self.store.connect() as db:
            yield from db.execution_options(yield_per=256).execute(query)

    def blocks(self, table: Table, start: int, stop: int, node: str | None) -> Iterator[Row[Any]]:
        """The rows with any time from `start` up to `stop`, as they were written."""
        query = self.select(table, table.c.last_time >= start, table.c.first_time < stop)
        if node is not None:
            query = query.where(table.c.node == node)
        return self.rows(query.order_by(table.c.id))

    def batches(self, start: int = EARLIEST, stop: int = LATEST) -> Iterator[tuple[str, Batch]]:
        for row in self.blocks(schema.batches, start, stop, None):
            yield row.node, Batch.decode(row.payload)

    def scores(
        self, start: int = EARLIEST, stop: int = LATEST, node: str | None = None
    ) -> Iterator[Scores]:
        return map(read_scores, self.blocks(schema.scores, start, stop, node))

    def states(self) -> list[tuple[int, str]]:
        query = self.select(schema.states).order_by(schema.states.c.id)
        return [(row.time, row.name) for row in self.rows(query)]

    def incidents(self, *conditions: ColumnElement[bool]) -> list[Incident]:
        table = schema.incidents
        query = self.select(table, *conditions).order_by(table.c.opened, table.c.id)
        return [from_json(row.body.encode(), Incident) for row in self.rows(query)]

    def nodes(self) -> dict[str, tuple[int, NodeStatus]]:
        """When each node was last heard, by the gateway's clock, and how it was."""
        rows = self.rows(self.select(schema.nodes))
        return {row.node: (row.heard, from_json(row.status.encode(), NodeStatus)) for row in rows}

    def acceptances(self) -> list[str]:
        return [row.incident for row in self.rows(self.select(schema.acceptances))]

    def overview(self) -> Row[Any]:
        """The site's row."""
        (row,) = self.rows(self.select(schema.sites))
        return row

    def bundle(self, bundle_id: str | None) -> Bundle | None:
        rows = list(self.rows(self.select(schema.bundles, schema.bundles.c.id == bundle_id)))
        return Bundle.from_bytes(rows[0].content) if rows else None
