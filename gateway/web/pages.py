"""The dashboard's pages. Each is whole as served; static/live.js keeps it current."""

from functools import partial
from typing import Annotated

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from ...core.messages import to_json
from ...core.times import from_datetime, to_datetime
from ..display.overview import State, manifest_of, survey, survey_node
from ..display.picture import picture
from ..display.plots import POINTS, Band, Plotter
from ..store import History, schema
from ..store.feedback import KINDS, MAX_NOTE, verdict, verdicts
from ..store.journal import wall_clock
from .replies import page, query, site_of, sites_of
from .time_range import TimeRange, latest

ROWS = 50  # nodes or incidents on a page


class _Listing(Struct):
    page: Annotated[int, Meta(ge=1, le=100_000)] = 1
    open: bool = False
    state: State | None = None
    find: str = ""

    @property
    def rows(self) -> slice:
        return slice((self.page - 1) * ROWS, self.page * ROWS)


class _Node(Struct):
    name: str
    signal: str = ""


class _Incident(Struct):
    id: str


def overview(request: Request) -> Response:
    now = wall_clock()
    if "site" not in request.query_params and len(sites := sites_of(request)) != 1:
        views = sorted((survey(one, now) for one in sites), key=lambda view: -len(view.incidents))
        return page("sites.html", None, views=views)
    history, wanted = site_of(request), query(request, _Listing)
    view = survey(history, now)
    nodes = [
        node
        for node in view.nodes
        if wanted.state in (None, node.state) and wanted.find.lower() in node.node.lower()
    ]
    return page(
        "overview.html",
        history.site,
        view=view,
        now=to_datetime(now),
        wanted=wanted,
        nodes=nodes[wanted.rows],
        more=len(nodes) > wanted.rows.stop,
        recent=verdicts(history, schema.incidents.c.closed.is_not(None), latest=3)[::-1],
        picture=picture({node.node: node.state for node in view.nodes}, manifest_of(history)),
    )


def node(request: Request) -> Response:
    history, now, wanted = site_of(request), wall_clock(), query(request, _Node)
    span, name = query(request, TimeRange), wanted.name
    view, own = survey_node(history, now, name)
    start, stop = span.of(history, name)
    mentioned = schema.incidents.c.body.contains(to_json(name).decode(), autoescape=True)
    found = [v for v in verdicts(history, mentioned, latest=ROWS) if name in v.incident.nodes]
    bands = [Band.of(one.incident, stop) for one in found]
    plot = _plotter(history).node(name, start, stop, bands, [wanted.signal])
    return page(
        "node.html",
        history.site,
        view=view,
        now=to_datetime(now),
        node=own,
        span=span,
        signal=wanted.signal,
        data=plot,
        found=found[::-1],
    )


def incident(request: Request) -> Response:
    history = site_of(request)
    one = verdict(history, query(request, _Incident).id)
    now = max(latest(history, one.incident.nodes[0]) + 1, from_datetime(one.incident.opened))
    return page(
        "incident.html",
        history.site,
        view=survey(history, wall_clock(), only=one.incident.nodes),
        one=one,
        data=_plotter(history).incident(one.incident, now),
        kinds=KINDS,
        max_note=MAX_NOTE,
    )


def incidents(request: Request) -> Response:
    history, wanted = site_of(request), query(request, _Listing)
    conditions = [schema.incidents.c.closed.is_(None)] if wanted.open else []
    found = verdicts(history, *conditions, latest=ROWS + 1, skip=wanted.rows.start)[::-1]
    more = len(found) > ROWS
    return page("incidents.html", history.site, wanted=wanted, found=found[:ROWS], more=more)


def _plotter(history: History) -> Plotter:
    return Plotter(partial(history.trend, points=POINTS), manifest_of(history))
