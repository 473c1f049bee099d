"""Who may ask: the login, and the defences against pages of other web sites."""

from base64 import b64decode
from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from ..display.wording import printable
from .replies import complain

PUBLIC = "/healthz"  # it says no more than an open port does

HEADERS = {
    # Plotly writes its own styles into the page.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


class Guard(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, password: str | None) -> None:
        super().__init__(app)
        self._password = password

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        refusal = self._refusal(request)
        response = complain(request, refusal) if refusal else await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> HTTPException | None:
        headers, private = request.headers, request.scope["path"] != PUBLIC
        if self._password and private and not _knows(headers, self._password):
            challenge = {"WWW-Authenticate": 'Basic realm="oddmote", charset="UTF-8"'}
            return HTTPException(401, "log in with the dashboard's password", challenge)
        if request.method in ("GET", "HEAD"):
            return None
        if _foreign(headers):
            return HTTPException(403, "another web site may not act on this dashboard")
        # No form can send this type, and another site's script may not without our consent.
        if headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            return HTTPException(415, "send the body with Content-Type: application/json")
        return None


def user_of(request: Request) -> str:
    """The name in the login. Whoever knows the password may give any."""
    return printable(_login(request.headers)[0].decode(errors="replace"))


def _knows(headers: Headers, password: str) -> bool:
    return compare_digest(_login(headers)[1], password.encode())


def _login(headers: Headers) -> tuple[bytes, bytes]:
    """The user's name and the password, which are empty where none is given."""
    scheme, _, login = headers.get("authorization", "").partition(" ")
    try:
        name, _, password = b64decode(login if scheme.lower() == "basic" else "").partition(b":")
    except ValueError:
        return b"", b""
    return name, password


def _foreign(headers: Headers) -> bool:
    """A browser says where a request comes from. Other clients say nothing, and are not lured."""
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
