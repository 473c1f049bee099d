"""Every MQTT topic, built and parsed in one place. docs/protocol.md describes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import quote, unquote

from .errors import InputError

PREFIX = "oddmote/v1"
MAX_NAME = 128  # characters in the name of a site or a node

Leaf = Literal[
    "reports",
    "ack",
    "status",
    "refill",
    "order",
    "holding",
    "model",
    "echo",
    "condition",
    "quality",
]


def check_name(name: str, what: str) -> str:
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(
            f"the name of a {what} must be 1 to {MAX_NAME} printable characters, not {name[:40]!r}"
        )
    return name


def level(name: str) -> str:
    """A name as one topic level: percent-encoding keeps `/`, `+` and `#` as text."""
    return quote(name, safe="")


@dataclass(frozen=True)
class Topics:
    site: str

    def __post_init__(self) -> None:
        check_name(self.site, "site")

    @cached_property
    def root(self) -> str:
        return f"{PREFIX}/{level(self.site)}"

    @property
    def gateway_status(self) -> str:
        return f"{self.root}/gateway/status"

    @property
    def echo(self) -> str:
        return f"{self.root}/echo"

    def incident(self, incident_id: str) -> str:
        return f"{self.root}/incidents/{incident_id}"

    def node(self, node: str, leaf: Leaf) -> str:
        return f"{self.root}/nodes/{level(node)}/{leaf}"

    def member(self, node: str | None, leaf: Leaf) -> str:
        """A topic of a node or, for None, of the gateway."""
        return f"{self.root}/gateway/{leaf}" if node is None else self.node(node, leaf)

    def model_part(self, node: str | None, bundle: str, number: int) -> str:
        return f"{self.member(node, 'model')}/{level(bundle)}/{number}"

    def every_node(self, leaf: Leaf) -> str:
        return f"{self.root}/nodes/+/{leaf}"

    def parse(self, topic: str) -> tuple[str, str]:
        """The node and the leaf of a topic that matched `every_node`."""
        *_, spelling, leaf = topic.split("/")
        node = check_name(unquote(spelling), "node")
        # A second spelling of a name would slip past a broker's ACL.
        if level(node) != spelling:
            raise InputError(f"the node name {spelling[:40]!r} must be written {level(node)!r}")
        return node, leaf
