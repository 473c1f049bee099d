"""A site's readings in memory: what training, backtests and simulations start from."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Bools, Floats, Ints
from ...core.manifest import Channel

if TYPE_CHECKING:
    from ...gateway.store.feedback import Verdict


@dataclass(frozen=True)
class Track:
    """One node's readings."""

    channels: tuple[str, ...]
    times: Ints  # (readings,), strictly increasing
    values: Floats  # (readings, channels); NaN is missing
    truth: Bools | None = None  # (readings,); known anomalies, for evaluation only
    units: dict[str, str] = field(default_factory=dict[str, str])
    declared: dict[str, Channel] = field(default_factory=dict[str, Channel])  # by the node

    @property
    def period(self) -> int:
        """Its own usual time between readings, or 0 if it has only one."""
        steps = np.diff(self.times[-100_000:])
        return int(np.median(steps)) if len(steps) else 0

    def take(self, rows: slice | Bools) -> Self:
        truth = None if self.truth is None else self.truth[rows]
        return replace(self, times=self.times[rows], values=self.values[rows], truth=truth)

    def between(self, start: int, stop: int) -> Self:
        return self.take(slice(*np.searchsorted(self.times, [start, stop])))


@dataclass(frozen=True)
class Labels:
    """The site's state. Each name holds from its time until the next."""

    times: Ints  # strictly increasing
    names: NDArray[np.str_]

    def at(self, times: Ints) -> NDArray[np.str_]:
        return self.names[np.maximum(np.searchsorted(self.times, times, "right") - 1, 0)]


@dataclass(frozen=True)
class Recording:
    tracks: dict[str, Track]  # by node; none is empty
    period: int  # the usual time between readings, over the site; a node may have its own
    labels: Labels | None = None
    verdicts: "tuple[Verdict, ...]" = ()  # on its incidents, where it comes from a gateway
    # A published data set brings these two with it.
    frame: int = 1  # readings a frame, unless the user says otherwise
    test_from: int | None = None  # where its training part ends

    @property
    def start(self) -> int:
        return min(int(track.times[0]) for track in self.tracks.values())

    @property
    def stop(self) -> int:
        """One period past the last reading."""
        return max(int(track.times[-1]) for track in self.tracks.values()) + self.period

    def between(self, start: int, stop: int) -> Self:
        cut = {node: track.between(start, stop) for node, track in self.tracks.items()}
        tracks = {node: track for node, track in cut.items() if len(track.times)}
        return replace(self, tracks=tracks, test_from=None)

    def training_part(self) -> Self:
        return self if self.test_from is None else self.between(self.start, self.test_from)

    def test_part(self) -> Self:
        return self if self.test_from is None else self.between(self.test_from, self.stop)

    def with_test_part(self) -> Self:
        """Where the recording names no test part, the second half of its readings becomes one."""
        times = max((track.times for track in self.tracks.values()), key=len)
        middle = int(times[len(times) // 2])
        return (
            self
            if self.test_from is not None
            else replace(self, test_from=max(middle, self.start + 1))
        )

    def split(self, at: int) -> tuple[Self, Self]:
        return self.between(self.start, at), self.between(at, self.stop)
