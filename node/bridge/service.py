"""The bridge as a process: one loop that hears the devices and gives each node its turn."""

import logging
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from os.path import commonpath
from threading import Event
from time import monotonic

from ...core.errors import InputError
from ...core.link import Link, Message
from ...core.process import Watchdog, sole_use, stop_on_signals
from ...core.topics import PREFIX, Topics, check_name, level
from ..clock import StepWatch, wall_clock
from ..notices import Notices
from .device import Device
from .dialect import Update
from .hosted import HostedNode
from .registry import Registry
from .settings import BridgeSettings

log = logging.getLogger(__name__)

SWEEP = 0.25  # seconds between turns of all nodes, well within the shortest period
SAVE_EVERY = 600.0  # seconds; after a kill, what it knows of the devices is at most this old
REMEMBER_EVERY = 3600.0  # seconds for each node's window, one after another, to spare an SD card
LOADED = 48  # nodes that keep their models loaded, in about 15 MB
LONELY = 600.0  # seconds with no device, after which the topic is probably wrong


def run_bridge(settings: BridgeSettings) -> None:
    """Report until a signal."""
    stop = stop_on_signals()
    with sole_use(settings.nodes.state, "bridge"), closing(Bridge(settings)) as bridge:
        bridge.run(stop)


class Bridge:
    def __init__(self, settings: BridgeSettings) -> None:
        self._settings, self._dialect = settings, settings.dialect
        self._topics, broker = Topics(settings.nodes.site), settings.nodes.broker
        path = settings.nodes.state / "devices"
        self._registry = Registry(path, settings.prefix, self._dialect.has_left)
        self._nodes: dict[str, HostedNode] = {}  # by their level in a topic
        self._notices, self._watchdog, self._skipped = Notices(), Watchdog(), 0
        own, filters = [self._topics.gateway_status], self._dialect.filters
        self._link = Link(broker, own if settings.source else [*own, *filters])
        self._source = Link(settings.source, filters) if settings.source else self._link
        self._connection, self._listening_since = 0, wall_clock()
        text = "bridge of site %s on %s, listening to %s on %s"
        log.info(text, self._topics.site, broker, commonpath(filters), self._source.broker)

    def run(self, stop: Event) -> None:
        ignores = self._settings.ignores
        for device in list(self._registry.devices.values()):
            if not stop.is_set() and not ignores(device.node):
                device.fields = {k: one for k, one in device.fields.items() if not ignores(k)}
                self._host(device)
        clock, remembered = StepWatch(), 0
        started = swept = saved = remembered_at = monotonic()
        while not stop.is_set():
            self._listen()
            if (now := monotonic()) - swept < SWEEP:
                continue
            swept, nodes = now, list(self._nodes.values())
            self._watchdog.feed()
            # Held values say nothing while the devices cannot be heard.
            time = wall_clock() if self._source.ready else None
            for node in nodes:
                self._watchdog.feed()
                node.turn([], time)
            if step := clock.check():
                self._notices.add("clock", step)
            if self._registry.unsaved or now - saved > SAVE_EVERY:
                self._save()
                saved = now
            if nodes and now - remembered_at > REMEMBER_EVERY / len(nodes):
                remembered, remembered_at = remembered + 1, now
                nodes[remembered % len(nodes)].reporter.runner.remember()
            if not nodes and now - started > LONELY:
                text = "no device has spoken yet; check the topic, and the broker's ACL"
                self._notices.add("lonely", text)

    def close(self) -> None:
        for node in self._nodes.values():
            self._watchdog.feed()
            node.reporter.close()
        self._save()
        for link in {self._link, self._source}:
            link.close()

    def _listen(self) -> None:
        if self._source is self._link:
            messages = heard = self._link.receive(SWEEP)
        else:
            # The devices' messages are stamped as they are taken, so it is they that end the wait.
            heard, messages = self._source.receive(SWEEP / 5), self._link.receive(0)
        now = wall_clock()
        if self._connection != self._source.connections:
            self._connection, self._listening_since = self._source.connections, now
        for message in heard:
            if message.payload and not message.topic.startswith(f"{PREFIX}/"):
                self._hear(message, now)
        by_node, root = defaultdict[str, list[Message]](list), f"{self._topics.root}/nodes/"
        for message in messages:
            if message.topic == self._topics.gateway_status:
                for name in self._nodes:
                    by_node[name].append(message)
            elif message.topic.startswith(root):
                by_node[message.topic.removeprefix(root).partition("/")[0]].append(message)
        for name in by_node.keys() & self._nodes.keys():
            self._watchdog.feed()
            self._nodes[name].turn(by_node[name], None)

    def _hear(self, message: Message, now: int) -> None:
        try:
            if update := self._dialect.read(message, now):
                self._pass_on(update, now)
        except InputError as error:
            self._skipped += 1
            text = f"skipped {self._skipped:,} messages, the last on {message.topic!r}: {error}"
            self._notices.add("skipped", text)

    def _pass_on(self, update: Update, now: int) -> None:
        device, ignores = self._registry.find(update), self._settings.ignores
        if ignores(check_name(device.node, "node")):
            return
        update = replace(update, values={k: v for k, v in update.values.items() if not ignores(k)})
        if node := self._nodes.get(level(device.node)):
            node.take(update, now, self._listening_since)
            return
        device.take(update, now, self._listening_since, 0)
        if device.fields and self._host(device):
            self._registry.add(device)
            log.info("found %r", device.node)

    def _host(self, device: Device) -> bool:
        self._watchdog.feed()
        if len(self._nodes) >= (limit := self._settings.max_devices):
            text = f"the bridge is full with {limit:,} devices, and refuses {device.node!r} and "
            self._notices.add("full", f"{text}any more; use --ignore, or raise --max-devices")
            return False
        try:
            own = self._settings.of_node(device.node, keeps_model_loaded=len(self._nodes) < LOADED)
            node = HostedNode(device, own, self._link)
        except OSError as error:
            self._notices.add("disk", f"cannot take on {device.node!r}: {error}")
            return False
        if not self._nodes:  # the bridge has no heartbeat of its own, and once is enough
            node.bridge_warnings = self._notices
        self._nodes[level(device.node)] = node
        return True

    def _save(self) -> None:
        try:
            self._registry.save()
        except OSError as error:
            self._notices.add("disk", f"cannot write the list of devices: {error}")
