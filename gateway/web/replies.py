"""What every endpoint does: find the site, read the request, and reply with a page or JSON."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ...core.errors import InputError, NotFound, suggestion
from ...core.messages import from_json, to_json
from ..display.advice import OFFLINE_ADVICE
from ..display.templating import environment
from ..store import History
from ..store.history import site_names

T = TypeVar("T")

_pages = environment(Path(__file__).with_name("templates"))


def sites_of(request: Request) -> list[History]:
    store = request.app.state.store
    return [History(store, name) for name in site_names(store)]


def site_of(request: Request) -> History:
    """The site that the query names, or else the only one."""
    sites, name = {one.site: one for one in sites_of(request)}, request.query_params.get("site")
    if name is None and len(sites) == 1:
        return sites.popitem()[1]
    if name is None:
        raise InputError(f"name a site with ?site=NAME. {suggestion('', sites)}")
    if name not in sites:
        raise NotFound(f"there is no site {name!r}. {suggestion(name, sites)}")
    return sites[name]


def query(request: Request, shape: type[T]) -> T:
    given = {name: value for name, value in request.query_params.items() if value}
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the address has a bad parameter: {error}") from None


def with_body(
    shape: type[T], endpoint: Callable[[Request, T], Response]
) -> Callable[[Request], Awaitable[Response]]:
    async def read(request: Request) -> Response:
        return await run_in_threadpool(endpoint, request, from_json(await request.body(), shape))

    return read


def json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def page(template: str, history: History | None, **content: object) -> Response:
    site, zone = (history.site, history.zone()) if history else (None, UTC)

    def url(path: str, **parameters: object) -> str:
        """Relative, so that the dashboard also works under a proxy's prefix."""
        given = {name: value for name, value in {"site": site, **parameters}.items() if value}
        return f"{path}?{urlencode(given)}"

    def node_url(node: str) -> str:
        return url("node", name=node)

    content |= {"url": url, "node_url": node_url, "offline_advice": OFFLINE_ADVICE}
    text = _pages.get_template(template).render(content, site=site, zone=zone)
    return HTMLResponse(text)


def complain(request: Request, error: Exception) -> Response:
    """An error as a page for a browser, and as JSON for any other client."""
    status, message, headers = 404 if isinstance(error, NotFound) else 400, str(error), None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    if "text/html" not in request.headers.get("accept", ""):
        return json({"error": message}, status, headers)
    return HTMLResponse(page("error.html", None, message=message).body, status, headers)
