"""Which channels are not watched fully, why, and since when."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from ...core.messages import from_json, to_json
from ...core.times import to_datetime
from ..incidents.cover import Cover
from . import schema
from .database import upsert
from .history import History
from .journal import Journal


class DatedCover(Cover, frozen=True):
    since: datetime  # by the gateway's clock


def stored_cover(
    history: History, only: Collection[str] | None = None
) -> dict[str, tuple[DatedCover, ...]]:
    """By node. A store of format 1 has none."""
    chosen = [] if only is None else [schema.cover.c.node.in_(only)]
    rows = history.rows(history.select(schema.cover, *chosen)) if history.format() > 1 else ()
    return {row.node: from_json(row.channels.encode(), tuple[DatedCover, ...]) for row in rows}


class CoverRecorder:
    """Writes a node's cover when it changes."""

    def __init__(self, journal: Journal, history: History) -> None:
        self._journal, self._stored = journal, stored_cover(history)
        self._last: dict[str, Sequence[Cover]] = {}
        # A site that has just started knows no node's clock or bundle until the node reports.
        self._unconfirmed = set(self._stored)

    def record(self, cover: Mapping[str, Sequence[Cover]], known: Iterable[str], now: int) -> None:
        """`known` are the nodes that have just been scored, or are forgotten."""
        self._unconfirmed.difference_update(known)
        changes: dict[str, tuple[DatedCover, ...]] = {}
        for node in {*cover, *self._stored}:
            own, before = cover.get(node, ()), self._stored.get(node, ())
            if node in self._unconfirmed:
                own = [*own, *_unrefuted(before, own)]
            elif own == self._last.get(node):
                continue
            since = {(one.channel, one.reason): one.since for one in before}
            dated = tuple(
                DatedCover(
                    one.channel,
                    one.extent,
                    one.reason,
                    since.get((one.channel, one.reason), to_datetime(now)),
                )
                for one in own
            )
            if set(dated) != set(before):
                changes[node] = dated
        if changes:
            self._write(changes)
        self._stored = {node: own for node, own in (self._stored | changes).items() if own}
        self._last = {node: own for node, own in cover.items() if node not in self._unconfirmed}

    def _write(self, changes: Mapping[str, Sequence[DatedCover]]) -> None:
        site, table = self._journal.site, schema.cover
        rows = [
            {"site": site, "node": node, "channels": to_json(own).decode()}
            for node, own in changes.items()
            if own
        ]
        full = [node for node, own in changes.items() if not own]
        with self._journal.transaction() as db:
            upsert(db, table, rows)
            db.execute(table.delete().where(table.c.site == site, table.c.node.in_(full)))


def _unrefuted(before: Iterable[Cover], now: Iterable[Cover]) -> list[Cover]:
    """What was known of a node before a restart, for the channels of which nothing is known now."""
    channels = {one.channel for one in now}
    return [] if "" in channels else [one for one in before if one.channel not in channels]
