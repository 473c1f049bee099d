"""One site's writes. Each method is one transaction, and together they survive a crash anywhere:

1. `record` stores reports. Only then are they acknowledged.
2. `save` stores their scores, and now and then a checkpoint of the site's memory. An incident
   never changes without one.
3. `resume` goes back to the last checkpoint: it drops the scores since, and hands over the
   reports since, which give the same scores again.
"""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import time_ns

import numpy as np
from sqlalchemy import Connection, Engine, Table, func, select, tuple_

from ...core.arrays import Ints
from ...core.bundle import Bundle
from ...core.messages import Batch, Incident, NodeStatus, to_json
from ...core.snapshot import freeze, thaw
from ...core.times import from_datetime
from ..results import Results, Scores, by_node
from ..site import SiteState
from . import schema
from .database import upsert
from .schema import (
    acceptances,
    backlog,
    batches,
    bundles,
    checkpoints,
    incidents,
    scores,
    sites,
    streams,
)

CACHED_STREAMS = 50_000


def wall_clock() -> int:
    return time_ns() // 1000


def block(site: str, node: str, times: Ints) -> dict[str, object]:
    extent = {"first_time": int(times.min()), "last_time": int(times.max()), "count": len(times)}
    return {"site": site, "node": node, "arrived": wall_clock(), **extent}


def score_row(site: str, part: Scores) -> dict[str, object]:
    described = block(site, part.node, part.rows["time"].astype(np.int64))
    return {**described, "signals": part.signals, "rows": part.rows.tobytes()}


class Journal:
    def __init__(self, store: Engine, site: str) -> None:
        self.site = site
        self._db = store.connect()
        self._ends: dict[tuple[str, int], int] = {}
        with self.transaction() as db:
            upsert(db, sites, [{"site": site, "alive": wall_clock()}])

    @contextmanager
    def transaction(self) -> Generator[Connection]:
        with self._db.begin():
            yield self._db

    def close(self) -> None:
        self._db.close()

    def record(self, received: Sequence[tuple[str, Batch]]) -> list[tuple[str, Batch]]:
        """Store the reports that are not repeats, and return them."""
        if len(self._ends) > CACHED_STREAMS:
            self._ends.clear()
        with self.transaction() as db:
            self._look_up(db, {(node, batch.boot) for node, batch in received})
            fresh: list[tuple[str, Batch]] = []
            ends: dict[tuple[str, int], int] = {}
            for node, batch in received:
                stream = node, batch.boot
                if batch.end > (end := ends.get(stream) or self._ends.get(stream, 0)):
                    fresh.append((node, batch.since(end)))
                    ends[stream] = batch.end
            rows = [
                block(self.site, node, batch.reports.times)
                | {"learning": not batch.reports.bundle, "payload": batch.encode()}
                for node, batch in fresh
            ]
            _insert(db, batches, rows)
            stamp = {"site": self.site, "arrived": wall_clock()}
            moved = [stamp | {"node": n, "boot": b, "end": end} for (n, b), end in ends.items()]
            upsert(db, streams, moved)
        self._ends |= ends
        return fresh

    def _look_up(self, db: Connection, wanted: set[tuple[str, int]]) -> None:
        if unknown := wanted - self._ends.keys():
            stream = tuple_(streams.c.node, streams.c.boot)
            query = select(streams).where(streams.c.site == self.site, stream.in_(unknown))
            self._ends |= {(row.node, row.boot): row.end for row in db.execute(query)}

    def save(
        self,
        results: Results,
        state: SiteState | None,
        late: Iterable[tuple[str, Ints]] = (),
        accepted: Iterable[str] = (),
    ) -> None:
        """With a state, this is a checkpoint. Late reports and acceptances need one too."""
        with self.transaction() as db:
            self.write_results(db, results, late=False)
            if state is None:
                return
            _insert(db, backlog, [block(self.site, n, t) | {"times": t.tobytes()} for n, t in late])
            done = acceptances.c.site == self.site, acceptances.c.incident.in_(accepted)
            db.execute(acceptances.delete().where(*done))
            marks = {
                table.name: db.scalar(select(func.max(table.c.id))) or 0
                for table in (batches, scores, schema.states)
            }
            upsert(db, checkpoints, [{"site": self.site, "state": freeze(state), **marks}])

    def write_results(self, db: Connection, results: Results, *, late: bool) -> None:
        site, now = self.site, wall_clock()
        _insert(
            db, scores, [score_row(site, one) | {"late": late} for one in by_node(results.scores)]
        )
        states = [{"site": site, "arrived": now, "time": t, "name": n} for t, n in results.states]
        _insert(db, schema.states, states)
        upsert(db, incidents, [self._incident_row(one) for one in results.incidents.values()])

    def _incident_row(self, incident: Incident) -> dict[str, object]:
        return {
            "site": self.site,
            "id": incident.id,
            "opened": from_datetime(incident.opened),
            "closed": incident.closed and from_datetime(incident.closed),
            "body": to_json(incident).decode(),
            "announced": False,
        }

    def resume(self) -> tuple[SiteState, Iterator[tuple[str, Batch]]]:
        with self.transaction() as db:
            mark = db.execute(select(checkpoints).where(checkpoints.c.site == self.site)).first()
            for table, kept in ((scores, [~scores.c.late]), (schema.states, [])):
                after = getattr(mark, table.name, 0)
                db.execute(
                    table.delete().where(table.c.site == self.site, table.c.id > after, *kept)
                )
        state = thaw(mark.state, SiteState) if mark else SiteState()
        return state, self._batches_after(mark.batches if mark else 0)

    def _batches_after(self, after: int) -> Iterator[tuple[str, Batch]]:
        query = select(batches).where(batches.c.site == self.site, batches.c.id > after)
        with self.transaction() as db:
            rows = db.execute(query.order_by(batches.c.id)).all()
        return ((row.node, Batch.decode(row.payload)) for row in rows)

    def report_in(
        self,
        nodes: Mapping[str, tuple[int, NodeStatus]],
        counters: Mapping[str, int],
        *,
        alive: bool,
    ) -> None:
        """Note when each of these nodes was heard and how it is, and how the gateway is."""
        rows = [
            {"site": self.site, "node": node, "heard": heard, "status": to_json(status).decode()}
            for node, (heard, status) in nodes.items()
        ]
        own = {"site": self.site, "alive": wall_clock() if alive else None, "counters": counters}
        with self.transaction() as db:
            upsert(db, schema.nodes, rows)
            upsert(db, sites, [own])

    def keep_bundle(self, bundle: Bundle, *, activate: bool = False, given: bool = False) -> None:
        roles = dict.fromkeys(["bundle"] * activate + ["given_bundle"] * given, bundle.id)
        with self.transaction() as db:
            upsert(
                db, bundles, [{"site": self.site, "id": bundle.id, "content": bundle.to_bytes()}]
            )
            upsert(db, sites, [{"site": self.site, **roles}])

    def mark_announced(self, bodies: Mapping[str, str]) -> None:
        """By incident id. One that has changed since stays unannounced."""
        sent = tuple_(incidents.c.id, incidents.c.body).in_(bodies.items())
        with self.transaction() as db:
            db.execute(
                incidents.update().where(incidents.c.site == self.site, sent).values(announced=True)
            )


def _insert(db: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        db.execute(table.insert(), rows)
