"""Gets a node's reports to the gateway, and its heartbeat to whoever listens.

One batch is in flight at a time. While it is, reports gather for the next, so batches are
small on a quiet link and large under load, and the gateway sees a node's reports in order.
"""

import logging
import random
from time import monotonic

from ..core.errors import InputError
from ..core.link import Broker, Link, Message
from ..core.messages import Ack, Batch, NodeStatus, from_json, to_json
from ..core.reports import Reports
from ..core.topics import Topics, check_name
from .outbox import Outbox

log = logging.getLogger(__name__)

HEARTBEAT = 10.0  # seconds
RESEND_FIRST, RESEND_LAST = 1.0, 8.0  # seconds; the wait doubles from one to the other


class Uplink:
    def __init__(self, broker: Broker, site: str, node: str, outbox: Outbox, bundle: str) -> None:
        self.outbox = outbox
        self.bundle = bundle
        self.bytes_sent = 0
        self.last_progress = monotonic()  # an acknowledgement, or a moment with nothing to send
        self._topics, self._node = Topics(site), check_name(node, "node")
        self.link = Link(broker, [self._topics.node(node, "ack"), self._topics.gateway_status])
        self._connection = 0
        self._in_flight: Batch | None = None
        self._patience = RESEND_FIRST
        self._send_at = self._beat_at = 0.0

    def put(self, reports: Reports) -> None:
        if not len(self.outbox):
            self.last_progress = monotonic()
        self.outbox.put(reports, monotonic())
        self._send()

    def poll(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for the gateway, then do whatever is due."""
        for message in self.link.receive(timeout):
            self._handle(message)
        now = monotonic()
        if self._connection != self.link.connections:
            self._connection = self.link.connections
            self._send_at = self._beat_at = now
        if now >= self._beat_at:
            state = "ok" if self.bundle else "learning"
            self._publish(NodeStatus(state, self.bundle, len(self.outbox)))
            self._beat_at = now + HEARTBEAT
        self._send()
        self.outbox.spill(now)

    def close(self) -> None:
        self._publish(NodeStatus("stopped", self.bundle, len(self.outbox)))
        self.outbox.close()
        self.link.close()

    def _handle(self, message: Message) -> None:
        if message.topic == self._topics.gateway_status:
            if not message.retained:  # a gateway has just come back
                self._send_at = 0.0
            return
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
            self.link.send(self._topics.node(self._node, "reports"), payload)
            self.bytes_sent += len(payload)
            # The jitter keeps a site's nodes from all repeating themselves at once.
            self._in_flight, self._send_at = batch, now + self._patience * random.uniform(1, 1.5)
            self._patience = min(2 * self._patience, RESEND_LAST)

    def _publish(self, status: NodeStatus) -> None:
        self.link.send(self._topics.node(self._node, "status"), to_json(status), retain=True)
