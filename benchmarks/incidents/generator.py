"""Events for the benchmarks, which may name several nodes."""

from dataclasses import dataclass, replace

import numpy as np

from oddmote.core.times import DAY, HOUR, from_datetime
from oddmote.sim.evaluation import first_incident
from oddmote.training.data import Recording


@dataclass(frozen=True)
class Injected:
    kind: str
    nodes: tuple[str, ...]
    start: int
    stop: int

    def covers(self, incident) -> bool:
        return self.start <= from_datetime(incident.opened) < self.stop

    def first_incident(self, incidents, untouched):
        event = self.kind == "event"
        return first_incident(self.nodes, self.start, self.stop, incidents, untouched, event)


def heater_failures(replay: Recording, seed: int):
    """A copy in which, on the days between, a third or more of the rooms cool for some hours."""
    rng = np.random.default_rng(seed)
    values = {node: track.values.copy() for node, track in replay.tracks.items()}
    events = []
    for morning in range(replay.start + DAY // 4, replay.stop - DAY, 2 * DAY):
        rooms = rng.permutation(list(values))[: rng.integers(len(values) // 3, len(values) + 1)]
        lasts, fall, lag = (
            int(rng.uniform(3, 6) * HOUR),
            rng.uniform(4, 8),
            rng.uniform(0.2, 1) * HOUR,
        )
        for node in rooms:
            since = replay.tracks[node].times - morning
            off, on = (np.exp(-np.maximum(since - t, 0) / lag) for t in (0, lasts))
            values[node][:, 0] -= (fall * rng.uniform(0.8, 1.2) * (on - off)).round(1)
        events.append(Injected("event", tuple(rooms), morning, morning + lasts))
    return _with(replay, values), events


def _with(recording: Recording, values: dict) -> Recording:
    tracks = {node: replace(track, values=values[node]) for node, track in recording.tracks.items()}
    return replace(recording, tracks=tracks)
