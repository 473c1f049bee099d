"""The connection to an MQTT broker. It reconnects by itself and never queues what it cannot send.

paho's thread only fills an inbox: an exception in one of its callbacks would end that thread
while the client still claimed to be connected.
"""

import logging
import os
import secrets
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, Full, Queue
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from .errors import InputError

log = logging.getLogger(__name__)

PASSWORD_VARIABLE = "ODDMOTE_PASSWORD"
INBOX = 20_000  # messages; past it they are dropped, and their senders repeat them
KEEPALIVE = 20  # seconds

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    ca_file: Path | None = None
    retain: bool = True  # a simulation leaves nothing behind on a broker

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    @classmethod
    def parse(cls, url: str, ca_file: Path | None = None) -> Self:
        # No message repeats the URL, which may hold a password.
        advice = "write the broker as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS"
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            port = parts.port
        except ValueError:
            raise InputError(advice) from None
        if parts.password is not None:
            raise InputError(f"put the broker's password in {PASSWORD_VARIABLE}, not in its URL")
        if parts.scheme not in _PORTS or not parts.hostname:
            raise InputError(advice)
        tls = parts.scheme == "mqtts"
        if ca_file and not tls:
            raise InputError("a certificate needs a broker that starts with mqtts://")
        username = unquote(parts.username) if parts.username else None
        return cls(parts.hostname, port or _PORTS[parts.scheme], tls, username, ca_file)


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False  # kept by the broker from before this connection


class Link:
    def __init__(
        self, broker: Broker, subscriptions: Sequence[str], will: Message | None = None
    ) -> None:
        self.broker = broker
        self.connections = 0  # rises each time the link is ready, subscriptions included
        self.ready = False
        self._subscriptions = [(topic, 0) for topic in subscriptions]
        self._inbox: Queue[Message | None] = Queue(INBOX)
        self._trouble = ""
        # A random id, since two clients with one id would throw each other off the broker.
        client = Client(CallbackAPIVersion.VERSION2, f"oddmote{secrets.token_hex(8)}")
        if broker.username:
            client.username_pw_set(broker.username, os.environ.get(PASSWORD_VARIABLE))
        if broker.tls:
            client.tls_set_context(ssl.create_default_context(cafile=broker.ca_file))
        if will:
            client.will_set(will.topic, will.payload, retain=broker.retain)
        client.reconnect_delay_set(1, 5)
        client.on_socket_open = self._on_socket
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        client.connect_async(broker.host, broker.port, KEEPALIVE)
        client.loop_start()
        self._client = client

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

    def receive(self, timeout: float) -> list[Message]:
        """Everything that has arrived, after waiting up to `timeout` seconds for news."""
        try:
            news = [self._inbox.get(timeout=timeout)]
        except Empty:
            return []
        news += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        return [message for message in news if message]

    def wake(self) -> None:
        """End a wait in `receive`, from any thread."""
        self._deliver(None)

    def close(self) -> None:
        self.ready = False
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _deliver(self, message: Message | None) -> None:
        try:
            self._inbox.put_nowait(message)
        except Full:
            self._complain("messages arrive faster than they are handled")

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s: %s", self.broker, trouble)
        self._trouble = trouble

    def _on_socket(self, _client: Client, _data: object, sock: Any) -> None:
        # Nagle's algorithm would turn a round trip of 0.6 ms into 88 ms.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(
        self, client: Client, _data: object, _flags: object, reason: ReasonCode, _more: object
    ) -> None:
        if reason.is_failure:
            self._complain(f"the broker refuses the connection ({reason}); still trying")
        else:
            client.subscribe(self._subscriptions)

    def _on_connect_fail(self, *_: object) -> None:
        self._complain("cannot reach the broker; still trying")

    def _on_subscribe(self, *_: object) -> None:
        if self._trouble:
            log.info("%s: connected", self.broker)
        self._trouble = ""
        self.connections += 1
        self.ready = True
        self.wake()

    def _on_disconnect(self, *_: object) -> None:
        if self.ready:
            self._complain("lost the broker; trying again")
        self.ready = False

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        self._deliver(Message(message.topic, message.payload, message.retain))
