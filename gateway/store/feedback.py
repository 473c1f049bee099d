"""What people say: their verdicts on incidents, and which nodes they have muted.

Any thread or process may write these beside a running gateway.
"""

from collections.abc import Collection
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins
from sqlalchemy import BigInteger, Boolean, Column, ColumnElement, Row, Text, true

from ...core.errors import InputError, NotFound, suggestion
from ...core.messages import Incident, from_json
from . import schema
from .database import upsert
from .history import History
from .schema import incidents, site_table

KINDS = ("spike", "stuck", "drift", "offset", "noise", "lazy", "missing", "offline", "out_of_range")
MAX_NOTE = 2000  # characters
WHOLE_SITE = ""  # no node has this name

feedback = site_table(
    "feedback",
    *(Column(name, Boolean) for name in ("acknowledged", "false", "accepted")),
    Column("kind", Text),
    Column("note", Text),
    key=("incident",),
)

mutes = site_table("mutes", Column("until", BigInteger), key=("node",))  # by the gateway's clock


class Verdict(Struct, frozen=True):
    """An incident, and what people have said of it."""

    incident: Incident
    acknowledged: bool = False
    false: bool = False  # nothing was wrong
    accepted: bool = False  # as the new normal
    kind: str | None = None  # a person's correction
    note: str = ""


class Change(Struct, frozen=True, forbid_unknown_fields=True):
    """The parts of a verdict to change."""

    acknowledged: bool | UnsetType = UNSET
    false: bool | UnsetType = UNSET
    accepted: bool | UnsetType = UNSET
    kind: str | UnsetType | None = UNSET
    note: Annotated[str, Meta(pattern=r"^[^\x00]*$")] | UnsetType = UNSET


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


def judge(history: History, incident_id: str, change: Change) -> Verdict:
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
    with history.store.begin() as db:
        upsert(db, feedback, [key | to_builtins(change)])
        upsert(db, schema.acceptances, [key] * accepting)
    return verdict(history, incident_id)


def mute(history: History, nodes: Collection[str], until: int | None) -> None:
    """Hold back the alerts of these nodes, or with none those of the site. None ends the mute."""
    with history.store.begin() as db:
        if until is None:
            chosen = mutes.c.node.in_(nodes) if nodes else true()
            db.execute(mutes.delete().where(mutes.c.site == history.site, chosen))
        else:
            names = set(nodes) or {WHOLE_SITE}
            upsert(db, mutes, [{"site": history.site, "node": n, "until": until} for n in names])


class Mutes:
    """Those in force at a time."""

    def __init__(self, history: History, now: int) -> None:
        rows = history.rows(history.select(mutes, mutes.c.until > now))
        self._until: dict[str, int] = {row.node: row.until for row in rows}

    def until(self, node: str = WHOLE_SITE) -> int | None:
        return max(self._until.get(node, 0), self._until.get(WHOLE_SITE, 0)) or None

    def cover(self, incident: Incident) -> bool:
        return all(map(self.until, incident.nodes))
