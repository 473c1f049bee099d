"""The node as a process: its main loop."""

import logging
import math
from collections.abc import Iterator
from contextlib import closing
from threading import Event
from time import monotonic

from ..core.errors import OddmoteError
from ..core.process import Watchdog, sole_use, stop_on_signals
from ..core.rollout import Receiver
from ..core.topics import Topics
from .agent import ScoringAgent
from .alarm import Alarm
from .clock import StepWatch
from .intake import Intake
from .outbox import Outbox
from .runner import Runner
from .settings import Settings
from .uplink import Uplink

log = logging.getLogger(__name__)

GIVE_UP = 30.0  # seconds with no acknowledgement, once the input has ended
REMEMBER_EVERY = 600.0  # seconds; a killed node's window is at most this old


def run_node(settings: Settings) -> None:
    """Report until a signal, or until standard input has ended and is delivered."""
    stop = stop_on_signals()
    with sole_use(settings.state, "node"), closing(Node(settings)) as node:
        node.run(stop)


class Node:
    def __init__(self, settings: Settings) -> None:
        self._settings, name, topics = settings, settings.name, Topics(settings.site)
        self._intake = Intake(settings.sources, settings.period)
        self._outbox = Outbox(settings.state / "outbox.db", settings.outbox_size << 20)
        self._runner = Runner(settings, self._intake.declared, self._outbox.notices)
        self._alarm = Alarm(settings.on_alarm, name) if settings.on_alarm else None
        self._uplink = Uplink(
            settings.broker, topics.site, name, self._outbox, self._runner.running
        )
        self._uplink.channels, self._uplink.warnings = self._intake.declared, self._warnings
        self._rollout = Receiver(self._uplink.link, topics, name, self._runner)
        model = f"bundle {self._runner.running}" if self._runner.running else "no model: learning"
        log.info("node %s of site %s on %s, with %s", name, topics.site, settings.broker, model)

    def run(self, stop: Event) -> None:
        watchdog, clock = Watchdog(), StepWatch()
        ended, remembered = math.inf, monotonic()
        self._intake.start(self._uplink.link.wake)
        while True:
            stopping, now = stop.is_set(), monotonic()
            watchdog.feed()
            if step := clock.check():
                self._outbox.notices.add("clock", step)
            self._report()
            if stopping or (self._intake.ended and not len(self._outbox)):
                return
            ended = min(ended, now) if self._intake.ended else ended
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
            self._listen(0 if self._intake.busy else 1)

    def close(self) -> None:
        self._intake.close()
        self._uplink.close()
        self._runner.remember(stopped=True)

    def _report(self) -> None:
        if (readings := self._intake.take()) and (reports := self._runner.feed(readings)):
            self._uplink.put(reports)
            if self._alarm:
                agent = self._runner.agent
                sphere = agent.detector.spec.sphere if isinstance(agent, ScoringAgent) else None
                self._alarm.watch(reports, sphere)

    def _listen(self, timeout: float) -> None:
        refills = self._rollout.poll(self._uplink.poll(timeout))
        self._uplink.bundle, agent = self._runner.running, self._runner.agent
        if isinstance(agent, ScoringAgent) and any(not one.retained for one in refills):
            log.info("taking the next frames for the new normal")
            agent.detector.refill()

    def _warnings(self) -> Iterator[str]:
        yield from self._outbox.notices
        yield from self._intake.warnings()
