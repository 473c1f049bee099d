"""How any detector's incidents are measured against labels. docs/scoreboard.md has it in words."""

from dataclasses import dataclass, replace

import numpy as np

from oddmote.core.times import HOUR, LATEST, WEEK, from_datetime
from oddmote.training.data import Recording

JOIN = 6 * HOUR  # labelled runs that are this close are one fault
SLACK = 2 * HOUR  # around a fault, in which an incident may open and count for it
PROBE_READINGS, PROBE_RANGES = 12, 3
APART = 100  # readings between two probes on one channel, so that they are not one fault


@dataclass(frozen=True)
class Score:
    faults: int
    told: int
    unlabelled: float  # incidents per node-week that open away from every label
    healthy_time: float  # the share of unlabelled readings whose node is in an incident
    f1: float


def counted(incidents) -> list:
    """A node or a channel that gives no value counts neither for a detector nor against it."""
    return [one for one in incidents if one.kind not in ("missing", "offline")]


def faults_of(replay: Recording) -> list[tuple[str, int, int]]:
    """The node, first time and last time of each labelled fault."""
    faults = []
    for node, track in replay.tracks.items():
        times = track.times[track.truth] if track.truth is not None else track.times[:0]
        runs = np.split(times, np.flatnonzero(np.diff(times) > JOIN) + 1)
        faults += [(node, int(run[0]), int(run[-1])) for run in runs if len(run)]
    return faults


def in_incident(replay: Recording, incidents) -> dict[str, np.ndarray]:
    """For each reading, whether its node is in an open incident. It may leave one early."""
    marks = {node: np.zeros(len(track.times), bool) for node, track in replay.tracks.items()}
    for one in incidents:
        for node in one.nodes:
            ends = [e.until for e in one.evidence if e.node == node] if node in one.left else []
            end = max(ends) if ends and all(ends) else one.closed
            span = from_datetime(one.opened), from_datetime(end) if end else LATEST
            marks[node][slice(*replay.tracks[node].times.searchsorted(span))] = True
    return marks


def node_weeks(replay: Recording) -> float:
    """Time in which nodes reported. Their outages are left out."""
    steps = (np.diff(track.times) for track in replay.tracks.values())
    return sum(int(own[own <= max(JOIN, 10 * np.median(own))].sum()) for own in steps) / WEEK


def score(replay: Recording, incidents) -> Score:
    incidents, faults = counted(incidents), faults_of(replay)

    def near(fault, nodes, incident) -> bool:
        node, first, last = fault
        return node in nodes and first - SLACK <= from_datetime(incident.opened) <= last + SLACK

    told = sum(any(near(fault, one.nodes[:1], one) for one in incidents) for fault in faults)
    unlabelled = sum(not any(near(fault, one.nodes, one) for fault in faults) for one in incidents)
    marked = np.concatenate(list(in_incident(replay, incidents).values()))
    truth = np.concatenate(
        [
            np.zeros(len(t.times), bool) if t.truth is None else t.truth
            for t in replay.tracks.values()
        ]
    )
    f1 = 2 * (marked & truth).sum() / max(1, marked.sum() + truth.sum())
    return Score(len(faults), told, unlabelled / node_weeks(replay), marked[~truth].mean(), f1)


def batadal_s(replay: Recording, incidents) -> float:
    """The contest's score. The labels belong to the whole network."""
    alarm = np.any(list(in_incident(replay, counted(incidents)).values()), axis=0)
    truth = next(iter(replay.tracks.values())).truth
    accuracy = (alarm[truth].mean() + 1 - alarm[~truth].mean()) / 2
    edges = np.flatnonzero(np.diff(truth, prepend=False, append=False)).reshape(-1, 2)
    delays = [np.append(alarm[start:stop], True).argmax() / (stop - start) for start, stop in edges]
    return (accuracy + 1 - np.mean(delays)) / 2


def with_probes(training: Recording, replay: Recording, untouched, count: int, seed: int):
    """A copy with steps of three ranges, spread evenly over time, and where each one is. A channel
    that has an incident of its own in the untouched replay gets none meanwhile."""
    rng, probes = np.random.default_rng(seed), []
    values = {node: track.values.copy() for node, track in replay.tracks.items()}
    pairs = [(n, c) for n, track in training.tracks.items() for c in track.channels if n in values]
    for time in np.linspace(replay.start, replay.stop, count + 2)[1:-1]:
        recent = [one[:2] for one in probes if time - one[3] < APART * replay.period]
        for node, channel in (pairs[i] for i in rng.permutation(len(pairs))):
            track, column = replay.tracks[node], replay.tracks[node].channels.index(channel)
            first = int(track.times.searchsorted(time))
            times = track.times[first : first + PROBE_READINGS + 1]
            stretch = values[node][first : first + PROBE_READINGS, column]
            present = (
                len(times) > PROBE_READINGS and times[-1] - time < 4 * len(times) * replay.period
            )
            if (
                present
                and (node, channel) not in recent
                and np.isfinite(stretch).all()
                and not _busy(untouched, node, channel, times)
            ):
                known = training.tracks[node].values[:, column]
                stretch += PROBE_RANGES * (np.nanmax(known) - np.nanmin(known) or 1.0)
                probes.append((node, channel, int(times[0]), int(times[-1])))
                break
    tracks = {node: replace(track, values=values[node]) for node, track in replay.tracks.items()}
    return replace(replay, tracks=tracks), probes


def probe_told(probe, incidents) -> bool:
    node, channel, start, stop = probe
    return any(
        start <= from_datetime(one.opened) < stop and node in one.nodes and channel in one.channels
        for one in incidents
    )


def _busy(incidents, node: str, channel: str, times) -> bool:
    return any(
        one.scope == "sensor"
        and node in one.nodes
        and channel in one.channels
        and from_datetime(one.opened) <= times[-1]
        and (one.closed is None or from_datetime(one.closed) >= times[0])
        for one in incidents
    )
