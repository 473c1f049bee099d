"""What is special about a wide node whose channels are a spectrum, with perhaps a few slow ones."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...core.bands import parse_band
from ...core.channel_kinds import CONVERTED
from ...core.manifest import LARGEST, Channel
from ...node.agent import NARROW
from ...node.spectrum import LEVELS

MOST_PLAIN = 16  # channels whose values go with each code, at four bytes each


def is_spectral(channels: Sequence[Channel]) -> bool:
    return len(channels) > NARROW and any(parse_band(one.name) for one in channels)


def plain_levels(channels: Sequence[Channel]) -> tuple[int, ...]:
    """The positions of the channels that a person wants to see: each RMS, and the slow ones."""
    details = _levels(channels, LEVELS[1:])
    positions = tuple(
        position
        for position, one in enumerate(channels)
        if not (parse_band(one.name) or one.name in details or one.kind in CONVERTED)
    )
    return positions[:MOST_PLAIN] if is_spectral(channels) else ()


def blind_to_slow(channels: Sequence[Channel], plain: Sequence[int]) -> list[Channel]:
    """The channels for the encoder. The gateway judges a slow one by its own values, and a step of
    it would only bend the expected spectrum. At this resolution, the encoder sees no step."""
    levels = _levels(channels, LEVELS)
    return [
        replace(one, resolution=LARGEST) if position in plain and one.name not in levels else one
        for position, one in enumerate(channels)
    ]


def _levels(channels: Sequence[Channel], levels: Sequence[str]) -> set[str]:
    axes = {band.axis for one in channels if (band := parse_band(one.name))}
    return {f"{axis} {level}" for axis in axes for level in levels}
