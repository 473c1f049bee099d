"""The gateway as a process."""

import gc
import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from time import monotonic

from sqlalchemy.exc import OperationalError

from ...core.bundle import Bundle
from ...core.link import Broker
from ...core.process import Watchdog, sole_use, stop_on_signals
from ..alerts.destination import Destination
from ..alerts.service import alerting
from ..rules import NO_RULES, Rules
from ..store import open_store
from ..web.server import Address, dashboard
from .service import Gateway
from .workers import work

log = logging.getLogger(__name__)

CYCLE = 0.05  # seconds at least from one commit to the next, so that many messages share it
# New objects between two collections. At Python's 700, 1,000 nodes' reports set off so many that
# they take a sixth of the time.
GARBAGE = 10_000


@dataclass(frozen=True)
class Outlets:
    """Where people hear from the gateway, besides its own MQTT topics."""

    http: Address | None = None
    alerts: Sequence[Destination] = ()
    home_assistant: bool = False
    digest: bool = True  # whether minor incidents wait for a daily digest
    quality: bool = False  # whether each channel's flag and estimate go out on MQTT


def run_gateway(
    broker: Broker,
    sites: Sequence[str],
    place: Path | str,
    bundle: Bundle | None,
    grace: float,
    outlets: Outlets,
    rules: Rules = NO_RULES,
    timezone: str | None = None,
) -> None:
    """One site in a state folder or, as a worker, any number at a PostgreSQL URL."""

    devices = broker if outlets.home_assistant else None

    def run_site(site: str) -> None:
        with (
            closing(
                Gateway(broker, store, site, bundle, grace, rules, timezone, outlets.quality)
            ) as gateway,
            alerting(gateway.history, outlets.alerts, devices, outlets.digest),
        ):
            model = f"bundle {gateway.bundle.id}" if gateway.bundle else "no model yet"
            log.info("gateway of site %s on %s, with %s", site, broker, model)
            gateway.journal.lease.expire_in_silence()
            serve(gateway, stop)

    gc.set_threshold(GARBAGE)
    stop = stop_on_signals()
    with ExitStack() as stack:
        if isinstance(place, Path):
            stack.enter_context(sole_use(place, "gateway"))
        store = open_store(place, create=True)
        if outlets.http:
            log.info("dashboard at %s", stack.enter_context(dashboard(store, outlets.http)))
        if isinstance(place, Path):
            run_site(*sites)
        else:
            work(sites, run_site, stop)


def serve(gateway: Gateway, stop: Event) -> None:
    trouble, watchdog = None, Watchdog()
    while not stop.is_set():
        watchdog.feed()
        began = monotonic()
        try:
            gateway.poll(0.5)
        except OperationalError as error:
            # Nothing unwritten was acknowledged, so the nodes still have it.
            if str(error.orig) != trouble:
                log.error("cannot write the store (%s); nodes keep their reports", error.orig)
            trouble = str(error.orig)
            stop.wait(1)
        stop.wait(began + CYCLE - monotonic())
