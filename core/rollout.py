"""How a node or the gateway takes a bundle from `oddmote deploy`.

The broker retains an order for each of them, and the bundles that it names, in parts. So one
that was offline finds both when it returns. An order says what should be, not what to do:
obeying it twice changes nothing.
"""

import logging
from typing import Annotated, Protocol

from msgspec import Meta, Struct

from .errors import InputError, OddmoteError
from .link import Link, Message
from .manifest import BundleId
from .messages import Count, from_json, to_json
from .topics import Topics

log = logging.getLogger(__name__)

PART_BYTES = 192 << 10  # under the usual limits of brokers
MAX_PARTS = 2048


class Release(Struct, frozen=True):
    bundle: BundleId  # empty for no model
    parts: Annotated[int, Meta(ge=0, le=MAX_PARTS)] = 0  # that the broker holds


class Order(Struct, frozen=True):
    issued: Count = 0
    stage: Release | None = None  # to fetch, check and keep
    run: Release | None = None  # None leaves the choice to `--bundle`
    previous: Release | None = None  # what a rollback would run
    switched: Count = 0  # when `run` was last set; the same throughout one deployment


class Holding(Struct, frozen=True):
    """The answer to an order."""

    running: str
    answers: Count = 0  # the order's `issued`
    staged: str = ""
    refusals: dict[str, str] = {}  # the reason, by bundle


class Host(Protocol):
    """Whatever runs bundles. It raises an OddmoteError or an OSError to refuse one."""

    @property
    def running(self) -> str: ...

    def holds(self, bundle: str) -> bool: ...

    def stage(self, bundle: str, content: bytes) -> None: ...

    def switch(self, bundle: str) -> None: ...


class Receiver:
    def __init__(self, link: Link, topics: Topics, node: str | None, host: Host) -> None:
        """For None as the node, it is the gateway's."""
        self._link, self._topics, self._node, self._host = link, topics, node, host
        self._orders = topics.member(node, "order")
        self._order = Order()
        self._refusals: dict[str, str] = {}
        self._parts: list[bytes] = []
        self._wanted: tuple[str, Release] | None = None  # the next part's topic, and whose it is
        self._connection = 0

    def poll(self, messages: list[Message]) -> list[Message]:
        """Handle the messages that are for this, and hand back the rest."""
        if self._connection != self._link.connections:
            self._connection = self._link.connections
            self._answer("")
            self._link.subscribe(self._orders)
        rest: list[Message] = []
        for message in messages:
            if message.topic == self._orders:
                self._take_order(message.payload)
            elif self._wanted and message.topic == self._wanted[0]:
                self._take_part(self._wanted[1], message.payload)
            elif not message.topic.startswith(self._topics.member(self._node, "model")):
                rest.append(message)
        return rest

    def _take_order(self, payload: bytes) -> None:
        try:
            self._order = from_json(payload, Order) if payload else Order()
        except InputError as error:
            log.warning("ignored an order: %s", error)
            return
        self._stop_fetching()
        self._refusals, self._parts = {}, []
        self._obey()

    def _take_part(self, release: Release, payload: bytes) -> None:
        self._stop_fetching()
        self._parts.append(payload[:PART_BYTES])
        if len(self._parts) == release.parts:
            content, self._parts = b"".join(self._parts), []
            try:
                self._host.stage(release.bundle, content)
            except (OddmoteError, OSError) as error:
                self._refuse(release, error)
        self._obey()

    def _obey(self) -> None:
        # Staging comes first, so that a bundle which cannot be had never blocks its successor.
        stage, run = self._order.stage, self._order.run
        staged = stage.bundle if stage and self._obtain(stage) else ""
        if run and not self._wanted and run.bundle != self._host.running and self._obtain(run):
            try:
                self._host.switch(run.bundle)
                log.info("switched to %s, as deployed", run.bundle or "no model")
            except (OddmoteError, OSError) as error:
                self._refuse(run, error)
        if not self._parts:
            self._answer(staged)

    def _obtain(self, release: Release) -> bool:
        """Whether the host has it. If not, ask for its next part."""
        if release.bundle in self._refusals:
            return False
        if not release.bundle or self._host.holds(release.bundle):
            return True
        if release.parts:
            topic = self._topics.model_part(self._node, release.bundle, len(self._parts))
            self._wanted = topic, release
            self._link.subscribe(topic)
        else:
            self._refuse(release, InputError("it is no longer here; deploy its file again"))
        return False

    def _stop_fetching(self) -> None:
        if self._wanted:
            self._link.unsubscribe(self._wanted[0])
        self._wanted = None

    def _refuse(self, release: Release, error: Exception) -> None:
        log.warning("refused the bundle %s: %s", release.bundle, error)
        self._refusals[release.bundle] = str(error)

    def _answer(self, staged: str) -> None:
        holding = Holding(self._host.running, self._order.issued, staged, self._refusals)
        self._link.send(self._topics.member(self._node, "holding"), to_json(holding), retain=True)
