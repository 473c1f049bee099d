"""What a user can say about a node."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..core.broker import Broker
from ..core.bundle import Bundle
from ..core.channel_kinds import KindRule, parse_kinds, with_kind
from ..core.errors import InputError
from ..core.limits import LimitRule, parse_limit, with_limits
from ..core.manifest import Channel
from ..core.topics import check_name
from .sources import parse_sources
from .sources.source import Source


@dataclass(frozen=True)
class NodeSettings:
    name: str
    broker: Broker
    state: Path
    site: str
    bundle: Bundle | None
    sources: Sequence[Source]
    period: int | None
    raw: bool  # whether readings may leave the node
    on_alarm: tuple[str, ...]
    outbox_size: int  # MB
    keeps_model_loaded: bool = True
    limits: tuple[LimitRule, ...] = ()
    kinds: tuple[KindRule, ...] = ()

    @classmethod
    def parse(
        cls,
        name: str,
        bundle: Path | None,
        source: Sequence[str | Mapping[str, Any]],
        on_alarm: str,
        limits: Sequence[str] = (),
        channel_kind: Sequence[str] = (),
        **plain: Any,
    ) -> Self:
        try:
            command = tuple(shlex.split(on_alarm))
        except ValueError as error:
            raise InputError(f"--on-alarm is not a command: {error}") from error
        if command and not shutil.which(command[0]):
            raise InputError(f"--on-alarm: there is no program {command[0]!r}")
        name, sources = check_name(name, "node"), parse_sources(source)
        own = bundle and Bundle.load(bundle, name)  # the rest of a site can be many megabytes
        plain |= {"limits": tuple(map(parse_limit, limits)), "kinds": parse_kinds(channel_kind)}
        return cls(name, bundle=own, sources=sources, on_alarm=command, **plain)

    def described(self, channel: Channel) -> Channel:
        """The channel with the kind and the limits that these settings give it."""
        return with_limits(self.limits, self.name, with_kind(self.kinds, self.name, channel))
