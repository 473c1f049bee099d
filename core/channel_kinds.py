"""The kinds of channel, and how a user states them. docs/channels.md says how each is judged."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from .errors import InputError, suggestion
from .manifest import Channel
from .patterns import names_channel

LEVEL, TOTAL, ANGLE, STATE, HELD, MOSTLY_ZERO = KINDS = (
    "level",
    "total",
    "angle",
    "state",
    "held",
    "mostly-zero",
)
# The gateway judges these by something other than their readings. A node's encoder is trained to
# ignore them, so that a node needs to know nothing of kinds.
CONVERTED = (TOTAL, ANGLE, MOSTLY_ZERO)
REPEATING = (STATE, HELD, MOSTLY_ZERO)  # for which a run of equal values is no surprise


class KindRule(NamedTuple):
    pattern: str
    kind: str


def parse_kinds(texts: Iterable[str]) -> tuple[KindRule, ...]:
    rules = tuple(KindRule(*(part.strip() for part in t.rpartition("=")[::2])) for t in texts)
    for pattern, kind in rules:
        if not pattern:
            raise InputError(f"{kind!r} does not have the form of --channel-kind energy=total")
        if kind not in KINDS:
            raise InputError(f"no kind of channel is called {kind!r}. {suggestion(kind, KINDS)}")
    return rules


def with_kind(rules: Iterable[KindRule], node: str, channel: Channel) -> Channel:
    """The channel with the kind of the last rule that names it, if any does."""
    kinds = [one.kind for one in rules if names_channel(one.pattern, node, channel.name)]
    return replace(channel, kind=kinds[-1]) if kinds else channel
