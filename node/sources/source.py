"""What every kind of source has in common. A source is its own settings, as read from TOML."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar

from msgspec import Meta, Struct, field

from ...core.durations import parse_duration
from ...core.manifest import LARGEST, Channel
from ...core.times import SECOND

# By channel: a value, NaN where the sensor says that it has none, or why the read failed.
Sample = Mapping[str, float | Exception]

Finite = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Size = Annotated[float, Meta(gt=0, le=LARGEST)]


class Tap(Struct, frozen=True, kw_only=True):
    """How one channel is drawn from a source."""

    key: str | int | None = field(default=None, name="from")  # by default, the channel's name
    scale: Finite = 1.0
    offset: Finite = 0.0  # added after scaling
    unit: Annotated[str, Meta(max_length=32)] = ""
    valid: tuple[Finite, Finite] = (-LARGEST, LARGEST)
    resolution: Size | None = None
    jump: Size | None = None  # a larger step is believed only once the next sample repeats it

    def __post_init__(self) -> None:
        if not self.valid[0] < self.valid[1]:
            raise ValueError("`valid` must be [low, high]")

    def scaled(self, value: float) -> float:
        return value * self.scale + self.offset

    def channel(self, name: str) -> Channel:
        return Channel(name, self.unit, *self.valid, resolution=self.resolution or 0.0)


class Source(Struct, frozen=True, kw_only=True, tag_field="type"):
    usual_period: ClassVar[int] = 10 * SECOND

    channels: Mapping[str, Tap] = {}
    period: str | float | None = None

    def __post_init__(self) -> None:
        self.every(None)

    def every(self, node_period: int | None) -> int:
        """How often it is read or, if it speaks by itself, expected."""
        if self.period is None:
            return node_period or self.usual_period
        return parse_duration(self.period)

    def read_time(self) -> int:
        """How long reading all its channels is known to take, where the sensor sets the pace."""
        return 0

    def taps(self) -> Mapping[str, Tap]:
        """The channels, with whatever the source knows about them filled in."""
        return self.channels

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        """May block and may raise: it has a thread to itself, and is started again if it ends.

        `beats` yields at once, and then once a period.
        """
        raise NotImplementedError

    def failure(self, error: Exception) -> Sample:
        return dict.fromkeys(self.channels, error)
