"""How a site is doing, from the store alone: what the dashboard, `status` and the metrics show."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Engine

from ...core.errors import InputError, NotFound, suggestion
from ...core.manifest import BUDGET, Manifest
from ...core.messages import NodeStatus
from ...core.times import DAY, MINUTE, from_datetime, to_datetime
from ..evidence.presence import OFFLINE
from ..store import History, schema
from ..store.cover import DatedCover, stored_cover
from ..store.feedback import Mutes, Verdict, mute, verdicts
from ..store.journal import BROKER_LOST
from ..store.latest import last_report, recorded_span
from .picture import natural

SILENCE = MINUTE  # several heartbeats of a node, and several writes of a gateway
LONGEST_MUTE = 366 * DAY
UNREACHABLE = "the gateway cannot reach the broker"

State = Literal["alarm", "offline", "unwatched", "learning", "muted", "ok"]
STATES: tuple[State, ...] = get_args(State)  # the most urgent first
Silence = Literal["never heard", "stopped", "unheard", "no reports"]


class NodeView(Struct, frozen=True):
    node: str
    state: State
    last_contact: datetime | None
    backlog: int
    dropped: int
    bundle: str
    warnings: tuple[str, ...]
    muted_until: datetime | None
    incidents: tuple[str, ...]  # the ids of those open
    cover: tuple[DatedCover, ...] = ()  # its channels that are not watched fully
    own_mute: datetime | None = None  # when its own mute ends, whatever the site's
    silence: Silence | None = None  # why it is offline


class SiteView(Struct, frozen=True):
    site: str
    gateway: Literal["online", "offline"]
    bundle: str | None
    state: str | None  # as the GTN names it, where it was trained with labels
    muted_until: datetime | None
    counters: dict[str, int]
    incidents: list[Verdict]  # those open, the newest first
    nodes: list[NodeView]  # those that need a look first
    broker_lost: datetime | None = None  # since when the gateway cannot reach its broker
    budget: float | None = None  # in false incidents per node-week
    timezone: str = "UTC"
    recorded: tuple[datetime, datetime] | None = None  # for the first training, until there is one

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)

    @property
    def counts(self) -> dict[State, int]:
        counted = Counter(node.state for node in self.nodes)
        return {state: counted[state] for state in STATES}

    def node(self, name: str) -> NodeView:
        nodes = {node.node: node for node in self.nodes}
        if name not in nodes:
            advice = suggestion(name, nodes) if nodes else "None has reported yet."
            raise NotFound(f"the site {self.site!r} has no node {name!r}. {advice}")
        return nodes[name]


def survey(history: History, now: int, only: Collection[str] | None = None) -> SiteView:
    """`now` is the time of day, which contacts and mutes go by. `only` limits the view's nodes."""
    row, manifest, mutes = history.overview(), manifest_of(history), Mutes(history, now)
    incidents = verdicts(history, schema.incidents.c.closed.is_(None))[::-1]
    troubles, heard, cover = (
        troubles_of(incidents),
        history.nodes(only),
        stored_cover(history, only),
    )
    modelled = {spec.name for spec in (manifest.nodes if manifest else ())}
    names = {*heard, *(modelled if only is None else modelled.intersection(only))}
    lost = broker_lost(history, now)  # from then on, a node's silence says nothing of the node
    nodes = [
        node_view(
            name,
            heard.get(name),
            troubles.get(name, []),
            lost or now,
            cover.get(name, ()),
            mutes,
            partial(last_report, history, name),
        )
        for name in names - history.forgotten()
    ]
    nodes.sort(key=urgency)
    if lost:
        nodes = [replace(node, warnings=(UNREACHABLE, *node.warnings)) for node in nodes]
    counters: dict[str, int] = row.counters or {}
    span = None if row.bundle else recorded_span(history)
    return SiteView(
        history.site,
        "online" if running(history, now) else "offline",
        row.bundle,
        _site_state(history) if manifest and manifest.states else None,
        _moment(mutes.until()),
        {name: count for name, count in counters.items() if name != BROKER_LOST},
        incidents,
        nodes,
        _moment(lost),
        budget_of(history),
        str(history.zone()),
        span and (to_datetime(span[0]), to_datetime(span[1])),
    )


