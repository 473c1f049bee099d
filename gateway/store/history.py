"""One site's reads. They are safe beside a running gateway, from any thread or process."""

from collections.abc import Collection, Iterator
from datetime import UTC, tzinfo
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sqlalchemy import ColumnElement, Engine, Executable, Row, Select, Table, or_, select, union_all

from ...core.bundle import Bundle
from ...core.errors import InputError, suggestion
from ...core.messages import Batch, Incident, NodeStatus, from_json
from ...core.times import EARLIEST, LATEST
from ..results import Scores
from . import schema
from .blocks import read_scores
from .thinning import Traces, width_for


def site_names(store: Engine) -> list[str]:
    with store.connect() as db:
        return sorted(db.scalars(select(schema.sites.c.site)))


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

    def rows(self, query: Executable) -> Iterator[Row[Any]]:
        with self.store.connect() as db:
            yield from db.execution_options(yield_per=256).execute(query)

    def batches(
        self,
        start: int = EARLIEST,
        stop: int = LATEST,
        node: str | None = None,
        where: ColumnElement[bool] | None = None,
    ) -> Iterator[tuple[str, Batch]]:
        """The messages with any report from `start` up to `stop`, in the order of arrival."""
        table = schema.batches
        query = self._overlapping(table, start, stop, node)
        query = query if where is None else query.where(where)
        if (start, stop) != (EARLIEST, LATEST):
            # A block's scale bounds how far past `stop` it can end, so the index can stop there.
            near = (
                (table.c.site == self.site)
                & (table.c.scale == scale)
                & table.c.last_time.between(start, stop + 16**scale)
                for scale in range(16)
            )
            query = query.where(table.c.id.in_(select(table.c.id).where(or_(*near))))
        for row in self.rows(query.order_by(table.c.id)):
            yield row.node, Batch.decode(row.payload)

    def scores(
        self, start: int = EARLIEST, stop: int = LATEST, node: str | None = None
    ) -> Iterator[Scores]:
        """The full-rate blocks with any time from `start` up to `stop`, by node and time."""
        return map(read_scores, self._blocks([schema.archive, schema.scores], start, stop, node))

    def trend(self, node: str, start: int, stop: int, points: int = 1000) -> list[Scores]:
        """A node's scores from `start` up to `stop`, in time order, and thinned to at most
        `points` rows that keep every extreme. There is a block for each set of signals."""
        return self.traces(node, start, stop, points).tables(points)

    def traces(self, node: str, start: int, stop: int, points: int) -> Traces:
        """A node's scores, at least as fine as so many points need, if the store still has that."""
        width = width_for(stop - start, points)
        tables = [schema.rollups, schema.scores] + [schema.archive] * (width < schema.ROLLUP_WIDTH)
        # A block of the archive replaces its rollup, which has the same extent and is smaller.
        rows = sorted(self._blocks(tables, start, stop, node), key=lambda row: row.size)
        blocks = {(r.first_time, r.last_time, r.arrived): read_scores(r) for r in rows}
        return Traces(blocks.values(), start, stop)

    def _blocks(
        self, tables: list[Table], start: int, stop: int, node: str | None
    ) -> Iterator[Row[Any]]:
        """In one statement, so that a block which is being packed is seen exactly once."""
        names = schema.archive.c.keys()
        parts = (
            self._overlapping(table, start, stop, node).with_only_columns(*table.c[tuple(names)])
            for table in tables
        )
        return self.rows(union_all(*parts).order_by("node", "last_time"))

    def _overlapping(self, table: Table, start: int, stop: int, node: str | None) -> Select[Any]:
        query = self.select(table, table.c.last_time >= start, table.c.first_time < stop)
        return query if node is None else query.where(table.c.node == node)

    def states(self) -> list[tuple[int, str]]:
        query = self.select(schema.states).order_by(schema.states.c.id)
        return [(row.time, row.name) for row in self.rows(query)]

    def incidents(self, *conditions: ColumnElement[bool]) -> list[Incident]:
        table = schema.incidents
        query = self.select(table, *conditions).order_by(table.c.opened, table.c.id)
        return [from_json(row.body.encode(), Incident) for row in self.rows(query)]

    def incidents_during(
        self, start: int, stop: int, *conditions: ColumnElement[bool]
    ) -> list[Incident]:
        """Those open at any time from `start` up to `stop`, in no order. They are found by their
        ends, so a recent range costs no more as the past grows."""
        table = schema.incidents
        ends = table.c.closed.is_(None), table.c.closed >= start
        begun = table.c.opened + 0 < stop  # the sum keeps SQLite from searching by the openings
        parts = (self.select(table, end, begun, *conditions) for end in ends)
        return [from_json(row.body.encode(), Incident) for row in self.rows(union_all(*parts))]

    def nodes(self, only: Collection[str] | None = None) -> dict[str, tuple[int, NodeStatus]]:
        """When each node was last heard, by the gateway's clock, and how it was."""
        chosen = [] if only is None else [schema.nodes.c.node.in_(only)]
        rows = self.rows(self.select(schema.nodes, *chosen))
        return {row.node: (row.heard, from_json(row.status.encode(), NodeStatus)) for row in rows}

    def acceptances(self) -> list[str]:
        return [row.incident for row in self.rows(self.select(schema.acceptances))]

    def forgotten(self) -> set[str]:
        return {row.node for row in self.rows(self.select(schema.forgotten))}

    def format(self) -> int:
        """The store's. It is an earlier one until a gateway of this release has started on it."""
        (row,) = self.rows(select(schema.version))
        return row.format

    def budget(self) -> float | None:
        """The one that a person has set, if any."""
        rows = list(self.rows(self.select(schema.budgets))) if self.format() > 1 else []
        return rows[0].budget if rows else None

    def overview(self) -> Row[Any]:
        """The site's row, as far as every format has it."""
        columns = (one for one in schema.sites.c if one is not schema.sites.c.timezone)
        (row,) = self.rows(self.select(schema.sites).with_only_columns(*columns))
        return row

    def zone(self) -> tzinfo:
        """The site's time zone. It is UTC where none is set, or this machine does not know it."""
        rows = list(self.rows(self.select(schema.sites))) if self.format() > 1 else []
        try:
            return ZoneInfo(rows[0].timezone) if rows and rows[0].timezone else UTC
        except ZoneInfoNotFoundError:
            return UTC

    def bundle(self, bundle_id: str | None) -> Bundle | None:
        rows = list(self.rows(self.select(schema.bundles, schema.bundles.c.id == bundle_id)))
        return Bundle.from_bytes(rows[0].content) if rows else None
