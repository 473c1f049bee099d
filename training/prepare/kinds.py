"""Tells each channel's kind, where the user has not and the data proves it, and turns readings into
what the gateway will judge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from ...core.arrays import Floats, Ints
from ...core.channel_kinds import (
    ANGLE,
    CONVERTED,
    HELD,
    LEVEL,
    MOSTLY_ZERO,
    STATE,
    TOTAL,
    KindRule,
)
from ...core.manifest import LARGEST, Channel
from ...core.times import nearest_tick
from ...gateway.evidence.dry_run import missed_in_a_row
from ...gateway.evidence.finding import MARGIN, MISSED
from ...gateway.ingest.conversion import RESET, full_turn, kin, mean_direction, rates, without_cut
from ...node.agent import NARROW
from ..data.recording import Recording, Track
from ..fit.encoders import Frames
from .channels import ODD, as_declared, describe, longest_healthy, resolution_of, with_stated_kinds

PROOF = 20  # changes of a value, short of which a pattern in them may be chance
RESETS, DIPS = 0.1, 0.01  # the shares of a total's changes that may be resets, and other falls
CROSSINGS = 4  # of north, that an angle must have shown
SECTORS = 8  # of 10°, that it must have visited, which a machine that is off or on does not
DRY = 0.8  # of its readings are zero. A machine that works office hours rests for less
REPEATS = 0.75  # of a held value's readings repeat, and as many of its changes skip a digit

Channels = Mapping[str, Sequence[Channel]]  # by node, in the order of its track


def with_kinds(
    recording: Recording, declared: Mapping[str, Channel], rules: Sequence[KindRule]
) -> dict[str, list[Channel]]:
    """Each node's channels as declared, with a kind for those that are not plain levels."""
    recording = with_stated_kinds(recording, rules)
    found = {node: as_declared(own, declared) for node, own in recording.tracks.items()}
    for node, channels in found.items():
        for i, channel in enumerate(channels):
            values = _valid(recording.tracks[node].values[:, i], channel)
            values = values[~np.isnan(values)]
            kind = channel.kind or infer_kind(values)
            # The gateway gets no angles from a wide node, so only its encoder can watch them.
            kind = LEVEL if kind == ANGLE and not channel.kind and len(channels) > NARROW else kind
            channels[i] = structs.replace(channel, kind="" if kind == LEVEL else kind)
            if kind == STATE and not channel.kind:  # any other value disproves the inference
                ends = {"low": max(channel.low, 0.0), "high": min(channel.high, 1.0)}
                channels[i] = structs.replace(channels[i], **ends)
            if kind == ANGLE:
                usual = float(mean_direction(values, turn := full_turn(channel))) % turn
                channels[i] = structs.replace(channels[i], typical=usual)
    return found


def infer_kind(values: Floats) -> str:
    """From a channel's valid readings, in order."""
    steps = np.diff(values)
    changes = steps[steps != 0]
    if values.any() and np.isin(values, (0, 1)).all():
        return STATE
    if len(changes) < PROOF:
        return LEVEL
    if values.min() >= 0 and np.mean(values == 0) >= DRY and _mostly_small(values[values > 0]):
        return MOSTLY_ZERO
    if _goes_round(values):
        return ANGLE
    resets = np.count_nonzero(values[1:] < RESET * values[:-1]) / len(changes)
    if values.min() >= 0 and resets <= RESETS and np.mean(changes < 0) - resets <= DIPS:
        return TOTAL
    # A coarse sensor repeats itself too, but then moves by one digit at a time.
    if np.mean(steps == 0) >= REPEATS and np.mean(values == np.median(values)) < REPEATS:
        skips = np.abs(changes) > 1.5 * resolution_of(values)
        return HELD if skips.mean() >= REPEATS and np.mean(values == values.min()) < 0.5 else LEVEL
    return LEVEL


def _mostly_small(amounts: Floats) -> bool:
    """Showers come in all sizes, while a machine that seldom runs has one level when it does."""
    return bool(np.median(amounts) <= np.quantile(amounts, 0.95) / 2)


