"""Scores reports that came after their ticks had closed, a slice at a time between live work.

It replays the stored reports of the whole site through a second `Site`, so the live one is left
alone, and keeps only what concerns the late reports.
"""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from msgspec import structs
from sqlalchemy.exc import SQLAlchemyError

from ...core.arrays import Ints
from ...core.bundle import Bundle
from ...core.limits import LIMIT
from ...core.messages import Incident
from ...core.times import from_datetime, nearest_tick, start_of_tick, to_datetime
from ..evidence.presence import OFFLINE
from ..incidents.state import HOLD
from ..models.naming import HISTORY
from ..results import Results, by_node
from ..rules import Rules
from ..site import Site
from ..store import History, Journal, StoreError
from ..store.blocks import drop_blocks
from ..store.schema import backlog, incidents

log = logging.getLogger(__name__)

SLICE = 4000  # reports, over the site; about a tenth of a second's work


class Backfill:
    def __init__(
        self, journal: Journal, history: History, active: Callable[[], Bundle | None], rules: Rules
    ) -> None:
        self._rules = rules
        self._journal, self._history, self._active = journal, history, active
        self._site: Site | None = None
        self._done = 0  # the time up to which `_site` has been fed
        self._kept: set[str] = set()  # its incidents that concern late reports
        self.due = True  # whether the store may hold any

    def step(self) -> Results:
        query = self._history.select(backlog).order_by(backlog.c.first_time)
        if not (oldest := list(self._history.rows(query.limit(1)))):
            self.due, self._site = False, None
            return Results()
        first: int = oldest[0].first_time
        site = self._site
        if site is None or not 0 <= first - self._done <= HISTORY * site.tick:
            site = Site(
                self._active(), grace=math.inf, budget=self._history.budget(), rules=self._rules
            )
            for node, (_, status) in self._history.nodes().items():
                site.declare(node, status.channels)
            self._done, self._kept = start_of_tick(first - HISTORY * site.tick, site.tick), set()
        ticks = max(8, SLICE // max(1, len(site.specs), len(site.state.nodes)))
        stop = self._done + ticks * site.tick
        rows = list(self._history.rows(query.where(backlog.c.first_time < stop)))
        wanted: dict[str, Ints] = {}
        for row in rows:
            times = np.frombuffer(row.times, np.int64)
            wanted[row.node] = np.append(wanted.get(row.node, times[:0]), times)

        # Should the transaction fail, the next step must start afresh.
        self._site = None
        try:
            results = self._select(self._replay(site, stop), wanted, site, stop)
        except (SQLAlchemyError, StoreError):
            raise
        except Exception:  # it would come again at every start
            log.exception("scoring late reports failed: they stay unscored")
            results, site, wanted = Results(), None, {}
        with self._journal.transaction() as db:
            self._journal.write_results(db, results, late=True)
            drop_blocks(db, backlog, self._journal.site, backlog.c.id.in_([row.id for row in rows]))
            rest = ((node, times[times >= stop]) for node, times in wanted.items())
            self._journal.write_backlog(db, [(node, times) for node, times in rest if len(times)])
        self._site, self._done = site, stop
        return results

    def _replay(self, site: Site, stop: int) -> Results:
        for node, batch in self._history.batches(self._done, stop):
            times = batch.reports.times
            if (inside := (self._done <= times) & (times < stop)).any():
                site.receive(node, batch.reports.take(inside), 0)
        return site.close(stop)

    def _select(self, found: Results, wanted: Mapping[str, Ints], site: Site, stop: int) -> Results:
        results = Results()
        for scores in by_node(found.scores):
            rows = scores.rows[np.isin(scores.rows["time"], wanted.get(scores.node, []))]
            results.scores += [replace(scores, rows=rows)] if len(rows) else []
        going_on = {name: case.incident for name, case in site.state.book.cases.items()}
        for incident in (going_on | found.incidents).values():
            opened, times = from_datetime(incident.opened), wanted.get(incident.nodes[0], [])
            if np.isin(
                nearest_tick(np.array(opened), site.tick), nearest_tick(np.array(times), site.tick)
            ):
                self._kept.add(incident.id)
            if incident.id in self._kept and incident.kind != OFFLINE and len(times):
                # If it lasts beyond the backlog, the live site takes it from there.
                end = incident.closed or to_datetime(min(stop, int(max(times))))
                incident = structs.replace(incident, late=True, closed=max(end, incident.opened))
                if not self._told_already(incident, HOLD * site.tick):
                    results.incidents[incident.id] = incident
        return results

    def _told_already(self, incident: Incident, margin: int) -> bool:
        start, end = map(from_datetime, (incident.opened, incident.closed or incident.opened))
        overlapping = self._history.incidents(
            incidents.c.opened <= end + margin,
            incidents.c.closed.is_(None) | (incidents.c.closed >= start),
        )
        others = (one for one in overlapping if not (one.late and one.id == incident.id))
        return any(
            incident.nodes[0] in one.nodes and set(incident.channels) <= set(one.channels)
            for one in others
            if one.kind != OFFLINE and (one.kind == LIMIT) == (incident.kind == LIMIT)
        )
