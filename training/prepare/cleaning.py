"""Finds what is bad in a recording that is meant to be healthy, so that nothing learns it.

Every stage of training gets the recording as `clean` leaves it. A stretch is bad when a channel is
far outside what it spans on most days, and that happens on no more than the odd day. What happens
more often is an operating mode, and is learned. The same test is put to a channel's values, to its
runs of equal values, and to what its neighbours cannot explain of it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.manifest import Channel
from ...core.messages import Incident
from ...core.times import DAY, spoken, to_datetime
from ..data.recording import Recording, Track
from .channels import resolution_of
from .feedback import during

FEWEST_BLOCKS = 12  # into which a recording is cut; a longer one is cut into days
USUAL = 0.7  # of the blocks have their extremes within what is taken for the usual range
FAR = 1.5  # usual ranges beyond either end of it
DIGITS = 10  # that the usual range has at least, so that a switch or a flat channel has one
ODD, ODD_SHARE = 2, 0.03  # episodes that may be faults: so many, and one more in each 33 blocks
LONG = 8  # times its usual longest run, from which a channel is stuck
SHORTEST_RUN = 24  # readings


@dataclass(frozen=True)
class Stretch:
    node: str
    channel: str
    start: int
    stop: int
    reason: str

    def __str__(self) -> str:
        when = f"{spoken(self.stop - self.start)} from {to_datetime(self.start):%Y-%m-%d %H:%M} UTC"
        return f"{self.node} {self.channel} for {when} ({self.reason})"


def find_bad_stretches(
    recording: Recording, channels: Mapping[str, Sequence[Channel]], harmless: Sequence[Incident]
) -> list[Stretch]:
    """`channels` has the valid ranges. What people have called `harmless` is never bad."""
    found: list[Stretch] = []
    for node, track in recording.tracks.items():
        suspect = not_excused(node, track.times, harmless)
        for channel, column in zip(channels[node], track.values.T, strict=True):
            known = (column >= channel.low) & (column <= channel.high)
            if known.sum() < 2 * FEWEST_BLOCKS:
                continue
            times, values = track.times[known], column[known]
            digit = channel.resolution or resolution_of(values)
            wild = excess(times, values, digit) > 1
            for bad, reason in (
                (wild, "far out of its usual range"),
                (_stuck(times, values) & ~wild, "stuck"),
            ):
                spans = episodes(times, bad & suspect[known], track.period)
                found += (Stretch(node, channel.name, *span, reason) for span in spans)
    return [one for one in found if not _is_shared(one, found)]


def without(recording: Recording, stretches: Iterable[Stretch]) -> Recording:
    tracks, copied = dict(recording.tracks), set[str]()
    for one in stretches:
        if one.node not in copied:
            tracks[one.node] = replace(tracks[one.node], values=tracks[one.node].values.copy())
            copied.add(one.node)
        track: Track = tracks[one.node]
        rows = slice(*track.times.searchsorted([one.start, one.stop]))
        track.values[rows, track.channels.index(one.channel)] = np.nan
    return replace(recording, tracks=tracks)


def not_excused(node: str, times: Ints, harmless: Sequence[Incident]) -> Bools:
    suspect = np.ones(len(times), np.bool_)
    for incident in (one for one in harmless if node in one.nodes):
        suspect &= ~during(incident, times)
    return suspect


def excess(times: Ints, values: Floats, digit: float) -> Floats:
    """How far each value is beyond the usual range. Over 1 is too far."""
    starts = _block_starts(times)
    low = np.quantile(np.minimum.reduceat(values, starts), 1 - USUAL)
    high = np.quantile(np.maximum.reduceat(values, starts), USUAL)
    return np.maximum(low - values, values - high) / (FAR * max(high - low, DIGITS * digit))


def episodes(times: Ints, bad: Bools, period: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of bad values, unless they recur too often to be faults."""
    edges = np.flatnonzero(np.diff(bad, prepend=False, append=False)).reshape(-1, 2)
    starts = _block_starts(times)
    if len(np.unique(starts.searchsorted(edges[:, 0], "right"))) <= ODD + ODD_SHARE * len(starts):
        yield from ((int(times[a]), int(times[b - 1]) + period // 2) for a, b in edges.tolist())


def _is_shared(one: Stretch, found: Sequence[Stretch]) -> bool:
    """What several nodes feel at once, such as a storm or a cover of snow, is no sensor's fault."""
    alike = (other for other in found if other.channel == one.channel and other.node != one.node)
    return any(other.start < one.stop and one.start < other.stop for other in alike)


def _stuck(times: Ints, values: Floats) -> Bools:
    """Runs that are far longer than the channel's other runs, at a value that it never rests at."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    lengths = np.diff(starts, append=len(values))
    if len(starts) < 4 * FEWEST_BLOCKS:  # a switch, or a setting
        return np.zeros(len(values), np.bool_)
    usual = np.quantile(np.maximum.reduceat(lengths, _block_starts(times[starts])), USUAL)
    return np.repeat(lengths > max(LONG * usual, SHORTEST_RUN), lengths)


def _block_starts(times: Ints) -> Ints:
    count = max(FEWEST_BLOCKS, min(int(times[-1] - times[0]) // DAY, len(times) // 16))
    return np.unique(np.arange(count) * len(times) // count)