def _goes_round(values: Floats) -> bool:
    """Whether it fills a dial of 360° up to both ends, and leaps from one end to the other."""
    degrees = values + (180 if values.min() < 0 else 0)
    if not (0 <= degrees.min() < 10 and 350 < degrees.max() <= 360):
        return False
    leaps = np.count_nonzero(np.abs(np.diff(degrees)) > 300)
    return bool(leaps >= CROSSINGS) and len(np.unique(degrees // 10)) >= SECTORS


def as_signals(recording: Recording, channels: Channels) -> tuple[Recording, Channels]:
    """The recording as the gateway judges it, and its channels with the ranges that then hold."""
    tracks, opened = dict(recording.tracks), dict(channels)
    for node, own in channels.items():
        if any(one.kind in CONVERTED for one in own):
            track = tracks[node] = replace(tracks[node], values=tracks[node].values.copy())
            opened[node] = [_unbounded(one) if one.kind in CONVERTED else one for one in own]
            for channel, column in zip(own, track.values.T, strict=True):
                if channel.kind == TOTAL:
                    column[:] = rates(track.times, _valid(column, channel), None)[0]
                elif channel.kind == MOSTLY_ZERO:
                    column[:] = 0 * _valid(column, channel)
    for places in _kin(channels, ANGLE):
        table, rows = _side_by_side(recording, channels, places, recording.period)
        table = without_cut(table, [channels[node][i] for node, i in places])
        for (node, i), own_rows, column in zip(places, rows, table.T, strict=True):
            tracks[node].values[:, i] = column[own_rows]
    return replace(recording, tracks=tracks), opened


def describe_all(
    recording: Recording, signals: Recording, channels: Channels, tick: int, odd: Sequence[int]
) -> list[tuple[Channel, ...]]:
    """Each node's channels for the bundle. A node checks readings, so `recording` says how long
    they may sit or lapse. The gateway judges `signals`, which give the scales."""
    found = {
        node: [
            _of_its_kind(one, declared, signals.tracks[node].values[:, i])
            for i, (one, declared) in enumerate(
                zip(describe(track, _by_name(channels[node]), tick, n), channels[node], strict=True)
            )
        ]
        for (node, track), n in zip(recording.tracks.items(), odd, strict=True)
    }
    for places in (one for one in _kin(channels, MOSTLY_ZERO) if len(one) > 1):
        table, _ = _side_by_side(recording, channels, places, tick)
        counts = missed_in_a_row(table, np.zeros(len(places), np.int64))
        for (node, i), own in zip(places, counts.T, strict=True):
            runs = own[np.diff(own, append=0) < 0]
            limit = MARGIN * longest_healthy(runs, min(ODD, len(runs) // PROOF)) + MISSED
            found[node][i] = structs.replace(found[node][i], dry_after=limit)
    return [tuple(own) for own in found.values()]


def frames_of(signals: Track, channels: Sequence[Channel], frame: int) -> Frames:
    """An encoder takes a channel's resolution for its least scale. With the one that a converted
    channel gets here, it makes the same of any reading."""
    blind = {"resolution": LARGEST, "stuck_after": None}
    seen = [structs.replace(_unbounded(c), **blind) if c.kind in CONVERTED else c for c in channels]
    return Frames.of(signals, seen, frame)


def for_the_encoder(frames: Frames) -> Frames:
    """With 0 in place of the converted channels, so that it learns nothing of them."""
    seen = frames.resolution < LARGEST
    return frames if seen.all() else replace(frames, values=frames.values * seen)


def _of_its_kind(channel: Channel, declared: Channel, signal: Floats) -> Channel:
    channel = structs.replace(channel, kind=declared.kind, limits=())
    if channel.kind == STATE:  # any change of state is one digit to the encoder
        span = float(np.ptp(known)) if len(known := signal[~np.isnan(signal)]) else 0.0
        return structs.replace(channel, resolution=span or 1.0, stuck_after=None)
    if channel.kind == MOSTLY_ZERO:
        return structs.replace(channel, rests=(0.0,))
    if channel.kind not in CONVERTED or not len(known := signal[~np.isnan(signal)]):
        return channel
    channel = structs.replace(channel, deviation=float(known.std()))
    if channel.kind == ANGLE:
        return structs.replace(channel, typical=declared.typical)
    return structs.replace(
        channel, resolution=resolution_of(known), typical=float(np.median(known))
    )


def _by_name(channels: Sequence[Channel]) -> dict[str, Channel]:
    return {channel.name: channel for channel in channels}


def _valid(values: Floats, channel: Channel) -> Floats:
    return np.where((values >= channel.low) & (values <= channel.high), values, np.nan)


def _unbounded(channel: Channel) -> Channel:
    return structs.replace(channel, low=-LARGEST, high=LARGEST)


def _kin(channels: Channels, kind: str) -> list[list[tuple[str, int]]]:
    places = [(node, i) for node, own in channels.items() for i in range(len(own))]
    groups = kin((channels[node][i] for node, i in places), kind)
    return [[places[i] for i in group] for group in groups]


def _side_by_side(
    recording: Recording, channels: Channels, places: Sequence[tuple[str, int]], tick: int
) -> tuple[Floats, list[Ints]]:
    """These channels as (ticks, channels), and the rows that each one's readings have in it."""
    tracks: list[Track] = [recording.tracks[node] for node, _ in places]
    ticks = [nearest_tick(track.times, tick) for track in tracks]
    every = np.unique(np.concatenate(ticks))
    table, rows = np.full((len(every), len(places)), np.nan), [every.searchsorted(t) for t in ticks]
    for column, ((node, i), track) in enumerate(zip(places, tracks, strict=True)):
        table[rows[column], column] = _valid(track.values[:, i], channels[node][i])
    return table, rows
