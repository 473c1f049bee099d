"""The node as a process: its main loop."""

import logging
import math
from collections.abc import Iterator
from contextlib import closing
from threading import Event
from time import monotonic

from ..core.errors import OddmoteError
from ..core.process import Watchdog, sole_use, stop_on_signals
from .clock import StepWatch
from .intake import SourceThreads
from .outbox import Outbox
from .reporter import Reporter
from .settings import NodeSettings

log = logging.getLogger(__name__)

GIVE_UP = 30.0  # seconds with no acknowledgement, once the input has ended
REMEMBER_EVERY = 600.0  # seconds; a killed node's window is at most this old


def run_node(settings: NodeSettings) -> None:
    """Report until a signal, or until standard input has ended and is delivered."""
    stop = stop_on_signals()
    with sole_use(settings.state, "node"), closing(Node(settings)) as node:
        node.run(stop)


class Node:
    def __init__(self, settings: NodeSettings) -> None:
        self._settings = settings
        self._sources = SourceThreads(settings.sources, settings.period)
        self._outbox = Outbox(settings.state / "outbox.db", settings.outbox_size << 20)
        self._reporter = Reporter(settings, self._sources.declared, self._outbox)
        self._runner, self._uplink = self._reporter.runner, self._reporter.uplink
        self._uplink.channels, self._uplink.warnings = self._sources.declared, self._warnings
        model = f"bundle {self._runner.running}" if self._runner.running else "no model: learning"
        where = f"of site {settings.site} on {settings.broker}"
        log.info("node %s %s, with %s", settings.name, where, model)

    def run(self, stop: Event) -> None:
        watchdog, clock = Watchdog(), StepWatch()
        ended, remembered = math.inf, monotonic()
        self._sources.start(self._uplink.link.wake)
        while True:
            stopping, now = stop.is_set(), monotonic()
            watchdog.feed()
            if step := clock.check():
                self._outbox.notices.add("clock", step)
            self._reporter.report(self._sources.take())
            if stopping or (self._sources.ended and not len(self._outbox)):
                return
            ended = min(ended, now) if self._sources.ended else ended
            if now - max(ended, self._uplink.last_progress) > GIVE_UP:
                settings = self._settings
                raise OddmoteError(
                    f"no gateway of site {settings.site!r} answered on {settings.broker} for "
                    f"{GIVE_UP:g} s; {len(self._outbox):,} reports stay in {settings.state} for "
                    "the next run"
                )
            if now - remembered > REMEMBER_EVERY:
                self._runner.remember()
                remembered = now
            self._reporter.listen(self._uplink.link.receive(0 if self._sources.busy else 1))

    def close(self) -> None:
        self._sources.close()
        self._reporter.close()

    def _warnings(self) -> Iterator[str]:
        yield from self._outbox.notices
        yield from self._sources.warnings()
