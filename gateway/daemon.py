"""The gateway as a process."""

import logging
from contextlib import closing
from pathlib import Path
from threading import Event
from time import monotonic

from sqlalchemy.exc import OperationalError

from ..core.bundle import Bundle
from ..core.link import Broker
from ..core.process import sole_use, stop_on_signals
from .service import Gateway
from .store import open_store

log = logging.getLogger(__name__)

CYCLE = 0.02  # seconds at least from one commit to the next, so that many messages share it


def run_gateway(
    broker: Broker, site: str, state: Path, bundle: Bundle | None, grace: float
) -> None:
    stop = stop_on_signals()
    with (
        sole_use(state, "gateway"),
        closing(Gateway(broker, open_store(state, create=True), site, bundle, grace)) as gateway,
    ):
        model = f"bundle {gateway.bundle.id}" if gateway.bundle else "no model: recording"
        log.info("gateway of site %s on %s, with %s", site, broker, model)
        serve(gateway, stop)


def serve(gateway: Gateway, stop: Event) -> None:
    trouble = None
    while not stop.is_set():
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
