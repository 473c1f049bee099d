"""What an operator asks of a site's store. All of it is safe beside a running gateway."""

import math
from collections.abc import Collection
from zoneinfo import available_timezones

from sqlalchemy import func, select

from ...core.errors import InputError, suggestion
from . import schema
from .blocks import drop_blocks
from .database import upsert
from .history import History
from .schema import batches, checkpoints, incidents
from .upkeep import STEP_BLOCKS


def set_limits(history: History, keep: int | None, max_size: int | None) -> None:
    given = {"site": history.site, "keep": keep, "max_size": max_size}
    with history.store.begin() as db:
        upsert(db, schema.sites, [{k: v for k, v in given.items() if v is not None}])


def set_budget(history: History, budget: float | None) -> None:
    """In false incidents per node-week. None goes back to the bundle's."""
    if budget is not None and not 0 < budget < math.inf:
        raise InputError("a budget is a positive number of false incidents per node-week")
    _require_format_2(history)
    with history.store.begin() as db:
        upsert(db, schema.budgets, [{"site": history.site, "budget": budget}])


def set_timezone(history: History, name: str | None) -> None:
    """The zone in which pages, alerts and commands show times: an IANA name, or None for UTC."""
    if name is not None and name not in (known := available_timezones()):
        raise InputError(f"no time zone is called {name!r}. {suggestion(name, sorted(known))}")
    _require_format_2(history)
    with history.store.begin() as db:
        upsert(db, schema.sites, [{"site": history.site, "timezone": name}])


def _require_format_2(history: History) -> None:
    if history.format() < 2:
        raise InputError("the store is of an earlier release: start this one's gateway on it first")


def forget(history: History, nodes: Collection[str]) -> None:
    """The gateway stops expecting them, until they report again. Their history stays."""
    bundle = history.bundle(history.overview().bundle)
    modelled = [spec.name for spec in bundle.manifest.nodes] if bundle else []
    known = sorted({*history.nodes(), *history.forgotten(), *modelled})
    for node in set(nodes).difference(known):
        raise InputError(f"the site has no node {node!r}. {suggestion(node, known)}")
    table = schema.nodes
    with history.store.begin() as db:
        upsert(db, schema.forgotten, [{"site": history.site, "node": node} for node in {*nodes}])
        db.execute(table.delete().where(table.c.site == history.site, table.c.node.in_(nodes)))


def drop_recordings(history: History, before: int) -> int:
    """Returns how many reports went. Those that a restart would need stay."""
    mark = select(checkpoints.c.batches).where(checkpoints.c.site == history.site)
    old = batches.c.last_time < before, batches.c.id <= func.coalesce(mark.scalar_subquery(), 0)
    query = history.select(batches, *old).with_only_columns(batches.c.id).order_by(batches.c.id)
    dropped = after = 0
    # In steps, so that the gateway's own writes never wait long.
    while ids := [
        row.id for row in history.rows(query.where(batches.c.id > after).limit(STEP_BLOCKS))
    ]:
        with history.store.begin() as db:
            dropped += drop_blocks(db, batches, history.site, batches.c.id.in_(ids))
        after = ids[-1]
    return dropped


def drop_incidents(history: History, before: int) -> int:
    """Those that closed before this time, with all that was said of them. Returns how many."""
    old = incidents.c.site == history.site, incidents.c.closed < before
    with history.store.begin() as db:
        for table in schema.metadata.sorted_tables:
            if "incident" in table.c:
                about = table.c.incident.in_(select(incidents.c.id).where(*old))
                db.execute(table.delete().where(table.c.site == history.site, about))
        return db.execute(incidents.delete().where(*old)).rowcount
