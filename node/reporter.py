"""A node from its readings on: the model, the local alarm, delivery and deployments."""

import logging
from collections.abc import Sequence

from ..core.link import Link, Message
from ..core.manifest import Channel
from ..core.rollout import Receiver
from ..core.topics import Topics
from .agent import ScoringAgent
from .alarm import AlarmCommand
from .outbox import Outbox
from .runner import Runner
from .settings import NodeSettings
from .sources.jsonlines import Reading
from .uplink import Uplink

log = logging.getLogger(__name__)


class Reporter:
    def __init__(
        self,
        settings: NodeSettings,
        declared: Sequence[Channel],
        outbox: Outbox,
        link: Link | None = None,
    ) -> None:
        """Without a `link` that it shares with other nodes, it opens its own."""
        name, site = settings.name, settings.site
        self._settings = settings
        self.runner = Runner(settings, declared, outbox.notices)
        self.uplink = Uplink(link or settings.broker, site, name, outbox, self.runner.running)
        self._alarm = AlarmCommand(settings.on_alarm, name) if settings.on_alarm else None
        self._rollout = Receiver(self.uplink.link, Topics(site), name, self.runner)
        self._declared: tuple[Sequence[Channel], int] = (), -1
        self.declare(declared)

    def report(self, readings: Sequence[Reading]) -> None:
        if readings and (reports := self.runner.feed(readings)):
            if self._settings.limits or self._settings.kinds:
                self.declare(self._declared[0])
                self.uplink.handle(())  # so that the gateway knows them before it has the reports
            self.uplink.put(reports)
            if self._alarm:
                agent = self.runner.agent
                spec = agent.detector.spec if isinstance(agent, ScoringAgent) else None
                self._alarm.watch(reports, spec, self.runner.broken)

    def declare(self, channels: Sequence[Channel]) -> None:
        """Tell the gateway of these channels and of those met in readings, with the kinds and the
        limits that the settings give them."""
        if (news := (channels, self.runner.met)) != self._declared:
            every = {one.name: one for one in self.runner.channels}
            every |= {one.name: self._settings.described(one) for one in channels}
            self._declared, self._told = news, tuple(every.values())
        self.uplink.declare(self._told)

    def listen(self, messages: Sequence[Message]) -> None:
        """Handle what the link has received for this node, and do whatever is due."""
        self.declare(self._declared[0])
        refills = self._rollout.poll(self.uplink.handle(messages))
        self.uplink.bundle, agent = self.runner.running, self.runner.agent
        asked = any(one.topic.endswith("/refill") and not one.retained for one in refills)
        if asked and isinstance(agent, ScoringAgent):
            log.info("taking the next frames for the new normal")
            agent.detector.refill()

    def close(self) -> None:
        self.uplink.close()
        self.runner.remember(stopped=True)
