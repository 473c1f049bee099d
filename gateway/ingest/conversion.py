"""What is judged in place of a reading: a running total's rate, and an angle with no cut in it."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from ...core.arrays import Floats, Ints
from ...core.channel_kinds import MOSTLY_ZERO, STATE, TOTAL
from ...core.manifest import LARGEST, Channel
from ...core.times import HOUR

RESET = 0.5  # a total that falls below this share of itself has started again

Count = tuple[int, float]  # a total's last valid reading, after its time


def as_judged(channel: Channel) -> Channel:
    """The channel as its signal has it. No departure of a switch or of rain is a fault."""
    if channel.kind == TOTAL:
        return replace(channel, unit=f"{channel.unit}/h" if channel.unit else "per hour")
    return replace(channel, matters=LARGEST) if channel.kind in (STATE, MOSTLY_ZERO) else channel


def rates(times: Ints, totals: Floats, before: Count | None) -> tuple[Floats, Count | None]:
    """Each reading's rise per hour since the last valid one, and the count to go on from. Nobody
    knows how much was counted around a reset, so there the rate is NaN."""
    rows, found = np.flatnonzero(np.abs(totals) <= LARGEST), np.full(len(totals), np.nan)
    time, value = before or (0, math.nan)
    times, totals = np.append(time, times[rows]), np.append(value, totals[rows])
    elapsed, rise = np.diff(times), np.diff(totals)
    known = (elapsed > 0) & ((rise >= 0) | (np.abs(totals[1:]) >= RESET * np.abs(totals[:-1])))
    # In single precision, equal rises are equal rates, whatever the total's own rounding.
    found[rows[known]] = (rise[known] * HOUR / elapsed[known]).astype(np.float32)
    return found, (int(times[-1]), float(totals[-1])) if len(rows) else before


def full_turn(channel: Channel) -> float:
    return math.tau if channel.unit.lower() in ("rad", "radian", "radians") else 360.0


def mean_direction(angles: Floats, turn: float, axis: int = -1) -> Floats:
    """Within half a turn of 0. NaN counts for nothing."""
    arrows = np.nansum(np.exp(1j * math.tau / turn * angles), axis=axis)
    return np.angle(arrows) * turn / math.tau


def without_cut(angles: Floats, channels: Sequence[Channel]) -> Floats:
    """Lay the angles of one name, (ticks, channels), on a line. They keep their differences from
    each other, and a small turn is a small step wherever they point.

    While together they point within a quarter turn of their usual direction, each is its reading,
    give or take whole turns. Beyond that their common part runs back again, as a line has no other
    way to come round without a jump.
    """
    usual: Floats = np.array([one.typical for one in channels])
    turn = full_turn(channels[0])
    common = mean_direction(angles - usual, turn)[:, None]
    whole_turns = np.round((angles - usual - common) / turn)
    return angles - whole_turns * turn + 2 * (common.clip(-turn / 4, turn / 4) - common)


def kin(channels: Iterable[Channel], kind: str) -> list[list[int]]:
    """The positions of the channels of this kind, grouped by their name."""
    groups: dict[str, list[int]] = {}
    for i, channel in enumerate(channels):
        if channel.kind == kind:
            groups.setdefault(channel.name, []).append(i)
    return list(groups.values())
