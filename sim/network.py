"""A replay over MQTT: each node has its own agent, outbox and connection, to the real gateway."""

import math
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from time import monotonic

from sqlalchemy import Engine

from ..core.bundle import Bundle
from ..core.errors import InputError, OddmoteError
from ..core.link import Broker
from ..core.times import SECOND
from ..gateway.results import Results
from ..gateway.service import Gateway
from ..node.outbox import Outbox
from ..node.uplink import Uplink
from ..training.data import Recording
from ..training.replay import replay

MAX_NODES = 300  # paho's connections fail silently at about 330 in one process
STALL = 30.0  # seconds without progress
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
    if len(recording.tracks) > MAX_NODES:
        raise InputError(f"a simulation has at most {MAX_NODES} nodes; a backtest has no limit")
    broker = replace(broker, retain=False)
    with ExitStack() as stack:
        gateway = stack.enter_context(closing(Gateway(broker, store, site, bundle, math.inf)))
        uplinks = {
            node: stack.enter_context(closing(Uplink(broker, site, node, Outbox(None), bundle.id)))
            for node in recording.tracks
        }
        links = [gateway.link, *(uplink.link for uplink in uplinks.values())]
        run = _Runner(gateway, uplinks.values())
        run.until(lambda: all(link.ready for link in links), f"cannot connect to {broker}")

        began, start, stop = monotonic(), recording.start, recording.stop
        ticks = int(min(2048, max(1, STRIDE * speed * SECOND / bundle.manifest.tick)))
        for end, stretch in replay(recording, bundle, "Replaying over MQTT", ticks):
            due = began + (min(end, stop) - start) / SECOND / speed
            while (wait := due - monotonic()) > 0:
                run.once(min(wait, 0.05))
            for node, reports in stretch.items():
                uplinks[node].put(reports)
            delivered = f"reports do not reach the gateway through {broker}"
            run.until(lambda: not any(len(one.outbox) for one in uplinks.values()), delivered)
            gateway.finish(end)
    history = gateway.history
    incidents = {incident.id: incident for incident in history.incidents()}
    results = Results(list(history.scores()), history.states(), incidents)
    return Traffic(results, sum(uplink.bytes_sent for uplink in uplinks.values()))


@dataclass(frozen=True)
class _Runner:
    """Gives the gateway and each node a turn, in one thread."""

    gateway: Gateway
    uplinks: Collection[Uplink]

    def once(self, timeout: float) -> None:
        for uplink in self.uplinks:
            uplink.poll(0)
        self.gateway.poll(timeout)

    def until(self, done: Callable[[], bool], complaint: str) -> None:
        began = monotonic()
        while not done():
            self.once(0.002)
            if monotonic() - max(began, *(one.last_progress for one in self.uplinks)) > STALL:
                raise OddmoteError(complaint)