def troubles_of(incidents: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    """By node, those of these open incidents that it has not left."""
    troubles: dict[str, list[Verdict]] = {}
    for one in incidents:
        for node in set(one.incident.nodes).difference(one.incident.left):
            troubles.setdefault(node, []).append(one)
    return troubles


def budget_of(history: History) -> float:
    """The one in force: a person's, or else the bundle's, or else the default."""
    manifest = manifest_of(history)
    return history.budget() or (manifest.watch.budget if manifest else BUDGET)


def urgency(node: NodeView) -> tuple[object, ...]:
    return STATES.index(node.state), not (node.warnings or node.dropped), natural(node.node)


def survey_node(history: History, now: int, name: str) -> tuple[SiteView, NodeView]:
    # PostgreSQL refuses to look for a name with a NUL in it.
    view = survey(history, now, only=[name] if name.isprintable() else [])
    if not view.nodes:  # the complaint suggests one of the others
        view = survey(history, now)
    return view, view.node(name)


def set_mute(
    history: History, nodes: Sequence[str], until: int | None, now: int
) -> datetime | None:
    """Mute nodes, or with none the site; `until` None ends the mute. Returns when it will end."""
    view = survey(history, now)
    for name in set(nodes) - {node.node for node in view.nodes}:
        view.node(name)
    if until is not None and not now < until <= now + LONGEST_MUTE:
        raise InputError("a mute must end in the future, and within a year")
    if (
        until is None
        and nodes
        and view.muted_until
        and not any(view.node(n).own_mute for n in nodes)
    ):
        raise InputError("the whole site is muted; end that mute by naming no node")
    mute(history, nodes, until)
    return _moment(until)


def running(history: History, now: int) -> bool:
    alive = history.overview().alive
    return alive is not None and now - alive < SILENCE


def broker_lost(history: History, now: int) -> int | None:
    """Since when a gateway that is running cannot reach its broker."""
    counters: dict[str, int] = history.overview().counters or {}
    return counters[BROKER_LOST] if BROKER_LOST in counters and running(history, now) else None


def manifest_of(history: History) -> Manifest | None:
    return _manifest(history.store, history.site, history.overview().bundle)


@lru_cache(maxsize=256)
def _manifest(store: Engine, site: str, bundle_id: str | None) -> Manifest | None:
    try:
        bundle = History(store, site).bundle(bundle_id)
    except InputError:  # the gateway complains of it, and people still need to see their nodes
        return None
    return bundle and bundle.manifest


def node_view(
    name: str,
    contact: tuple[int, NodeStatus] | None,
    troubles: list[Verdict],
    now: int,
    cover: tuple[DatedCover, ...] = (),
    mutes: Mutes | None = None,
    reported: Callable[[], int | None] = lambda: None,
) -> NodeView:
    """`reported` looks up the time of its last report."""
    heard, status = contact or (None, NodeStatus("stopped"))
    outages = [one for one in troubles if one.incident.kind == OFFLINE]
    silence = _silence(contact, outages, now, reported)
    own_mute, muted_until = (mutes.own(name), mutes.until(name)) if mutes else (None, None)
    state: State
    if own_mute:
        state = "muted"
    elif len(troubles) > len(outages) and not (outages and silence):
        state = "alarm"
    elif silence:
        state = "offline"
    elif muted_until:  # the site's mute hides no trouble
        state = "muted"
    elif reasons := {one.reason for one in cover if one.extent == "none"}:
        state = "learning" if reasons == {"learning"} else "unwatched"
    else:
        state = "learning" if status.state == "learning" else "ok"
    return NodeView(
        name,
        state,
        _moment(heard),
        status.backlog,
        status.dropped,
        status.bundle,
        status.warnings,
        _moment(muted_until),
        tuple(one.incident.id for one in troubles),
        cover,
        _moment(own_mute),
        silence,
    )


def _silence(
    contact: tuple[int, NodeStatus] | None,
    outages: Sequence[Verdict],
    now: int,
    reported: Callable[[], int | None],
) -> Silence | None:
    """A node that reports again is back at once, though its incident waits to see that it stays."""
    if contact is None:
        return "never heard"
    if contact[1].state == "stopped":
        return "stopped"
    if now - contact[0] > SILENCE:
        return "unheard"
    opened = max((from_datetime(one.incident.opened) for one in outages), default=None)
    back = opened is None or ((last := reported()) is not None and last >= opened)
    return None if back else "no reports"


def _site_state(history: History) -> str | None:
    latest = history.select(schema.states).order_by(schema.states.c.id.desc()).limit(1)
    return next(iter([row.name for row in history.rows(latest)]), None)


def _moment(time: int | None) -> datetime | None:
    return None if time is None else to_datetime(time)
