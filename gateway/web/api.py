"""The JSON API. docs/api.md describes it."""

import io
from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs
from starlette.requests import Request
from starlette.responses import Response

from ...core.durations import parse_duration
from ...core.errors import InputError
from ...core.times import from_datetime, iso
from ..display.overview import budget_of, set_mute, survey, survey_node
from ..display.spreadsheets import write_incidents
from ..store import feedback, requests, schema
from ..store.feedback import Change, verdict, verdicts
from ..store.journal import wall_clock
from .guard import user_of
from .replies import json, query, site_of, sites_of
from .time_range import TimeRange


class Mute(Struct, forbid_unknown_fields=True):
    nodes: tuple[str, ...] = ()
    until: datetime | UnsetType | None = UNSET
    duration: str | UnsetType = field(default=UNSET, name="for")


class Budget(Struct, forbid_unknown_fields=True):
    budget: float | None


class _Listing(Struct):
    open: bool | None = None
    limit: Annotated[int, Meta(ge=1, le=100_000)] = 100


class _Series(Struct):
    node: str
    points: Annotated[int, Meta(ge=2, le=100_000)] = 1000


def sites(request: Request) -> Response:
    views = (survey(history, wall_clock()) for history in sites_of(request))
    return json(
        [structs.asdict(v) | {"incidents": len(v.incidents), "nodes": v.counts} for v in views]
    )


def site(request: Request) -> Response:
    return json(survey(site_of(request), wall_clock()))


def scores(request: Request) -> Response:
    history, wanted = site_of(request), query(request, _Series)
    node = survey_node(history, wall_clock(), wanted.node)[1].node
    blocks = history.trend(node, *query(request, TimeRange).of(history, node), wanted.points)
    return json(
        [
            {name: block.rows[name].tolist() for name in block.rows.dtype.names or ()}
            | {"signals": block.signals, "time": iso(block.rows["time"].astype(int))}
            for block in blocks
        ]
    )


def incidents(request: Request) -> Response:
    wanted, is_open = query(request, _Listing), schema.incidents.c.closed.is_(None)
    conditions = [] if wanted.open is None else [is_open if wanted.open else ~is_open]
    return json(verdicts(site_of(request), *conditions, latest=wanted.limit)[::-1])


def incidents_csv(request: Request) -> Response:
    write_incidents(verdicts(site_of(request)), out := io.StringIO())
    return Response(out.getvalue(), media_type="text/csv")


def incident(request: Request) -> Response:
    return json(verdict(site_of(request), request.path_params["id"]))


def judge(request: Request, change: Change) -> Response:
    history, incident_id = site_of(request), request.path_params["id"]
    return json(feedback.judge(history, incident_id, change, user_of(request)))


def actions(request: Request) -> Response:
    found = verdict(history := site_of(request), request.path_params["id"])
    return json(feedback.actions_on(history, found.incident.id))


def mute(request: Request, body: Mute) -> Response:
    now = wall_clock()
    match body.until, body.duration:
        case UnsetType(), str(duration):
            until = now + parse_duration(duration)
        case (datetime() | None) as moment, UnsetType():
            until = moment and from_datetime(moment)
        case _:
            raise InputError("give either `for` or `until`, which is null to end a mute")
    return json({"nodes": body.nodes, "until": set_mute(site_of(request), body.nodes, until, now)})


def budget(request: Request) -> Response:
    return json(Budget(budget_of(site_of(request))))


def set_budget(request: Request, body: Budget) -> Response:
    requests.set_budget(site_of(request), body.budget)
    return budget(request)
