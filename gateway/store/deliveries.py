"""What each destination of alerts has been told of."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, ColumnElement, Index, Select, Text, select

from .database import upsert
from .feedback import Verdict, verdicts
from .history import History
from .schema import incidents, site_table

_KNOWN = ""  # in place of an incident: the destination is not new
_OVER = True, None  # what has been told of an incident: whether it is closed, and its kind

deliveries = site_table(
    "deliveries", Column("closed", Boolean), Column("kind", Text), key=("destination", "incident")
)
Index("deliveries_by_state", *deliveries.c["site", "destination", "closed", "incident"])

alert_marks = site_table("alert_marks", Column("time", BigInteger), key=("destination", "subject"))


class Deliveries:
    def __init__(self, history: History, destination: str) -> None:
        """A new destination will hear of the open incidents, but not of the site's past."""
        self._history, self._destination = history, destination
        self._own = deliveries.c.site == history.site, deliveries.c.destination == destination
        if not list(history.rows(history.select(deliveries, *self._own).limit(1))):
            past = history.incidents(incidents.c.closed.is_not(None))
            self._write(dict.fromkeys([_KNOWN, *(incident.id for incident in past)], _OVER))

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

    def renamed(self) -> list[tuple[Verdict, str]]:
        """The open ones that it was told of as another kind, and that kind."""
        conditions = ~deliveries.c.closed, deliveries.c.kind.is_not(None)
        rows = self._history.rows(select(deliveries).where(*self._own, *conditions))
        kinds: dict[str, str] = {row.incident: row.kind for row in rows}
        told = incidents.c.id.in_(self._told(*conditions))
        found = verdicts(self._history, told, incidents.c.closed.is_(None))
        return [(one, was) for one in found if (was := kinds[one.incident.id]) != one.named]

    def mark(self, told: Iterable[Verdict]) -> None:
        self._write({one.incident.id: (bool(one.incident.closed), one.named) for one in told})

    def dismiss(self, incidents: Iterable[Verdict]) -> None:
        """It is to hear no more of these, not even of their end."""
        self._write(dict.fromkeys((one.incident.id for one in incidents), _OVER))

    def _told(self, *conditions: ColumnElement[bool]) -> Select[Any]:
        return select(deliveries.c.incident).where(*self._own, *conditions)

    def _write(self, told: Mapping[str, tuple[bool, str | None]]) -> None:
        if not told:
            return
        key = {"site": self._history.site, "destination": self._destination}
        rows = [key | {"incident": i, "closed": c, "kind": k} for i, (c, k) in told.items()]
        with self._history.store.begin() as db:
            upsert(db, deliveries, rows)


class Marks:
    """What a destination must remember besides incidents: a time of day for each subject."""

    def __init__(self, history: History, destination: str) -> None:
        self._store, self._key = history.store, {"site": history.site, "destination": destination}
        self._own = [alert_marks.c[name] == value for name, value in self._key.items()]
        rows = history.rows(select(alert_marks).where(*self._own))
        self.times: dict[str, int] = {row.subject: row.time for row in rows}

    def set(self, subjects: Collection[str], time: int) -> None:
        with self._store.begin() as db:
            upsert(db, alert_marks, [self._key | {"subject": s, "time": time} for s in subjects])
        self.times |= dict.fromkeys(subjects, time)

    def clear(self, subjects: Collection[str]) -> None:
        with self._store.begin() as db:
            db.execute(alert_marks.delete().where(*self._own, alert_marks.c.subject.in_(subjects)))
        self.times = {name: time for name, time in self.times.items() if name not in subjects}
