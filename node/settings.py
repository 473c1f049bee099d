"""What a user can say about a node."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..core.broker import Broker
from ..core.bundle import Bundle
from ..core.errors import InputError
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

    @classmethod
    def parse(
        cls,
        name: str,
        bundle: Path | None,
        source: Sequence[str | Mapping[str, Any]],
        on_alarm: str,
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
        return cls(name, bundle=own, sources=sources, on_alarm=command, **plain)
