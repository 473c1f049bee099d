"""Every route, behind the guards."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ...core.errors import InputError
from ..display.templating import PLOTLY, STATIC
from ..store.feedback import Change
from . import api, download, monitoring, pages
from .guard import PUBLIC, Guard
from .replies import complain, with_body

MAX_BODY = 1 << 20  # bytes; enough to name every node of a large site


def make_app(store: Engine, hosts: Sequence[str], password: str | None) -> Starlette:
    routes = [
        Route("/", pages.overview),
        Route("/node", pages.node),
        Route("/incident", pages.incident),
        Route("/incidents", pages.incidents),
        Route("/api/sites", api.sites),
        Route("/api/site", api.site),
        Route("/api/scores", api.scores),
        Route("/api/cleaned.csv", download.cleaned_csv),
        Route("/api/incidents", api.incidents),
        Route("/api/incidents.csv", api.incidents_csv),
        Route("/api/incidents/{id}", api.incident),
        Route("/api/incidents/{id}", with_body(Change, api.judge), methods=["POST"]),
        Route("/api/incidents/{id}/actions", api.actions),
        Route("/api/mutes", with_body(api.Mute, api.mute), methods=["POST"]),
        Route("/api/budget", api.budget),
        Route("/api/budget", with_body(api.Budget, api.set_budget), methods=["POST"]),
        Route("/metrics", monitoring.metrics),
        Route(PUBLIC, monitoring.health),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        Mount("/display", StaticFiles(directory=STATIC)),
        Mount("/plotly", StaticFiles(directory=PLOTLY.parent)),
    ]
    middleware = [
        Middleware(TrustedHostMiddleware, allowed_hosts=hosts),
        Middleware(GZipMiddleware, compresslevel=1),
        Middleware(Guard, password=password),
    ]
    handlers = {InputError: complain, HTTPException: complain, DBAPIError: _store_failed}
    app = Starlette(
        routes=routes, middleware=middleware, exception_handlers=handlers, max_body_size=MAX_BODY
    )
    app.state.store = store
    return app


def _store_failed(request: Request, _error: Exception) -> Response:
    return complain(request, HTTPException(503, "the store does not answer; try again"))
