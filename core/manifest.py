"""What a bundle says about itself: its nodes, their channels, and every threshold."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from .errors import InputError, suggestion

FORMAT = 2
PART_FORMAT = 1  # a node's part has not changed since, so nodes of that release can take it

Positive = Annotated[int, Meta(gt=0)]
BundleId = Annotated[str, Meta(pattern=r"\A([0-9a-f]{12})?\Z")]  # or empty

BUDGET = 0.25  # false incidents per node-week: for 30 nodes, about one a day
LARGEST = 1e15  # no sensor reads this, so beyond it a value is out of any range


class Limit(Struct, frozen=True):
    """A plain limit, which is broken once a channel has been beyond its value for so long."""

    side: Literal["above", "below"]
    value: float
    seconds: Annotated[float, Meta(ge=0, le=LARGEST)] = 0.0


class Channel(Struct, frozen=True, omit_defaults=True):
    name: str
    unit: str = ""
    low: float = -LARGEST
    high: float = LARGEST
    matters: float = 0.0  # the smallest deviation that is worth an incident
    resolution: float = 0.0
    deviation: float = 0.0  # its standard deviation in training
    typical: float = 0.0  # stands in for the channel until its first valid reading
    stuck_after: Positive | None = None  # equal readings in a row; None if it may be flat
    rests: tuple[float, ...] = ()  # ends of its scale at which it may sit, as a lamp does at 0
    missing_after: Positive | None = None  # time without a value; None for the gateway's default
    kind: str = ""  # one of `channel_kinds.KINDS`, or empty for a level
    dry_after: Positive | None = None  # ticks in a row that it may be 0 while its namesakes are not
    limits: Annotated[tuple[Limit, ...], Meta(max_length=64)] = ()  # as its node declares them


class Steady(Struct, frozen=True, array_like=True):
    """A value of the frame that kept to one level in training."""

    column: Annotated[int, Meta(ge=0)]
    level: float
    limit: Annotated[float, Meta(gt=0)]  # a lasting step of this size is an alarm


class SphereSpec(Struct, frozen=True):
    window: Positive
    nu: Annotated[float, Meta(gt=0, le=1)]
    gamma: Annotated[float, Meta(gt=0)]
    threshold: float  # scores above it are alarms
    reach: float  # how far from the origin the training points lay
    steady: tuple[Steady, ...] = ()


class NodeSpec(Struct, frozen=True):
    name: str
    channels: Annotated[tuple[Channel, ...], Meta(min_length=1)]
    code_size: Positive
    raw: bool  # whether its reports carry its readings
    sphere: SphereSpec
    offline_after: Positive | None = None
    neighbours: tuple[int, ...] = ()  # positions in `Manifest.nodes`
    period: Positive | None = None  # between its readings, where that is not the site's
    # A node that sends only a code of its spectrum adds these to each code: its lasting misfit,
    # and the values of a few channels, which are given by their positions.
    spectral: bool = False
    plain: tuple[Annotated[int, Meta(ge=0)], ...] = ()

    def __post_init__(self) -> None:
        if any(position >= len(self.channels) for position in self.plain):
            raise ValueError("a plain level belongs to no channel")

    @property
    def code_width(self) -> int:
        """The values that each of its reports has for a code."""
        return self.code_size + self.spectral + len(self.plain)

    @property
    def signals(self) -> int:
        """The gateway compares a node's channels where it gets them, and otherwise its code."""
        return len(self.channels) if self.raw else self.code_width


class View(Struct, frozen=True):
    recent: Positive  # ticks
    baseline: Positive
    caution: Annotated[float, Meta(ge=1)]  # widens its limits, for what training could not see


class WatchSpec(Struct, frozen=True):
    budget: float  # false incidents per node-week, at which the limits aim
    # In a whole bundle of format 1, these describe its peaks. Later ones leave them as they are.
    views: tuple[View, ...] = ()
    block: Positive = 1  # ticks that have one peak
    horizon: Positive = 1


class StatesSpec(Struct, frozen=True):
    names: tuple[str, ...]
    window: Positive  # ticks


class Manifest(Struct, frozen=True):
    format: int
    period: Positive  # microseconds between readings, as are all times here
    frame: Positive  # readings a frame
    nodes: Annotated[tuple[NodeSpec, ...], Meta(min_length=1)]
    watch: WatchSpec
    faults: tuple[str, ...] = ()  # the classes of the fault GTN
    states: StatesSpec | None = None
    checksums: dict[str, str] = {}  # SHA-256 of every other file
    part_of: BundleId = ""  # the whole bundle's id

    @property
    def tick(self) -> int:
        return self.period * self.frame

    def position(self, node: str) -> int:
        names = [spec.name for spec in self.nodes]
        if node not in names:
            raise InputError(f"the bundle has no node {node!r}. {suggestion(node, names)}")
        return names.index(node)
