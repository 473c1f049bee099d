"""A short connection to a site's broker, for a command that asks and then leaves."""

import secrets
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime
from time import monotonic

from paho.mqtt.client import MQTTMessageInfo

from ..core.broker import Broker
from ..core.errors import OddmoteError
from ..core.link import Link

IN_FLIGHT = 20  # messages that share one round trip; paho would hold back any more


class Connection:
    def __init__(self, broker: Broker, topics: Sequence[str], echo: str, patience: float) -> None:
        """Returns once `latest` holds what the broker retains. `echo` is a topic of our own."""
        self.latest: dict[str, bytes] = {}
        self._echo, self._patience = echo, patience
        self._unconfirmed = deque[tuple[str, MQTTMessageInfo]]()
        self._link = link = Link(broker, [*topics, echo])
        try:
            self.wait(lambda: link.ready or len(link.troubles) >= len(broker.addresses))
            if not link.ready:
                causes = "; ".join(link.troubles).replace("; still trying", "")
                raise OddmoteError(causes or f"{broker} does not answer")
            self.sync()
        except BaseException:
            link.close()
            raise

    @property
    def expiries(self) -> dict[str, datetime]:
        """Of the certificates that it rests on."""
        return self._link.expiries

    def wait(self, done: Callable[[], bool]) -> bool:
        """Whether it came true in time."""
        deadline = monotonic() + self._patience
        while not done():
            if monotonic() > deadline:
                return False
            self.latest |= {topic: payload for topic, payload, _ in self._link.receive(0.05)}
        return True

    def retain(self, topic: str, payload: bytes) -> None:
        """An empty payload clears the topic. Only after `confirm` is it sure to have arrived."""
        self.confirm(but=IN_FLIGHT - 1)
        if not (receipt := self._link.announce(topic, payload)):
            raise OddmoteError(f"lost the broker {self._link.broker}; run the command again")
        self._unconfirmed.append((topic, receipt))

    def confirm(self, but: int = 0) -> None:
        """Wait until the broker has all that it was to retain, but for the latest few."""
        while len(self._unconfirmed) > but:
            topic, receipt = self._unconfirmed.popleft()
            receipt.wait_for_publish(self._patience)
            if not receipt.is_published():
                raise OddmoteError(f"{self._link.broker} does not take a message on {topic}")

    def sync(self) -> None:
        """Send ourselves a message. A broker answers even a publish that its ACL denies."""
        token = secrets.token_hex(8).encode()
        self._link.send(self._echo, token)
        if not self.wait(lambda: self.latest.get(self._echo) == token):
            raise OddmoteError(
                f"{self._link.broker} does not let us use {self._echo}; check that the "
                "certificate or the user is the right one, and the name of the site"
            )

    def close(self) -> None:
        self._link.close()
