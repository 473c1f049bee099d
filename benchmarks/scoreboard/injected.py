"""Faults laid over a healthy replay. They share no code with those that training learns from."""

from dataclasses import replace

import numpy as np

from oddmote.core.times import DAY, HOUR
from oddmote.training.data import Recording
from oddmote.training.faults import Fault

KINDS = ("offset", "drift", "stuck", "noise", "spike", "lazy")
UNSEEN = ("eased offset", "curved drift", "bursts", "double spike")  # shapes that training lacks
NAMES = dict(zip(UNSEEN, ("offset", "drift", "noise", "spike"), strict=True))


def spoil(day: np.ndarray, kind: str, sigma: float, size: float, rng) -> None:
    """Change one channel's readings in place. `sigma` has the fault's sign."""
    count, scaled = len(day), sigma * size
    match kind:
        case "offset":
            day += 2 * scaled
        case "drift":
            day += np.linspace(0, 3 * scaled, count)
        case "stuck":  # a smaller one is shorter
            day[: round(count * size)] = day[0]
        case "noise":
            day += rng.normal(0, abs(scaled) / 2, count)
        case "spike":
            day[rng.choice(count, 4, replace=False)] += 6 * scaled * rng.choice([-1, 1], 4)
        case "lazy":  # a smaller one loses less of the true changes
            course = np.convolve(np.pad(day, 3, mode="edge"), np.ones(7) / 7, mode="valid")
            day -= 0.9 * size * (course - course[0])
        case "eased offset":
            day += 2 * scaled * (1 - np.exp(-np.arange(1, count + 1)))
        case "curved drift":
            day += 3 * scaled * np.linspace(0, 1, count) ** 2
        case "bursts":
            day += rng.laplace(0, abs(scaled) / 2, count) * (np.arange(count) % 24 < 18)
        case "double spike":
            day[:2] += 6 * scaled


def every_other_day(training: Recording, replay: Recording, seed: int, kinds=KINDS, size=1.0):
    """A copy of `replay` in which, every other day, one random channel has a day-long fault."""

    def fault(readings, sigma, rng):
        spoil(readings, kind := str(rng.choice(kinds)), sigma, size, rng)
        return kind

    return _inject(
        training, replay, seed, range(replay.start + DAY, replay.stop - DAY, 2 * DAY), DAY, fault
    )


def slow_drifts(training: Recording, replay: Recording, seed: int):
    """Drifts to 2σ over a month, each then repaired, with two under way at a time."""

    def fault(readings, sigma, _rng):
        readings += np.linspace(0, 2 * sigma, len(readings))
        return "drift"

    starts = range(replay.start + DAY, replay.stop - 32 * DAY, 15 * DAY)
    return _inject(training, replay, seed, starts, 30 * DAY, fault)


def eased_offsets(training: Recording, replay: Recording, seed: int):
    """Offsets of 2σ that come on over an hour, and are repaired after two days."""

    def fault(readings, sigma, _rng):
        readings += (
            2 * sigma * np.minimum(np.arange(1, len(readings) + 1) * replay.period / HOUR, 1)
        )
        return "offset"

    starts = range(replay.start + DAY, replay.stop - 3 * DAY, 4 * DAY)
    return _inject(training, replay, seed, starts, 2 * DAY, fault)


def _inject(training, replay, seed, starts, length, fault):
    rng, faults = np.random.default_rng(seed), []
    values = {node: track.values.copy() for node, track in replay.tracks.items()}
    for start in starts:
        node = str(
            rng.choice([n for n in values if all(f.node != n or f.stop < start for f in faults)])
        )
        track, column = replay.tracks[node], int(rng.integers(values[node].shape[1]))
        sigma = float(training.tracks[node].values[:, column].std() * rng.choice([-1, 1]))
        rows = slice(*track.times.searchsorted([start, start + length]))
        kind = fault(values[node][rows, column], sigma, rng)
        faults.append(Fault(kind, node, track.channels[column], start, start + length, sigma))
    tracks = {node: replace(track, values=values[node]) for node, track in replay.tracks.items()}
    return replace(replay, tracks=tracks), faults
