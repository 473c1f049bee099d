"""What a user can say about training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace

from ..core.channel_kinds import KindRule, parse_kinds
from ..core.errors import InputError
from ..core.manifest import BUDGET, LARGEST, Channel


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    frame: int | None = None  # readings a frame; by default, the recording's
    code_size: int | None = None
    raw: bool = True  # whether narrow nodes send their readings
    budget: float = BUDGET  # false incidents per node-week
    channels: Mapping[str, Channel] = field(default_factory=dict[str, Channel])  # as declared
    kinds: tuple[KindRule, ...] = ()

    @classmethod
    def parse(
        cls,
        unit: Sequence[str],
        valid: Sequence[str],
        matters: Sequence[str],
        channel_kind: Sequence[str] = (),
        **plain: Any,
    ) -> Self:
        """From options, of which the first four hold `CHANNEL=VALUE`."""
        channels: dict[str, Channel] = {}
        forms = (
            (unit, "--unit T=°C", _unit),
            (valid, "--valid T=-40:85", _valid),
            (matters, "--matters T=0.5", _matters),
        )
        for texts, example, fields in forms:
            for text in texts:
                name, _, value = text.rpartition("=")
                try:
                    if not name:
                        raise ValueError(text)
                    channels[name] = replace(channels.get(name, Channel(name)), **fields(value))
                except ValueError:
                    raise InputError(f"{text!r} does not have the form of {example}") from None
        return cls(channels=channels, kinds=parse_kinds(channel_kind), **plain)


def _unit(text: str) -> dict[str, object]:
    return {"unit": text}


def _valid(text: str) -> dict[str, object]:
    low, high = text.split(":")
    low, high = max(float(low or "-inf"), -LARGEST), min(float(high or "inf"), LARGEST)
    if not low < high:
        raise ValueError(text)
    return {"low": low, "high": high}


def _matters(text: str) -> dict[str, object]:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return {"matters": float(text)}
