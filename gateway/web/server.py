"""The dashboard as a service: its socket and its thread."""

import logging
import os
import socket
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from threading import Thread
from typing import Self
from urllib.parse import urlsplit

import uvicorn
from sqlalchemy import Engine

from ...core.errors import InputError, OddmoteError
from .app import make_app

log = logging.getLogger(__name__)

HOST, PORT = "127.0.0.1", 8471
PASSWORD_VARIABLE = "ODDMOTE_DASHBOARD_PASSWORD"
SHORTEST_PASSWORD = 12  # characters; nothing slows down guessing


@dataclass(frozen=True)
class Address:
    host: str = HOST
    port: int = PORT
    password: str | None = field(default=None, repr=False)
    chosen: bool = False  # by the user, so that no other port will do

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """From HOST:PORT, `off`, or None for the default. The password is the environment's."""
        if text == "off":
            return None
        password = os.environ.get(PASSWORD_VARIABLE) or None
        if password and len(password) < SHORTEST_PASSWORD:
            raise InputError(f"{PASSWORD_VARIABLE} needs at least {SHORTEST_PASSWORD} characters")
        if text is None:
            return cls(password=password)
        advice = f"write the dashboard's address as HOST:PORT or off, not {text!r}"
        try:
            parts = urlsplit(f"//{text}")
            host, port = parts.hostname, parts.port
        except ValueError:
            raise InputError(advice) from None
        if not host or port is None:
            raise InputError(advice)
        if not password and not _is_loopback(host):
            raise InputError(
                f"others can reach a dashboard on {host}, so it needs a login: "
                f"put a password in {PASSWORD_VARIABLE}"
            )
        return cls(host, port, password, chosen=True)

    @property
    def name(self) -> str:
        """The host as a URL spells it."""
        return f"[{self.host}]" if ":" in self.host else self.host


@contextmanager
def dashboard(store: Engine, address: Address) -> Generator[str]:
    """Serve in a thread of its own, and yield the URL."""
    # A page of another site can have its own name resolve to loopback, but knows no password.
    hosts = ["*"] if address.password else ["localhost", HOST, "[::1]", address.name]
    config = uvicorn.Config(
        make_app(store, hosts, address.password),
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    with _listen(address) as listener:
        thread = Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
        thread.start()
        try:
            yield f"http://{address.name}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        trouble = f"the dashboard cannot listen on {address.name}:{address.port}"
        if address.chosen:
            raise OddmoteError(f"{trouble}: {error.strerror}") from None
        log.warning("%s, so it takes a free port; choose one with --http", trouble)
        return _listen(replace(address, port=0, chosen=True))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
