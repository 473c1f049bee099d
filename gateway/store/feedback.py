"""What people say: their verdicts on incidents, and which nodes they have muted.

Any thread or process may write these beside a running gateway.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins
from sqlalchemy import BigInteger, Boolean, Column, ColumnElement, Index, Row, Text

from ...core.errors import InputError, NotFound, suggestion
from ...core.messages import Incident, from_json, to_json
from ...core.times import to_datetime
from . import schema
from .database import upsert
from .history import History
from .journal import wall_clock
from .schema import incidents, site_table

KINDS = ("spike", "stuck", "drift", "offset", "noise", "lazy", "missing", "offline", "out_of_range")
MAX_NOTE, MAX_NAME = 2000, 64  # characters
WHOLE_SITE = ""  # no node has this name

feedback = site_table(
    "feedback",
    *(Column(name, Boolean) for name in ("acknowledged", "false", "accepted")),
    Column("kind", Text),
    Column("note", Text),
    key=("incident",),
)

# Every change to a verdict, as JSON, with who made it and when by their machine's clock.
actions = site_table(
    "actions",
    Column("time", BigInteger),
    *(Column(name, Text) for name in ("incident", "who", "change")),
)
Index("actions_by_incident", actions.c.site, actions.c.incident, actions.c.id)

mutes = site_table("mutes", Column("until", BigInteger), key=("node",))  # by the gateway's clock


class Verdict(Struct, frozen=True):
    """An incident, and what people have said of it."""

    incident: Incident
    acknowledged: bool = False
    false: bool = False  # nothing was wrong
    accepted: bool = False  # as the new normal
    kind: str | None = None  # a person's correction
    note: str = ""

    @property
    def named(self) -> str:
        return named(self.incident, self.kind)


def named(incident: Incident, correction: str | None = None) -> str:
    """The kind that people are told. An event has none, unless its nodes are offline."""
    plain_event = incident.scope == "event" and incident.kind != "offline"
    return correction or ("event" if plain_event else incident.kind)


class Change(Struct, frozen=True, forbid_unknown_fields=True):
    """The parts of a verdict to change."""

    acknowledged: bool | UnsetType = UNSET
    false: bool | UnsetType = UNSET
    accepted: bool | UnsetType = UNSET
    kind: str | UnsetType | None = UNSET
    note: Annotated[str, Meta(pattern=r"^[^\x00]*$")] | UnsetType = UNSET


class Action(Struct, frozen=True):
    time: datetime
    who: str  # empty where no login tells
    change: Change


def verdicts(
    history: History, *conditions: ColumnElement[bool], latest: int | None = None, skip: int = 0
) -> list[Verdict]:
    """The incidents that meet the conditions, or the `latest` few of them, oldest first.
    The very latest are left out, as many as `skip`."""
    own = (feedback.c.site == incidents.c.site) & (feedback.c.incident == incidents.c.id)
    query = history.select(incidents, *conditions).outerjoin(feedback, own)
    said = [feedback.c[name] for name in Change.__struct_fields__]
    query = query.with_only_columns(incidents.c.body, *said).limit(latest).offset(skip)
    rows = history.rows(query.order_by(incidents.c.opened.desc(), incidents.c.id.desc()))
    return [*map(_verdict, rows)][::-1]


def _verdict(row: Row[Any]) -> Verdict:
    body, *values = row
    said = {k: v for k, v in zip(Change.__struct_fields__, values, strict=True) if v is not None}
    return Verdict(from_json(body.encode(), Incident), **said)


def verdict(history: History, incident_id: str) -> Verdict:
    if not (found := verdicts(history, incidents.c.id == incident_id)):
        raise NotFound(f"the site {history.site!r} has no incident {incident_id[:64]!r}")
    return found[0]


def judge(history: History, incident_id: str, change: Change, who: str = "") -> Verdict:
    before = verdict(history, incident_id)
    if isinstance(change.kind, str) and change.kind not in KINDS:
        raise InputError(f"no kind is called {change.kind!r}. {suggestion(change.kind, KINDS)}")
    if change.note and len(change.note) > MAX_NOTE:
        raise InputError(f"a note has at most {MAX_NOTE:,} characters")
    if change.accepted is False and before.accepted:
        raise InputError("accepting cannot be undone, as the nodes have learned the new normal")
    accepting = change.accepted is True and not before.accepted
    if accepting and before.incident.closed:
        raise InputError("the incident is closed, so there is nothing to accept; mark it false")
    key = {"site": history.site, "incident": incident_id}
    news = {k: v for k, v in to_builtins(change).items() if v != getattr(before, k)}
    action = {"time": wall_clock(), "who": who[:MAX_NAME], "change": to_json(news).decode()}
    noted = news and history.format() > 1
    with history.store.begin() as db:
        if noted:
            db.execute(actions.insert(), key | action)
        upsert(db, feedback, [key | to_builtins(change)])
        upsert(db, schema.acceptances, [key] * accepting)
    return verdict(history, incident_id)


def actions_on(history: History, incident_id: str) -> list[Action]:
    """The oldest first. A store of format 1 has none."""
    query = history.select(actions, actions.c.incident == incident_id).order_by(actions.c.id)
    return [
        Action(to_datetime(row.time), row.who, from_json(row.change.encode(), Change))
        for row in (history.rows(query) if history.format() > 1 else ())
    ]


def mute(history: History, nodes: Collection[str], until: int | None) -> None:
    """Hold back the alerts of these nodes, or with none those of the site. None ends the mute.
    A node's mute and its site's are apart: neither sets or ends the other."""
    names = set(nodes) or {WHOLE_SITE}
    with history.store.begin() as db:
        if until is None:
            db.execute(mutes.delete().where(mutes.c.site == history.site, mutes.c.node.in_(names)))
        else:
            upsert(db, mutes, [{"site": history.site, "node": n, "until": until} for n in names])


class Mutes:
    """Those in force at a time."""

    def __init__(self, history: History, now: int) -> None:
        rows = history.rows(history.select(mutes, mutes.c.until > now))
        self._until: dict[str, int] = {row.node: row.until for row in rows}

    def until(self, node: str = WHOLE_SITE) -> int | None:
        return max(self._until.get(node, 0), self._until.get(WHOLE_SITE, 0)) or None

    def own(self, node: str) -> int | None:
        """Without regard to the site's."""
        return self._until.get(node)

    def cover(self, incident: Incident) -> bool:
        return all(map(self.until, incident.nodes))
