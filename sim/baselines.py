"""Simple detectors to set beside oddmote, and a fair way to run any detector that gives scores.

A detector gives each of a node's readings a score: higher is more anomalous, and NaN is no
opinion. Its scores become incidents as ours do, one for each spell of trouble, and its threshold
is the lowest that keeps it to a given number of incidents on the untouched recording.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.arrays import Bools, Floats
from ..core.manifest import LARGEST
from ..core.messages import Incident
from ..core.times import nearest_tick, to_datetime
from ..training.data import Recording
from ..training.data.recording import Track

HOLD = 30  # quiet ticks that end an incident, so that a fault which flickers counts once
WINDOW = 256  # readings behind a rolling z-score
FLEET = 3  # nodes with one channel, below which a median singles none out
ROUGHNESS = 24  # readings behind a median step: enough that a few jumps do not move it
HIGH = 0.999  # the quantile of each rule in the reference, which becomes a score of 1

NodeScores = Mapping[str, Floats]  # by node, one for each reading of its track
Free = Mapping[str, Bools] | None  # by node, the readings at which an incident opens uncounted
Detector = Callable[[Recording], NodeScores]


def rolling_z_score(reference: Recording, window: int = WINDOW) -> Detector:
    """How far a node's worst channel is from its own recent readings, in their deviations."""
    steps = {node: smallest_steps(_readings(track)) for node, track in reference.tracks.items()}

    def score(node: str, track: Track) -> Floats:
        values = _readings(track)
        before = pd.DataFrame(values).shift().rolling(window, min_periods=window // 8)
        # Without a floor, one step of a quiet, rounded channel would set the threshold.
        deviation = np.maximum(before.std().to_numpy(), steps[node])
        return np.fmax.reduce(np.abs(values - before.mean().to_numpy()) / deviation, axis=1)

    return lambda recording: {node: score(node, track) for node, track in recording.tracks.items()}


def fleet_median(reference: Recording) -> Detector | None:
    """How far a node's worst channel is from that channel's median over the nodes, against how far
    it usually is. None where too few nodes have a channel in common."""
    counts = Counter(name for track in reference.tracks.values() for name in track.channels)
    usual: dict[str, tuple[Floats, Floats, Floats]] = {}
    for channel in (name for name, count in counts.items() if count >= FLEET):
        table = _side_by_side(reference, channel)
        level = table.median().to_numpy()
        gaps = _from_the_median(table, level)
        spread = np.maximum(gaps.std().to_numpy(), smallest_steps(table.to_numpy()))
        usual[channel] = level, gaps.median().to_numpy(), spread

    def detect(recording: Recording) -> NodeScores:
        scores = {node: np.full(len(own.times), np.nan) for node, own in recording.tracks.items()}
        for channel, (level, gap, spread) in usual.items():
            gaps = _from_the_median(_side_by_side(recording, channel), level)
            far = gaps.sub(gap).div(spread).abs()
            for node in far.columns:
                ticks = nearest_tick(recording.tracks[node].times, recording.period)
                own = far[node].to_numpy()[np.searchsorted(far.index.to_numpy(), ticks)]
                scores[node] = np.fmax(scores[node], own)
        return scores

    return detect if usual else None


def three_rules(reference: Recording) -> Detector:
    """The largest of three figures for any channel of a node, each against its own high quantile:
    its run of equal values, the size of its last step, and the median size of its recent steps."""

    def limits(track: Track) -> Floats:
        step = smallest_steps(_readings(track))
        high = [pd.DataFrame(rule).quantile(HIGH).to_numpy() for rule in _rules(track)]
        return np.maximum(high, [np.ones_like(step), step, step])[:, None]

    usual = {node: limits(track) for node, track in reference.tracks.items()}
    return lambda recording: {
        node: np.fmax.reduce(_rules(track) / usual[node], axis=(0, 2))
        for node, track in recording.tracks.items()
        if node in usual
    }


BASELINES: dict[str, Callable[[Recording], Detector | None]] = {
    "Rolling z-score": rolling_z_score,
    "Fleet median": fleet_median,
    "Three rules": three_rules,
}


def allowance(ours: int, budget: float, node_weeks: float) -> int:
    """The incidents that a baseline may raise on the untouched recording."""
    return max(ours, math.floor(budget * node_weeks))


@dataclass(frozen=True)
class Alarm:
    threshold: float
    hold: int  # the quiet time that ends an incident

    @classmethod
    def allowing(
        cls, count: int, untouched: Recording, scores: NodeScores, tick: int, free: Free = None
    ) -> "Alarm":
        """Lowers the threshold for as long as it raises at most `count` incidents."""
        hold = HOLD * tick
        spans = [
            _openings(untouched.tracks[node], own, hold, free[node] if free else np.False_)
            for node, own in scores.items()
        ]
        lows, highs = (np.sort(np.concatenate(ends)) for ends in zip(*spans, strict=True))
        just_below = np.searchsorted(lows, highs) - np.searchsorted(highs, highs)
        too_low = highs[just_below > count]
        return cls(float(too_low[-1]) if len(too_low) else -math.inf, hold)

    def incidents(self, recording: Recording, scores: NodeScores) -> list[Incident]:
        found: list[Incident] = []
        for node, own in scores.items():
            times = recording.tracks[node].times[own > self.threshold]
            for spell in np.split(times, np.flatnonzero(np.diff(times) > self.hold) + 1):
                if len(spell):
                    opened, closed = map(to_datetime, (spell[0], spell[-1] + recording.period))
                    name = f"{node} {spell[0]}"
                    found.append(Incident(name, opened, closed, (node,), (), "sensor", "unknown"))
        return sorted(found, key=lambda one: one.opened)


def run_fairly(
    detector: Detector,
    untouched: Recording,
    spoiled: Iterable[Recording],
    allowed: int,
    tick: int,
    free: Free = None,
) -> Sequence[list[Incident]]:
    """The incidents of the untouched recording, and then of each spoiled copy of it.

    Where the recording has known faults, mark them as `free`, or finding them uses up `allowed`.
    """
    scores = detector(untouched)
    alarm = Alarm.allowing(allowed, untouched, scores, tick, free)
    later = (alarm.incidents(recording, detector(recording)) for recording in spoiled)
    return [alarm.incidents(untouched, scores), *later]


def _openings(
    track: Track, scores: Floats, hold: int, free: Bools | np.bool_
) -> tuple[Floats, Floats]:
    """A reading opens an incident under every threshold from the highest score in the hold
    before it up to its own. Returns the two ends of those ranges."""
    series = pd.Series(scores, track.times.view("datetime64[us]"))
    before = series.clip(upper=1e300).rolling(pd.Timedelta(hold, "us"), closed="left").max()
    lows = before.fillna(-math.inf).to_numpy()
    counted = (scores > lows) & ~free
    return lows[counted], scores[counted]


def _rules(track: Track) -> Floats:
    """(rules, readings, channels). A step across missing values is shared among them."""
    rules = np.full((3, *track.values.shape), np.nan)
    for column, values in enumerate(_readings(track).T):
        present = np.flatnonzero(~np.isnan(values))
        steps = pd.Series(values[present]).diff().abs() / np.diff(present, prepend=-1)
        run = steps.groupby(steps.ne(0).cumsum()).cumcount() + 1
        rules[:, present, column] = run, steps, steps.rolling(ROUGHNESS).median()
    return rules


def _readings(track: Track) -> Floats:
    """Within bounds, so that one absurd reading is an alarm and spoils no later sum."""
    return track.values.clip(-LARGEST, LARGEST)


def smallest_steps(values: Floats) -> Floats:
    """The smallest step that each column takes, or nearly zero if it takes none."""
    steps = np.abs(np.diff(values, axis=0))
    smallest = steps.min(axis=0, where=steps > 0, initial=np.inf)
    return np.where(np.isfinite(smallest), smallest, 1e-12)


def _side_by_side(recording: Recording, channel: str) -> pd.DataFrame:
    """One channel, with a row for each period and a column for each node that has it."""
    tracks = {node: own for node, own in recording.tracks.items() if channel in own.channels}
    ticks = [nearest_tick(own.times, recording.period) for own in tracks.values()]
    index = np.sort(pd.unique(np.concatenate(ticks)))
    table = np.full((len(index), len(tracks)), np.nan, order="F")
    for column, (own, track) in enumerate(zip(ticks, tracks.values(), strict=True)):
        place = track.channels.index(channel)
        table[np.searchsorted(index, own), column] = _readings(track)[:, place]
    return pd.DataFrame(table, index, list(tracks))


def _from_the_median(table: pd.DataFrame, levels: Floats) -> pd.DataFrame:
    centred = table - levels
    return centred.sub(centred.median(axis=1), axis=0)
