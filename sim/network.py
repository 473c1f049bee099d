"""A replay over MQTT: each node has its own agent, outbox and connection, to the real gateway."""

import math
from collections.abc import Collection, Generator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from threading import Event
from time import monotonic

from sqlalchemy import Engine

from ..core.bundle import Bundle
from ..core.link import Broker
from ..core.times import SECOND
from ..gateway.results import Results
from ..gateway.runtime.service import Gateway
from ..training.data import Recording
from ..training.replay import replay
from .virtual_nodes import VirtualNodes

STRIDE = 0.2  # seconds between a paced node's messages


@dataclass(frozen=True)
class Traffic:
    results: Results
    payload_bytes: int  # of the nodes' reports


def simulate(
    recording: Recording, bundle: Bundle, broker: Broker, store: Engine, site: str, speed: float
) -> Traffic:
    """Run `speed` times as fast as the data's own time. The gateway has no grace period here,
    so that no report is late however busy the machine is."""
    with _connected(recording.tracks, bundle, broker, store, site) as (gateway, virtual):
        began, start, stop = monotonic(), recording.start, recording.stop
        ticks = int(min(2048, max(1, STRIDE * speed * SECOND / bundle.manifest.tick)))
        for end, stretch in replay(recording, bundle, "Replaying over MQTT", ticks):
            due = began + (min(end, stop) - start) / SECOND / speed
            while (wait := due - monotonic()) > 0:
                gateway.poll(min(wait, 0.05))
            virtual.put(stretch)
            _serve(gateway, virtual)
            gateway.finish(end)
    history = gateway.history
    incidents = {incident.id: incident for incident in history.incidents()}
    results = Results(list(history.scores()), history.states(), incidents)
    return Traffic(results, virtual.bytes_sent)


def linger(
    nodes: Collection[str], bundle: Bundle, broker: Broker, store: Engine, site: str, stop: Event
) -> None:
    """Keep a replayed site running with no more readings, so that people can act on it."""
    with _connected(nodes, bundle, broker, store, site) as (gateway, _):
        while not stop.is_set():
            gateway.poll(0.1)


@contextmanager
def _connected(
    nodes: Collection[str], bundle: Bundle, broker: Broker, store: Engine, site: str
) -> Generator[tuple[Gateway, VirtualNodes]]:
    broker = replace(broker, retain=False)
    with (
        closing(Gateway(broker, store, site, bundle, math.inf)) as gateway,
        closing(VirtualNodes(list(nodes), broker, site, bundle.id)) as virtual,
    ):
        _serve(gateway, virtual)
        yield gateway, virtual


def _serve(gateway: Gateway, virtual: VirtualNodes) -> None:
    while not virtual.is_done():
        gateway.poll(0.002)
