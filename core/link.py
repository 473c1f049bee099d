"""The connection to an MQTT broker. It reconnects by itself and never queues what it cannot send.

paho's thread only fills an inbox: an exception in one of its callbacks would end that thread
while the client still claimed to be connected.
"""

import logging
import secrets
import socket
import ssl
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import cycle
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from .broker import Broker
from .certificates import NOTICE, expiry, expiry_in_words, time_left
from .messages import MAX_MESSAGE

__all__ = ["Broker", "Link", "Message"]

log = logging.getLogger(__name__)

# Past either limit, messages are dropped, and their senders repeat them.
INBOX, INBOX_BYTES = 20_000, 64 << 20
KEEPALIVE = 20  # seconds

# By OpenSSL's verify code: a certificate is not yet valid, or has expired.
_ADVICE = {9: "check this machine's clock", 10: "renew it, or check this machine's clock"}


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False  # kept by the broker from before this subscription

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.payload)


class Link:
    def __init__(
        self, broker: Broker, subscriptions: Sequence[str], will: Message | None = None
    ) -> None:
        self.broker = broker
        self.connections = 0  # rises each time the link is ready, subscriptions included
        self.ready = False
        self.dropped = 0  # messages that found the inbox full
        self.troubles: dict[str, None] = {}  # what has gone wrong since it was last ready
        self.expiries: dict[str, datetime] = dict(broker.expiries)  # with the broker's, once seen
        self._subscriptions = [(topic, 0) for topic in subscriptions]
        self._inbox = SimpleQueue[Message | None]()
        self._bytes_in = self._bytes_out = 0  # each has one writer, so neither needs a lock
        self._addresses = cycle(broker.addresses)
        # A random id, since two clients with one id would throw each other off the broker.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, f"oddmote{secrets.token_hex(8)}"
        )
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if will:
            client.will_set(will.topic, will.payload, retain=broker.retain)
        client.reconnect_delay_set(1, 1 if broker.spares else 5)
        client.on_socket_open = self._on_socket
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        self._aim_at_next()
        client.loop_start()

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Publish at most once: the receiver's own answer is the only proof of delivery."""
        if self.ready:
            self._client.publish(topic, payload, retain=retain and self.broker.retain)

    def announce(self, topic: str, payload: bytes) -> MQTTMessageInfo | None:
        """Publish, retained, with a receipt from the broker; None if it was not sent."""
        if not self.ready:
            return None
        receipt = self._client.publish(topic, payload, qos=1, retain=self.broker.retain)
        return receipt if receipt.rc == MQTTErrorCode.MQTT_ERR_SUCCESS else None

    def subscribe(self, topic: str) -> None:
        """For this connection only."""
        self._client.subscribe(topic)

    def unsubscribe(self, topic: str) -> None:
        self._client.unsubscribe(topic)

    def receive(self, timeout: float) -> list[Message]:
        """Everything that has arrived, after waiting up to `timeout` seconds for news."""
        try:
            news = [self._inbox.get(timeout=timeout)]
        except Empty:
            return []
        news += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        messages = [message for message in news if message]
        self._bytes_out += sum(message.size for message in messages)
        return messages

    def wake(self) -> None:
        """End a wait in `receive`, from any thread."""
        self._inbox.put(None)

    def close(self) -> None:
        self.ready = False
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _aim_at_next(self) -> None:
        self._address = next(self._addresses)
        self._answered = False
        self._client.connect_async(*self._address, KEEPALIVE)

    def _complain(self, trouble: str) -> None:
        trouble = f"{self.broker.url(*self._address)}: {trouble}"
        if trouble not in self.troubles:
            log.warning("%s", trouble)
            self.troubles = self.troubles | {trouble: None}  # a copy, as other threads read it

    def _own_expired(self) -> str:
        """A broker hangs up on an expired certificate, and does not say why."""
        for name, end in self.broker.expiries:
            if time_left(end) < timedelta():
                return f"{expiry_in_words(name, end)}; renew it, or check this machine's clock"
        return ""

    def _on_socket(self, _client: Client, _data: object, sock: Any) -> None:
        # Nagle's algorithm would turn a round trip of 0.6 ms into 88 ms.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if isinstance(sock, ssl.SSLSocket) and (end := expiry(sock.getpeercert(True) or b"")):
            self.expiries = self.expiries | {"the broker's certificate": end}

    def _on_connect(
        self, client: Client, _data: object, _flags: object, reason: ReasonCode, _more: object
    ) -> None:
        self._answered = True
        if reason.is_failure:
            self._complain(f"the broker refuses the connection ({reason}); check the credentials")
        else:
            client.subscribe(self._subscriptions)

    def _on_connect_fail(self, *_: object) -> None:
        error = sys.exception()  # paho calls this while it handles the error
        refused = isinstance(error, ssl.SSLError | ConnectionResetError)
        self._complain((refused and self._own_expired()) or _explain(error))
        self._aim_at_next()

    def _on_subscribe(
        self, _client: Client, _data: object, _id: int, reasons: list[ReasonCode], _more: object
    ) -> None:
        if not self.ready:
            if self.troubles:
                log.info("%s: connected", self.broker.url(*self._address))
            for name, end in self.expiries.items():
                if time_left(end) < NOTICE:
                    log.warning("%s; renew it", expiry_in_words(name, end))
            self.troubles = {}
            self.connections += 1
            self.ready = True
            self.wake()
        if any(reason.is_failure for reason in reasons):
            self._complain("the broker refuses a subscription; check its ACL")

    def _on_disconnect(self, *_: object) -> None:
        if self.ready:
            self._complain("lost the broker; trying again")
        elif not self._answered and self.broker.tls:
            guess = "the broker hung up; does it want a --cert-file that its CA signed?"
            self._complain(self._own_expired() or guess)
        elif not self._answered:
            self._complain("the broker hung up; if this port is for TLS, write mqtts://")
        self.ready = False
        self._aim_at_next()

    def _on_message(self, _client: Client, _data: object, received: MQTTMessage) -> None:
        # Of an oversized message, keep just enough for its reader to refuse it and count it.
        payload = bytes(received.payload[: MAX_MESSAGE + 1])
        message = Message(received.topic, payload, received.retain)
        waiting = self._bytes_in - self._bytes_out + message.size
        if waiting > INBOX_BYTES or self._inbox.qsize() >= INBOX:
            self.dropped += 1
            self._complain("messages arrive faster than they are handled")
        else:
            self._bytes_in += message.size
            self._inbox.put(message)


def _explain(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = _ADVICE.get(error.verify_code, "check --ca-file, and the host name in --broker")
        cause = error.verify_message.rstrip(".")
        return f"the broker's certificate is not trusted ({cause}); {advice}"
    if isinstance(error, ssl.SSLError | ConnectionResetError):
        return "the TLS handshake failed; check that this port is for TLS, and --cert-file"
    return f"cannot reach the broker ({getattr(error, 'strerror', None) or error}); still trying"
