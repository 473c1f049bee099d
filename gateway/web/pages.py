"""The dashboard's pages. Each is whole as served; static/live.js keeps it current."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Annotated

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from ...core.errors import InputError
from ...core.messages import Incident, to_json
from ...core.times import from_datetime, to_datetime
from ..display.advice import first_steps
from ..display.channels import channels_of
from ..display.lines import POINTS
from ..display.overview import State, manifest_of, survey, survey_node
from ..display.picture import picture
from ..display.plots import MARGIN, Band, Plotter, blamed_channels
from ..store import History, schema
from ..store.feedback import KINDS, MAX_NOTE, actions_on, verdict, verdicts
from ..store.journal import wall_clock
from ..store.latest import unusual_readings
from ..store.thinning import Traces
from .replies import page, query, site_of, sites_of
from .time_range import TimeRange, latest

ROWS = 50  # nodes or incidents on a page
SEARCHED = 5  # incidents, around which a node that sends only codes is searched for readings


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
        history,
        view=view,
        now=to_datetime(now),
        wanted=wanted,
        nodes=nodes[wanted.rows],
        channels=channels_of(history, nodes[wanted.rows]),
        steps=first_steps(view, history.store),
        more=len(nodes) > wanted.rows.stop,
        recent=verdicts(history, schema.incidents.c.closed.is_not(None), latest=3)[::-1],
        picture=picture({node.node: node.state for node in view.nodes}, manifest_of(history)),
    )


def node(request: Request) -> Response:
    history, now, wanted = site_of(request), wall_clock(), query(request, _Node)
    span, name = query(request, TimeRange), wanted.name
    view, own = survey_node(history, now, name)
    try:
        (start, stop), problem = span.of(history, name, view.zone), None
        fields = [
            _field(start, view.zone) if span.since else "",
            _field(stop, view.zone) if span.until else "",
        ]
    except InputError as error:  # the form stays, with what was typed, so that it can be put right
        (start, stop), problem = TimeRange().of(history, name), str(error)
        fields = [span.since or "", span.until or ""]
    table = schema.incidents
    mentioned = table.c.body.contains(to_json(name).decode(), autoescape=True)
    found = [v for v in verdicts(history, mentioned, latest=ROWS) if name in v.incident.nodes]
    shaded = [one for one in history.incidents_during(start, stop, mentioned) if name in one.nodes]
    shaded.sort(key=lambda one: (one.closed is None, one.opened), reverse=True)
    bands, first = [Band.of(one, stop) for one in shaded], blamed_channels(shaded, name)
    plot = _plotter(history, shaded).node(name, start, stop, bands, [wanted.signal, *first])
    return page(
        "node.html",
        history,
        view=view,
        now=to_datetime(now),
        node=own,
        span=span,
        signal=wanted.signal,
        fields=fields,
        problem=problem,
        data=plot,
        channels=channels_of(history, [own])[name],
        found=found[::-1],
    )


def incident(request: Request) -> Response:
    history = site_of(request)
    one = verdict(history, query(request, _Incident).id)
    now = max(latest(history, one.incident.nodes[0]) + 1, from_datetime(one.incident.opened))
    span = query(request, TimeRange)
    zoomed = span.of(history, one.incident.nodes[0], history.zone()) if span.since else None
    return page(
        "incident.html",
        history,
        view=survey(history, wall_clock(), only=one.incident.nodes),
        one=one,
        actions=actions_on(history, one.incident.id),
        data=_plotter(history, [one.incident]).incident(one.incident, now, span=zoomed),
        kinds=KINDS,
        max_note=MAX_NOTE,
    )


def incidents(request: Request) -> Response:
    history, wanted = site_of(request), query(request, _Listing)
    conditions = [schema.incidents.c.closed.is_(None)] if wanted.open else []
    found = verdicts(history, *conditions, latest=ROWS + 1, skip=wanted.rows.start)[::-1]
    more = len(found) > ROWS
    return page("incidents.html", history, wanted=wanted, found=found[:ROWS], more=more)


def _field(time: int, zone: tzinfo) -> str:
    """A time as a form holds it."""
    return to_datetime(time).astimezone(zone).replace(tzinfo=None).isoformat(timespec="seconds")


def _plotter(history: History, shown: Sequence[Incident]) -> Plotter:
    manifest = manifest_of(history)
    coded = {spec.name: spec for spec in manifest.nodes if not spec.raw} if manifest else {}
    margin = MARGIN * manifest.tick if manifest else 0

    def source(node: str, start: int, stop: int) -> Traces:
        """For a node that sends only codes, it adds what is known of the blamed channels."""
        blocks = history.traces(node, start, stop, POINTS).blocks
        for one in shown[:SEARCHED] if node in coded else ():
            if blamed := blamed_channels([one], node):
                names, opened = [c.name for c in coded[node].channels], from_datetime(one.opened)
                known = unusual_readings(history, node, names, opened - margin, opened + margin)
                blocks += (block for block in known if block.signals[0] in blamed)
        return Traces(blocks, start, stop)

    return Plotter(source, manifest, history.zone())
