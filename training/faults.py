"""Sensor faults of known truth, laid over healthy readings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..core.arrays import Floats
from ..core.errors import InputError
from ..core.manifest import Channel, Manifest
from ..core.times import DAY
from .data.recording import Recording, Track

# Each kind's size in a replay, in standard deviations of the channel.
SIZES = {"offset": 2.0, "drift": 3.0, "stuck": 0.0, "noise": 0.5, "spike": 6.0, "lazy": 0.0}
# One slow drift runs beside the others, in a replay of two weeks or more. It lasts up to a month.
SLOW_DRIFT, SLOW_SIZE, MONTH = "slow drift", 2.0, 30 * DAY
SLUGGISH = 0.1  # of the true changes, that a lazy sensor follows
SPIKES = 4  # in one fault
LONGEST, SHORTEST = 144, 16  # ticks that a fault lasts
MOST = 50  # faults in a replay


@dataclass(frozen=True)
class Fault:
    kind: str
    node: str
    channel: str
    start: int
    stop: int
    size: float  # in the channel's unit


def spoil(values: Floats, kind: str, size: float, rng: np.random.Generator) -> Floats:
    """One channel's readings, as a sensor with this fault from the first on would give them."""
    count = len(values)
    match kind:
        case "offset":
            return values + size
        case "drift" | "slow drift":
            return values + size * np.arange(1, count + 1) / count
        case "stuck":
            return np.full(count, values[0])
        case "lazy":  # it keeps its noise, as when it is fouled or buried
            course = np.asarray(pd.Series(values).rolling(5, min_periods=1, center=True).mean())
            return values - (1 - SLUGGISH) * (course - course[0])
        case "missing":
            return np.full(count, np.nan)
        case "noise":
            return values + size * rng.standard_normal(count)
        case "spike":
            later = np.cumsum(rng.integers(LONGEST // 8, LONGEST // 3, SPIKES - 1))
            return values + size * np.isin(np.arange(count), [0, *later])
        case _:
            raise InputError(f"no fault is called {kind!r}")


def plan_faults(recording: Recording, manifest: Manifest, rng: np.random.Generator) -> list[Fault]:
    """Faults of each kind in turn, on random channels, with quiet at least as long between.
    No fault goes into a channel that is dead at the time, where it would change nothing."""
    times = max((track.times for track in recording.tracks.values()), key=len)[:: manifest.frame]
    length = min(LONGEST, max(SHORTEST, len(times) // (4 * len(SIZES))))
    count = min(MOST, len(times) // max(2 * length, length + 48))
    targets = [
        (spec.name, channel)
        for spec in manifest.nodes
        for channel in spec.channels
        if spec.name in recording.tracks and channel.deviation > channel.resolution
    ]
    if not count or not targets:
        raise InputError("the replay is too short, or its channels too flat, to inject faults into")
    slow = _slow_drift(recording, targets, rng)
    targets = [(node, one) for node, one in targets if not slow or node != slow[0].node]
    faults: list[Fault] = []
    for number in range(count):
        kind = list(SIZES)[len(faults) % len(SIZES)]
        end = (number + 1) * len(times) // count - 1
        start, stop = int(times[end - length]), int(times[end])
        alive = {node: _alive(own.between(start, stop)) for node, own in recording.tracks.items()}
        if not (live := [(node, one) for node, one in targets if one.name in alive[node]]):
            continue
        node, channel = live[rng.integers(len(live))]
        size = SIZES[kind] * channel.deviation * float(rng.choice([-1, 1]))
        faults.append(Fault(kind, node, channel.name, start, stop, size))
    if not faults:
        raise InputError("no channel has readings for long enough to inject faults into")
    return slow + faults


def _slow_drift(
    recording: Recording, targets: list[tuple[str, Channel]], rng: np.random.Generator
) -> list[Fault]:
    """None where the replay is short, or where the other faults would have no node left."""
    stop = recording.stop
    start = max(recording.start + DAY, stop - MONTH)
    alive = {node: _alive(own.between(start, stop)) for node, own in recording.tracks.items()}
    live = [(node, one) for node, one in targets if one.name in alive[node]]
    if stop - recording.start < 14 * DAY or len({node for node, _ in live}) < 2:
        return []
    node, channel = live[rng.integers(len(live))]
    size = SLOW_SIZE * channel.deviation * float(rng.choice([-1, 1]))
    return [Fault(SLOW_DRIFT, node, channel.name, start, stop, size)]


def _alive(track: Track) -> set[str]:
    """The channels that have a reading in every quarter of it."""
    quarters = [np.isfinite(part).any(axis=0) for part in np.array_split(track.values, 4)]
    return {
        name for name, live in zip(track.channels, np.all(quarters, axis=0), strict=True) if live
    }


def inject(recording: Recording, faults: Sequence[Fault], rng: np.random.Generator) -> Recording:
    """A copy of the recording with the faults in it, and marked in its truth."""
    tracks = dict(recording.tracks)
    for node, track in tracks.items():
        values = track.values.copy()
        truth = np.zeros(len(values), np.bool_) if track.truth is None else track.truth.copy()
        for fault in faults:
            rows = slice(*np.searchsorted(track.times, [fault.start, fault.stop]))
            if fault.node == node and rows.start < rows.stop:
                column = values[rows, track.channels.index(fault.channel)]
                spoiled = spoil(column, fault.kind, fault.size, rng)
                truth[rows] |= np.abs(spoiled - column) > 0 if fault.kind == "spike" else True
                column[:] = spoiled
        tracks[node] = replace(track, values=values, truth=truth)
    return replace(recording, tracks=tracks)
