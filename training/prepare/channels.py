"""What a recording says about each channel: its resolution, and how long it may sit or lapse."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import asdict, replace

from ...core.arrays import Floats, Ints
from ...core.channel_kinds import KindRule, with_kind
from ...core.errors import InputError, suggestion
from ...core.manifest import Channel
from ...core.patterns import names_channel
from ...gateway.evidence.finding import MARGIN, default_patience
from ..data.recording import Recording, Track

REST = 0.005  # of its time at one end of its scale, for that to be a place of rest
ODD = 2  # this many of the very longest are taken for faults in the recording


def describe(
    track: Track, declared: Mapping[str, Channel], tick: int, odd: int = ODD
) -> tuple[Channel, ...]:
    """`declared` holds the units and valid ranges that the user gave, by channel name."""
    channels: list[Channel] = []
    for channel, column in zip(as_declared(track, declared), track.values.T, strict=True):
        valid = (column >= channel.low) & (column <= channel.high)
        values = column[valid] if valid.any() else np.zeros(1)
        resolution = channel.resolution or resolution_of(values)
        rests = {
            float(end) for end in (values.min(), values.max()) if np.mean(values == end) > REST
        }
        channels.append(
            replace(
                channel,
                resolution=resolution,
                deviation=float(values.std()),
                typical=float(np.median(values)),
                stuck_after=_stuck_after(column[valid], np.flatnonzero(valid), list(rests), odd),
                rests=tuple(sorted(rests)),
                missing_after=patience(track.times[valid], tick, odd),
            )
        )
    return tuple(channels)


def as_declared(track: Track, declared: Mapping[str, Channel]) -> list[Channel]:
    own = (_overruled(track.declared.get(n, Channel(n)), declared.get(n)) for n in track.channels)
    return [replace(one, unit=one.unit or track.units.get(one.name, "")) for one in own]


def check_pattern(pattern: str, recording: Recording) -> None:
    keys = [(node, name) for node, own in recording.tracks.items() for name in own.channels]
    if not any(names_channel(pattern, *key) for key in keys):
        known = dict.fromkeys("/".join(key) if "/" in pattern else key[1] for key in keys)
        raise InputError(f"the data has no channel {pattern!r}. {suggestion(pattern, known)}")


def with_stated_kinds(recording: Recording, rules: Sequence[KindRule]) -> Recording:
    """As if its nodes had declared these kinds."""
    for rule in rules:
        check_pattern(rule.pattern, recording)
    tracks = {
        node: dataclasses.replace(
            own, declared={c.name: with_kind(rules, node, c) for c in as_declared(own, {})}
        )
        for node, own in recording.tracks.items()
    }
    return dataclasses.replace(recording, tracks=tracks)


def _overruled(own: Channel, given: Channel | None) -> Channel:
    """What the node declared, except where an option says otherwise."""
    unset = asdict(Channel(own.name))
    return replace(own, **{k: v for k, v in asdict(given or own).items() if v != unset[k]})


def resolution_of(values: Floats) -> float:
    """The smallest step between values. A flat channel has none: 1% of its level stands in."""
    steps = np.diff(np.unique(values))
    steps = steps[steps > 1e-9 * np.abs(values).max()]  # smaller ones are rounding
    # The one step of a channel that is flat but for a glitch is the glitch's size.
    if len(steps) < 2 and np.mean(values == np.median(values)) > 0.995:
        return min([float(abs(np.median(values))) / 100 or 1.0, *steps.tolist()])
    return float(steps.min()) if len(steps) else float(abs(values[0])) / 100 or 1.0


def patience(times: Ints, tick: int, odd: int) -> int:
    return max(default_patience(tick), MARGIN * longest_healthy(np.diff(times), odd))


def _stuck_after(values: Floats, rows: Ints, rests: list[float], odd: int) -> int | None:
    """In readings, missing ones included, as the node counts."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    runs = np.diff(rows[starts], append=rows[-1:] + 1)[~np.isin(values[starts], rests)]
    if len(runs) <= 20:  # it has shown too little to tell
        return None
    limit = MARGIN * longest_healthy(runs, odd) + 8
    return limit if limit < len(rows) / 2 else None


def longest_healthy(lengths: Ints, odd: int) -> int:
    return int(np.sort(lengths)[-odd - 1]) if len(lengths) > odd else 0
