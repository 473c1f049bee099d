"""Which incidents each destination of alerts has been told of."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Boolean, Column, ColumnElement, Index, Select, select

from .database import upsert
from .feedback import Verdict, verdicts
from .history import History
from .schema import incidents, site_table

_KNOWN = ""  # in place of an incident: the destination is not new

deliveries = site_table("deliveries", Column("closed", Boolean), key=("destination", "incident"))
Index("deliveries_by_state", *deliveries.c["site", "destination", "closed", "incident"])


class Deliveries:
    def __init__(self, history: History, destination: str) -> None:
        """A new destination will hear of the open incidents, but not of the site's past."""
        self._history, self._destination = history, destination
        self._own = deliveries.c.site == history.site, deliveries.c.destination == destination
        if not list(history.rows(history.select(deliveries, *self._own).limit(1))):
            past = history.incidents(incidents.c.closed.is_not(None))
            self._write(dict.fromkeys([_KNOWN, *(incident.id for incident in past)], True))

    def unheard(self) -> list[Verdict]:
        every = self._history.select(incidents).with_only_columns(incidents.c.id)
        # As a join, this is quadratic on PostgreSQL until it has statistics of a new destination.
        # With an order, SQLite merges the two keys' indexes and builds none.
        untold = every.except_(self._told()).order_by("id")
        return verdicts(self._history, incidents.c.id.in_(untold))

    def ended(self) -> list[Verdict]:
        """Those that have closed since it was told that they were open."""
        told = self._told(~deliveries.c.closed)
        return verdicts(self._history, incidents.c.id.in_(told), incidents.c.closed.is_not(None))

    def mark(self, told: Iterable[Verdict]) -> None:
        self._write({one.incident.id: one.incident.closed is not None for one in told})

    def _told(self, *conditions: ColumnElement[bool]) -> Select[Any]:
        return select(deliveries.c.incident).where(*self._own, *conditions)

    def _write(self, closed: dict[str, bool]) -> None:
        key = {"site": self._history.site, "destination": self._destination}
        with self._history.store.begin() as db:
            upsert(db, deliveries, [key | {"incident": i, "closed": c} for i, c in closed.items()])
