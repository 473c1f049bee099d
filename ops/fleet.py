"""A site's orders and the answers to them, as the broker retains them. None names the gateway."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from ..core.broker import Broker
from ..core.errors import InputError, OddmoteError
from ..core.messages import GatewayStatus, NodeStatus, from_json, to_json
from ..core.rollout import MAX_PARTS, PART_BYTES, Holding, Order, Release
from ..core.topics import Leaf, Topics
from ..node.clock import wall_clock
from .connection import Connection

T = TypeVar("T")
Member = str | None

_LEAVES: tuple[Leaf, ...] = ("order", "holding", "status")


def title(member: Member) -> str:
    return "the gateway" if member is None else member


class Fleet:
    def __init__(self, broker: Broker, site: str, nodes: Iterable[str], patience: float) -> None:
        self._topics = topics = Topics(site)
        self._named: list[Member] = [None, *nodes]
        self._silent: set[Member] = set()  # waited for once, in vain
        # Some brokers send what they retain only to a subscription with no wildcard.
        wanted = [topics.member(member, leaf) for member in self._named for leaf in _LEAVES]
        self._connection = Connection(
            broker, [*wanted, *map(topics.every_node, _LEAVES)], topics.echo, patience
        )

    def close(self) -> None:
        self._connection.close()

    @property
    def members(self) -> list[Member]:
        nodes = {node for node in self._named if node}
        for topic, payload in self._connection.latest.items():
            if payload and topic.startswith(f"{self._topics.root}/nodes/"):
                with suppress(InputError):
                    nodes.add(self._topics.parse(topic)[0])
        return [None, *sorted(nodes)]

    def order(self, member: Member) -> Order:
        return self._read(member, "order", Order) or Order()

    def holding(self, member: Member) -> Holding | None:
        return self._read(member, "holding", Holding)

    def answer(self, member: Member) -> Holding | None:
        """To its current order."""
        holding = self.holding(member)
        return holding if holding and holding.answers == self.order(member).issued else None

    def is_known(self, node: str) -> bool:
        """Whether it has ever run on this site, as far as the broker remembers."""
        return bool(self.holding(node) or self._read(node, "status", NodeStatus))

    def is_off(self, member: Member) -> bool:
        """Whether it has said goodbye, has never been seen, or has left an order unanswered."""
        if member in self._silent and not self.answer(member):
            return True
        status = self._read(member, "status", GatewayStatus if member is None else NodeStatus)
        return status is None or status.state in ("stopped", "offline")

    def upload(self, member: Member, bundle: str, content: bytes) -> Release:
        starts = range(0, len(content), PART_BYTES)
        if len(starts) > MAX_PARTS:
            raise InputError(f"the bundle is over {MAX_PARTS * PART_BYTES >> 20} MB")
        for number, start in enumerate(starts):
            topic = self._topics.model_part(member, bundle, number)
            self._connection.retain(topic, content[start : start + PART_BYTES])
        return Release(bundle, len(starts))

    def give(self, orders: Mapping[Member, Order]) -> None:
        """Publish these orders, clear the bundles that they no longer name, and await answers."""
        self._connection.confirm()  # no order may overtake its bundle
        issued = max(wall_clock(), *(self.order(member).issued + 1 for member in orders))
        for member, order in orders.items():
            stale = _stored(self.order(member))
            self._connection.retain(
                self._topics.member(member, "order"), to_json(replace(order, issued=issued))
            )
            for bundle in stale.keys() - _stored(order).keys():
                for number in range(stale[bundle]):
                    self._connection.retain(self._topics.model_part(member, bundle, number), b"")
        self._connection.confirm()
        if not self._connection.wait(
            lambda: all(self.order(one).issued == issued for one in orders)
        ):
            raise OddmoteError(
                "the broker did not pass the orders on: check that its ACL lets this user deploy, "
                "and that nobody else is deploying"
            )
        self._connection.wait(lambda: all(self.is_off(one) or self.obeyed(one) for one in orders))
        self._silent = {member for member in orders if not self.answer(member)}

    def obeyed(self, member: Member) -> bool:
        """Whether it has done what it is asked now, or has refused."""
        order, answer = self.order(member), self.answer(member)
        if answer and order.stage:
            return order.stage.bundle in (answer.staged, *answer.refusals)
        if answer and order.run:
            return order.run.bundle in (answer.running, *answer.refusals)
        return bool(answer)

    def _read(self, member: Member, leaf: Leaf, shape: type[T]) -> T | None:
        try:
            return from_json(
                self._connection.latest.get(self._topics.member(member, leaf), b""), shape
            )
        except InputError:
            return None


def _stored(order: Order) -> dict[str, int]:
    releases = (order.stage, order.run, order.previous)
    return {release.bundle: release.parts for release in releases if release and release.parts}
