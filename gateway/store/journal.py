"""One site's writes. Each method is one transaction, and together they survive a crash anywhere:

1. `record` stores reports. Only then are they acknowledged.
2. `save` stores their scores, and now and then a checkpoint of the site's memory. An incident
   never changes without one.
3. `resume` goes back to the last checkpoint: it drops the scores since, and hands over the
   reports since, which give the same scores again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from time import monotonic_ns, time_ns
from typing import Any

from sqlalchemy import Connection, Engine, Row, func, select, tuple_

from ...core.arrays import Ints
from ...core.bundle import Bundle
from ...core.messages import Batch, Incident, NodeStatus, to_json
from ...core.snapshot import freeze
from ...core.times import from_datetime
from ..ingest.alignment import Waiting
from ..results import Results, by_node
from ..site import SiteState, try_out
from . import schema
from .blocks import Block, add_blocks, describe, drop_blocks, score_block
from .database import upsert
from .lease import Lease
from .schema import acceptances, backlog, batches, checkpoints, incidents, scores, sites, streams

CACHED_STREAMS = 50_000
# Kept beside a site's counters: when its gateway lost the broker, for as long as it lacks it.
BROKER_LOST = "broker_lost"


def wall_clock() -> int:
    return time_ns() // 1000


class Journal:
    def __init__(self, store: Engine, site: str) -> None:
        self.site, self.lease = site, Lease(store, site)
        self.transaction = self.lease.transaction
        self._ends: dict[tuple[str, int], int] = {}
        with self.transaction() as db:
            upsert(db, sites, [{"site": site, "alive": wall_clock()}])
            clock = db.scalar(select(sites.c.clock).where(sites.c.site == site))
            last = select(batches.c.serial).where(batches.c.site == site)
            own = select(sites.c.counters).where(sites.c.site == site)
            counters: dict[str, int] = db.scalar(own) or {}
            serial = db.scalar(last.order_by(batches.c.id.desc()).limit(1))
            self.reports: int = serial or counters.get("reports", 0)  # if every batch is dropped
        self._clock_zero = (clock or wall_clock()) - monotonic_ns() // 1000

    def clock(self) -> int:
        """The site's own time. It runs steadily while a gateway does and stands still otherwise,
        so that a machine whose time of day leaps forward purges nothing."""
        return self._clock_zero + monotonic_ns() // 1000

    def close(self) -> None:
        self.lease.close()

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
            serial, rows = self.reports, list[Block]()
            for node, batch in fresh:
                serial += len(batch.reports)
                rows.append(_batch_block(node, batch) | {"serial": serial})
            add_blocks(db, batches, self.site, self.clock(), rows)
            stamp = {"site": self.site, "arrived": self.clock()}
            moved = [stamp | {"node": n, "boot": b, "end": end} for (n, b), end in ends.items()]
            upsert(db, streams, moved)
        self._ends |= ends
        self.reports = serial
        return fresh

    def _look_up(self, db: Connection, wanted: set[tuple[str, int]]) -> None:
        if unknown := wanted - self._ends.keys():
            nodes = streams.c.node.in_({node for node, _ in unknown})  # this finds them by index
            exact = tuple_(streams.c.node, streams.c.boot).in_(unknown)
            query = select(streams).where(streams.c.site == self.site, nodes, exact)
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
            self.write_backlog(db, late)
            done = acceptances.c.site == self.site, acceptances.c.incident.in_(accepted)
            db.execute(acceptances.delete().where(*done))
            marks = {
                table.name: db.scalar(select(func.max(table.c.id))) or 0
                for table in (batches, scores, schema.states)
            }
            memory = {
                "closed": state.waiting.closed,
                "waiting": freeze(state.waiting),
                "state": freeze(replace(state, waiting=Waiting())),
            }
            upsert(db, checkpoints, [{"site": self.site, **memory, **marks}])

    def write_backlog(self, db: Connection, late: Iterable[tuple[str, Ints]]) -> None:
        rows = [describe(node, t, b"") | {"times": t.tobytes()} for node, t in late]
        add_blocks(db, backlog, self.site, self.clock(), rows)

    def write_results(self, db: Connection, results: Results, *, late: bool) -> None:
        site, now = self.site, self.clock()
        blocks = [score_block(one) | {"late": late} for one in by_node(results.scores)]
        add_blocks(db, scores, site, now, blocks)
        if results.states:
            rows = [{"site": site, "arrived": now, "time": t, "name": n} for t, n in results.states]
            db.execute(schema.states.insert(), rows)
        changed = [self._incident_row(one) for one in results.incidents.values()]
        upsert(db, incidents, changed, unless_same="body")

    def _incident_row(self, incident: Incident) -> dict[str, object]:
        return {
            "site": self.site,
            "id": incident.id,
            "opened": from_datetime(incident.opened),
            "closed": incident.closed and from_datetime(incident.closed),
            "body": to_json(incident).decode(),
            "announced": False,
        }

    def resume(self) -> tuple[Row[Any] | None, Iterator[tuple[str, Batch]]]:
        """The checkpoint, if there is one, and the reports since."""
        with self.transaction() as db:
            mark = db.execute(select(checkpoints).where(checkpoints.c.site == self.site)).first()
            after = {name: getattr(mark, name, 0) for name in ("batches", "scores", "states")}
            drop_blocks(db, scores, self.site, scores.c.id > after["scores"], ~scores.c.late)
            states = schema.states
            db.execute(
                states.delete().where(states.c.site == self.site, states.c.id > after["states"])
            )
            query = select(batches).where(batches.c.site == self.site)
            rows = db.execute(query.where(batches.c.id > after["batches"]).order_by("id")).all()
        return mark, ((row.node, Batch.decode(row.payload)) for row in rows)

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
            upsert(db, sites, [own | {"clock": self.clock()}])

    def note_forgotten(self, gone: Iterable[str], back: Iterable[str]) -> None:
        with self.transaction() as db:
            for table, nodes in ((schema.nodes, gone), (schema.forgotten, back)):
                db.execute(table.delete().where(table.c.site == self.site, table.c.node.in_(nodes)))

    def keep_bundle(
        self, bundle: Bundle | None, *, activate: bool = False, given: bool = False
    ) -> None:
        if bundle:
            try_out(bundle)
        roles = dict.fromkeys(
            ["bundle"] * activate + ["given_bundle"] * given, bundle and bundle.id
        )
        with self.transaction() as db:
            if bundle:
                row = {"site": self.site, "id": bundle.id, "content": bundle.to_bytes()}
                upsert(db, schema.bundles, [row])
            upsert(db, sites, [{"site": self.site, **roles}])

    def mark_announced(self, bodies: Mapping[str, str]) -> None:
        """By incident id. One that has changed since stays unannounced."""
        same = tuple_(incidents.c.id, incidents.c.body).in_(bodies.items())
        sent = incidents.c.id.in_(bodies.keys()) & same  # SQLite uses no index for pairs
        with self.transaction() as db:
            db.execute(
                incidents.update().where(incidents.c.site == self.site, sent).values(announced=True)
            )


def _batch_block(node: str, batch: Batch) -> Block:
    payload = batch.encode()
    block = describe(node, batch.reports.frames["time"], payload)
    scale = ((block["last_time"] - block["first_time"]).bit_length() + 3) // 4
    return block | {"learning": not batch.reports.bundle, "scale": scale, "payload": payload}
