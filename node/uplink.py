"""Gets a node's reports to the gateway, and its heartbeat to whoever listens.

One batch is in flight at a time. While it is, reports gather for the next, so batches are
small on a quiet link and large under load, and the gateway sees a node's reports in order.
"""

import logging
import random
from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic
from typing import Literal

from ..core.broker import Broker
from ..core.errors import InputError
from ..core.link import Link, Message
from ..core.manifest import Channel
from ..core.messages import Ack, Batch, NodeStatus, from_json, to_json
from ..core.reports import Reports
from ..core.topics import Topics, check_name
from .clock import wall_clock
from .outbox import Outbox

log = logging.getLogger(__name__)

HEARTBEAT = 10.0  # seconds
DECLARE = 3600.0  # seconds; in every heartbeat, a wide node's channels would outweigh its reports
RESEND_FIRST, RESEND_LAST = 1.0, 8.0  # seconds; the wait doubles from one to the other


class Uplink:
    def __init__(
        self, broker: Broker | Link, site: str, node: str, outbox: Outbox, bundle: str
    ) -> None:
        """Whoever shares a link subscribes it to the gateway's status, and closes it."""
        self.outbox = outbox
        self.bundle = bundle
        self.channels: tuple[Channel, ...] = ()  # these two go into heartbeats
        self.warnings: Callable[[], Iterable[str]] = tuple
        self.bytes_sent = 0
        self.last_progress = monotonic()  # an acknowledgement, or a moment with nothing to send
        self._topics, self._node = Topics(site), check_name(node, "node")
        self._acks, self._reports = (self._topics.node(node, leaf) for leaf in ("ack", "reports"))
        self._gateway = self._topics.gateway_status
        own, self._shared = (
            [self._acks, self._topics.node(node, "refill")],
            isinstance(broker, Link),
        )
        self.link = broker if isinstance(broker, Link) else Link(broker, [*own, self._gateway])
        self._to_subscribe = own if self._shared else []  # on each new connection
        self._connection, self._dropped, self._announced = 0, outbox.dropped, bundle
        self._in_flight: Batch | None = None
        self._patience = RESEND_FIRST
        self._send_at = self._beat_at = self._declare_at = 0.0
        self._gateway_said = b""

    def put(self, reports: Reports) -> None:
        if not len(self.outbox):
            self.last_progress = monotonic()
        self.outbox.put(reports, monotonic())
        self._send()

    def declare(self, channels: tuple[Channel, ...]) -> None:
        """Tell the gateway at once if these are news."""
        if channels != self.channels:
            self.channels, self._beat_at, self._declare_at = channels, 0.0, 0.0

    def poll(self, timeout: float) -> list[Message]:
        """Wait up to `timeout` seconds for the gateway, and handle what has come."""
        return self.handle(self.link.receive(timeout))

    def handle(self, messages: Iterable[Message]) -> list[Message]:
        """Do whatever is due, and hand back the messages that are not about delivery."""
        rest: list[Message] = []
        for message in messages:
            if message.topic == self._acks:
                self._acknowledge(message)
            elif message.topic != self._gateway:
                rest.append(message)
            else:
                self._hear_gateway(message)
        now = monotonic()
        if self._connection != self.link.connections:
            self._connection = self.link.connections
            self._send_at = self._beat_at = self._declare_at = now
            for topic in self._to_subscribe:
                self.link.subscribe(topic)
        if now >= self._beat_at or self._announced != self.bundle:
            self._publish("ok" if self.bundle else "learning")
            self._beat_at, self._announced = now + HEARTBEAT, self.bundle
        self._send()
        self.outbox.spill(now)
        if self._dropped != self.outbox.dropped:
            self._dropped, self._in_flight = self.outbox.dropped, None  # it was the oldest
            text = f"{self._dropped:,} reports are lost in all, to a full or damaged outbox"
            self.outbox.notices.add("dropped", text)
        return rest

    def close(self) -> None:
        self.outbox.close()
        self._declare_at = 0.0
        self._publish("stopped")
        if not self._shared:
            self.link.close()

    def _hear_gateway(self, status: Message) -> None:
        if not status.retained:  # it may have just come back
            self._send_at = self._beat_at = 0.0
        if status.payload != self._gateway_said:
            self._gateway_said, self._declare_at = status.payload, 0.0

    def _acknowledge(self, message: Message) -> None:
        try:
            ack = from_json(message.payload, Ack)
        except InputError as error:
            log.warning("%s", error)
            return
        batch = self._in_flight
        if batch and ack.boot == batch.boot and ack.end >= batch.end:
            self.outbox.acknowledge(Ack(batch.boot, batch.end))
            self._in_flight, self._send_at, self._patience = None, 0.0, RESEND_FIRST
            self.last_progress = monotonic()

    def _send(self) -> None:
        now = monotonic()
        if not self.link.ready or now < self._send_at:
            return
        if batch := self._in_flight or self.outbox.head():
            payload = batch.encode()
            self.link.send(self._reports, payload)
            self.bytes_sent += len(payload)
            # The jitter keeps a site's nodes from all repeating themselves at once.
            self._in_flight, self._send_at = batch, now + self._patience * random.uniform(1, 1.5)
            self._patience = min(2 * self._patience, RESEND_LAST)

    def _publish(self, state: Literal["ok", "learning", "stopped"]) -> None:
        outbox, channels = self.outbox, ()
        if monotonic() >= self._declare_at:
            channels, self._declare_at = self.channels, monotonic() + DECLARE
        # A device's own bytes may have reached a warning.
        texts = (text.encode(errors="replace").decode()[:256] for text in self.warnings())
        counts = len(outbox), outbox.dropped, outbox.boot, max(0, wall_clock())
        status = NodeStatus(state, self.bundle, *counts, tuple(islice(texts, 24)), channels)
        self.link.send(self._topics.node(self._node, "status"), to_json(status), retain=True)
