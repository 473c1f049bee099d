"""The demo's story: a healthy fortnight to learn from, then two days in which things go wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.bundle import Bundle
from ..core.times import DAY, HOUR, MINUTE, SECOND
from ..training.data import Recording
from ..training.data.plant import generate_plant
from ..training.faults import Fault, inject
from ..training.progress import progress_bars
from .backtest import offline
from .commands import publish
from .live import Watching, over_mqtt
from .report import Origin, compare
from .runs import Trial, clear, play

NODES, TRAINING_DAYS, REPLAY_DAYS = 8, 15, 2

# Kind, node, channel, hours into the replay, hours that it lasts, and its size.
_SENSOR_FAULTS = [
    ("offset", "room-3", "temperature", 3, 3, 2.5),
    ("spike", "room-6", "pressure", 9, 0.25, 8.0),
    ("drift", "room-1", "humidity", 13, 6, 12.0),
    ("stuck", "room-8", "humidity", 22, 3, 0.0),
    ("noise", "room-5", "temperature", 28, 3, 0.8),
    ("missing", "room-2", "pressure", 34, 2, 0.0),
]


def run_demo(
    recording: Recording,
    faults: list[Fault],
    bundle: Bundle,
    out: Path,
    seconds: float,
    seed: int,
    watching: Watching,
) -> None:
    speed = (recording.stop - recording.start) / SECOND / seconds
    with over_mqtt(bundle, None, speed, watching) as player:
        with progress_bars():
            run = play(player, "demo", recording, bundle, faults)
            # The same days with nothing wrong, on which the baselines' thresholds are set.
            untouched = play(offline(bundle), "demo", healthy_plant(seed)[1], bundle)
        clear(out)
        origin = Origin(["a generated plant"], out / "model.bundle")
        publish(run, "As recorded", out, compare(Trial(untouched, run)), origin)
        print(f"\nReport: {out / 'report.html'}")


def healthy_plant(seed: int) -> tuple[Recording, Recording]:
    """The days to train on, and those to replay, before anything goes wrong in them."""
    plant = generate_plant(NODES, TRAINING_DAYS + REPLAY_DAYS, seed)
    return plant.split(plant.start + TRAINING_DAYS * DAY)


def story(seed: int) -> tuple[Recording, Recording, list[Fault]]:
    """The recording to train on, the one to replay, and the faults that are in the second."""
    healthy, later = healthy_plant(seed)
    faults = [
        Fault(
            kind, node, channel, start := later.start + at * HOUR, start + int(hours * HOUR), size
        )
        for kind, node, channel, at, hours, size in _SENSOR_FAULTS
    ]
    spoiled = inject(later, faults, np.random.default_rng(seed))
    cold = Fault(
        "event", "room-1", "temperature", later.start + 40 * HOUR, later.start + 44 * HOUR, -6
    )
    return healthy, fail_heater(spoiled, cold), [*faults, cold]


def fail_heater(recording: Recording, event: Fault) -> Recording:
    """Every room cools together, and warms again once the heater is back."""
    tracks = dict(recording.tracks)
    for node, track in tracks.items():
        off, on = (
            np.maximum(track.times - time, 0) / (20 * MINUTE) for time in (event.start, event.stop)
        )
        values, column = track.values.copy(), track.channels.index(event.channel)
        values[:, column] = (values[:, column] + event.size * (np.exp(-on) - np.exp(-off))).round(1)
        truth = None if track.truth is None else track.truth | ((off > 0) & (on < 3))
        tracks[node] = replace(track, values=values, truth=truth)
    return replace(recording, tracks=tracks)
