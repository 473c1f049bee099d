"""All that a replay over MQTT needs around it: a broker, a store, and a dashboard to watch."""

import logging
import secrets
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Self

from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.link import Broker
from ..core.process import stop_on_signals
from ..gateway.results import Results
from ..gateway.store import open_store
from ..gateway.web.server import Address, dashboard
from ..training.data import Recording
from .broker import embedded_broker
from .network import linger, simulate
from .runs import Player


@dataclass(frozen=True)
class Watching:
    http: Address | None = None
    keep_running: bool = False

    @classmethod
    def parse(cls, http: str | None, keep_running: bool) -> Self:
        address = Address.parse(http)
        if keep_running and not address:
            raise InputError("--keep-running is for the dashboard, which --http turns off")
        return cls(address, keep_running)


@contextmanager
def over_mqtt(
    bundle: Bundle, broker: Broker | None, speed: float, watching: Watching
) -> Generator[Player]:
    """Each replay is a site. The last one is the one that keeps running."""
    logging.getLogger("oddmote.gateway").setLevel(logging.WARNING)  # the summary says it all
    with ExitStack() as stack:
        # On a broker that others use, a simulation must not be mistaken for one of their sites.
        suffix = f"-{secrets.token_hex(3)}" if broker else ""
        address = broker or stack.enter_context(embedded_broker())
        store = open_store(Path(stack.enter_context(TemporaryDirectory())), create=True)
        stack.callback(store.dispose)
        url = watching.http and stack.enter_context(dashboard(store, watching.http))
        if url:
            hint = "" if watching.keep_running else " (--keep-running would keep it up)"
            print(f"Dashboard: {url}{hint}", flush=True)
        played: list[Callable[[Event], None]] = []

        def player(recording: Recording, name: str) -> tuple[Results, int]:
            site = bundle, address, store, name + suffix
            played.append(partial(linger, list(recording.tracks), *site))
            traffic = simulate(recording, *site, speed)
            return traffic.results, traffic.payload_bytes

        yield player
        if watching.keep_running:
            stop = stop_on_signals()
            print(f"The dashboard stays at {url} until you press Ctrl-C.", flush=True)
            played[-1](stop)
