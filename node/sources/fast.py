"""What the sources of vibration and sound have in common. Each of their `channels` is an axis,
which becomes the channels of its spectrum."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ..spectrum import BLOCK, LEVELS, Analyser
from .source import Sample, Source, Tap


class Burst(NamedTuple):
    """Samples as they arrive, in any number."""

    samples: Floats  # (n, axes)
    lost: Ints  # (n,): how many are missing just before each


class FastSource(Source, frozen=True, kw_only=True):
    usual_period: ClassVar[int] = BLOCK

    rate: float  # samples a second

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, tap in self.channels.items():
            if tap != Tap(key=tap.key, scale=tap.scale, unit=tap.unit):
                raise ValueError(f"{name!r} is an axis, and takes only `from`, `scale` and `unit`")
        self._analyser()

    def read_time(self) -> int:
        return BLOCK

    def taps(self) -> Mapping[str, Tap]:
        return {name: Tap(unit=unit) for name, unit in self._analyser().units.items()}

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        analyser, total = self._analyser(), 0
        scales = np.array([tap.scale for tap in self.channels.values()])
        for samples, lost in self.bursts():
            invalid = ~np.isfinite(samples).all(axis=1)
            samples, readings = samples * scales, list[Floats]()
            if len(seams := np.flatnonzero(lost + invalid)):
                total += int(lost.sum() + invalid.sum())
                yield self.failure(InputError(f"it has lost at least {total:,} of its samples"))
                readings += analyser.feed(samples[: seams[0]])
                analyser.interrupt()
                samples = samples[seams[-1] + 1 :]
            for reading in (*readings, *analyser.feed(samples)):
                yield dict(zip(analyser.units, reading.tolist(), strict=True))

    def failure(self, error: Exception) -> Sample:
        """The first channel speaks for all, or one failure would be told a hundred times."""
        return {f"{next(iter(self.channels))} {LEVELS[0]}": error}

    def bursts(self) -> Iterator[Burst]:
        """Blocks until there are samples, and raises when there will be no more."""
        raise NotImplementedError

    def axis_unit(self, name: str) -> str:
        return self.channels[name].unit

    def _analyser(self) -> Analyser:
        axes = {name: self.axis_unit(name) for name in self.channels}
        return Analyser(axes, self.rate, max(BLOCK, self.every(None)))


def whole_records(read: Callable[[], bytes], record: np.dtype) -> Iterable[np.ndarray]:
    """What `read` gives until it gives nothing. A pipe may cut it anywhere."""
    rest = b""
    for chunk in iter(read, b""):
        data = rest + chunk
        count = len(data) // record.itemsize
        rest = data[count * record.itemsize :]
        if count:
            yield np.frombuffer(data, record, count)
