"""What travels over MQTT, and the checks that a message must pass to be believed."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from .errors import InputError
from .manifest import Channel, Limit
from .reports import FLAG, MISFIT, Health, Records, Reports, frame_record, reading_record
from .times import EARLIEST, LATEST

PLAIN, DEFLATED = 1, 2  # a batch's formats, on the wire and in the outbox and the store
WIDE = 64  # channels, from which their names and readings are worth deflating
MAX_GAIN = 8  # so that a small message cannot fill the memory; one that gains more is padded
MAX_MESSAGE = 8 << 20  # bytes; nodes aim at 256 KiB, but never split one frame
MAX_JSON = 1 << 20
MAX_REPORTS = 1 << 16  # in one message
MAX_CHANNELS = 4096
MAX_CODE = 256

MAX_COUNT = 1 << 62

Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Name = Annotated[str, Meta(max_length=256)]

T = TypeVar("T")


class _Version(Struct, array_like=True):
    format: int


class _Wire(_Version):
    boot: Count
    first: Count
    bundle: Annotated[str, Meta(pattern=r"\A[\w-]{0,64}\Z")]
    period: Annotated[int, Meta(ge=0, le=LATEST)]
    code_size: Annotated[int, Meta(ge=0, le=MAX_CODE)]
    channels: Annotated[tuple[Name, ...], Meta(max_length=MAX_CHANNELS)]
    frames: bytes
    flags: bytes
    misfits: bytes
    readings: bytes


class _Deflated(_Version):
    content: bytes


_read_version = msgspec.msgpack.Decoder(_Version).decode
_read_deflated = msgspec.msgpack.Decoder(_Deflated).decode
_read_wire = msgspec.msgpack.Decoder(_Wire).decode


@dataclass(frozen=True)
class Batch:
    """Reports numbered `first`, `first + 1` … within one run of a node, its `boot`."""

    boot: int
    first: int
    reports: Reports

    @property
    def end(self) -> int:
        return self.first + len(self.reports)

    def since(self, number: int) -> Self:
        """The part from this number on."""
        if number <= self.first:
            return self
        rest = self.reports.between(number - self.first, len(self.reports))
        return type(self)(self.boot, number, rest)

    def encode(self) -> bytes:
        reports = self.reports
        tables = (reports.frames, reports.flags, reports.misfits, reports.readings)
        wire = _Wire(
            PLAIN,
            self.boot,
            self.first,
            reports.bundle,
            reports.period,
            reports.frames["code"].shape[1],
            reports.channels if len(reports.readings) or not reports.bundle else (),
            *(table.tobytes() for table in tables),
        )
        plain = msgspec.msgpack.encode(wire)
        return plain if len(wire.channels) < WIDE else _deflate(plain)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        _check_size(payload, MAX_MESSAGE)
        try:
            if (version := _read_version(payload).format) not in (PLAIN, DEFLATED):
                advice = ": upgrade oddmote" if version > DEFLATED else ""
                raise ValueError(f"it has format {version}, and this reads 1 and 2{advice}")
            wire = _read_wire(payload if version == PLAIN else _inflate(payload))
            reports = Reports(
                wire.bundle,
                wire.period,
                wire.channels,
                np.frombuffer(wire.frames, frame_record(wire.code_size)),
                np.frombuffer(wire.flags, FLAG),
                np.frombuffer(wire.misfits, MISFIT),
                np.frombuffer(wire.readings, reading_record(len(wire.channels))),
            )
            _check_reports(reports)
            if wire.first + len(reports) > MAX_COUNT:
                raise ValueError("its numbers are too large")
        except (ValueError, RecursionError, zlib.error) as error:
            raise InputError(f"not a batch of reports: {error}") from error
        return cls(wire.boot, wire.first, reports)


def _deflate(plain: bytes) -> bytes:
    content = zlib.compress(plain, level=1).ljust(len(plain) // MAX_GAIN + 1)
    return msgspec.msgpack.encode(_Deflated(DEFLATED, content))


def _inflate(payload: bytes) -> bytes:
    stream, limit = zlib.decompressobj(), min(MAX_MESSAGE, MAX_GAIN * len(payload))
    plain = stream.decompress(_read_deflated(payload).content, limit)
    if not stream.eof:
        raise ValueError(f"it is cut off, or inflates to more than {limit:,} bytes")
    return plain


def _check_size(payload: bytes, limit: int) -> None:
    if len(payload) > limit:
        raise InputError(f"a message is over the {limit:,} bytes allowed")


def _check_reports(reports: Reports) -> None:
    def outside(table: Records, field: str, low: int, high: int) -> bool:
        if not len(table):
            return False
        column: list[int] = table[field].tolist()  # most tables are too short for numpy to pay
        return min(column) < low or max(column) > high

    frames, flags = reports.frames, reports.flags
    if not 0 < len(frames) <= MAX_REPORTS:
        raise ValueError(f"it has {len(frames):,} reports, and not 1 to {MAX_REPORTS:,}")
    if len(set(reports.channels)) < len(reports.channels):
        raise ValueError("two channels have one name")
    if outside(frames, "time", EARLIEST, LATEST) or outside(
        reports.readings, "time", EARLIEST, LATEST
    ):
        raise ValueError("a time is outside the years 1 to 9999")
    details = (flags, reports.misfits, reports.readings)
    if any(outside(table, "row", 0, len(frames) - 1) for table in details):
        raise ValueError("a record belongs to no frame")
    if outside(flags, "health", Health.MISSING, Health.OUT_OF_RANGE):
        raise ValueError("a health flag is unknown")
    if not reports.bundle and outside(flags, "channel", 0, len(reports.channels) - 1):
        raise ValueError("a health flag belongs to no channel")
    numbers = frames.view(np.float32).reshape(len(frames), -1)[:, 2:]  # all but the time
    if reports.bundle and np.count_nonzero(np.isfinite(numbers)) < numbers.size:
        raise ValueError("a score or a code is not finite")


class Ack(Struct, frozen=True):
    """The gateway has committed every report of `boot` before the number `end`."""

    boot: Count
    end: Count


class NodeStatus(Struct, frozen=True):
    """A node's heartbeat."""

    state: Literal["ok", "learning", "stopped"]
    bundle: Name = ""
    backlog: Count = 0  # reports not yet acknowledged
    dropped: Count = 0  # reports lost for good, to a full outbox or disk
    boot: Count = 0
    clock: Count = 0  # the node's time of day as it sent this
    warnings: Annotated[tuple[Name, ...], Meta(max_length=32)] = ()
    # As declared. Most heartbeats leave them out, and the last ones of that boot stand.
    channels: Annotated[tuple[Channel, ...], Meta(max_length=MAX_CHANNELS)] = ()


class GatewayStatus(Struct, frozen=True):
    state: Literal["online", "offline"]
    bundle: Name = ""
    trouble: Name = ""  # why it cannot take reports just now


class Evidence(Struct, frozen=True):
    """One thing that was wrong, as it was when it was noticed."""

    node: str
    channel: str | None
    since: datetime
    actual: float | None = None
    expected: float | None = None
    unit: str = ""
    neighbours: Literal["steady", "moved too"] | None = None
    until: datetime | None = None  # when it ended, which may be before its incident does
    limit: Limit | None = None  # the plain limit that it broke
    read: datetime | None = None  # the time of `actual` and `expected`, for scored evidence
    raised_by: str | None = None  # the kind of scored evidence that crossed its limit
    # For a node with a spectrum: the bands of one axis, each with its level and its usual one.
    spectrum: tuple[tuple[str, float, float], ...] = ()


class Attention(Struct, frozen=True):
    """What the GTN attended to when it named a fault. In each list, the strongest weighs 1."""

    gate: float  # the share of its verdict that came from the moments; the rest is the inputs'
    inputs: tuple[tuple[str, float], ...]
    moments: tuple[tuple[datetime, datetime, float], ...]  # from, until


Ending = Literal["recovered", "lapsed", "settled", "replaced", "accepted", "forgotten"]


class Incident(Struct, frozen=True):
    id: str
    opened: datetime
    closed: datetime | None
    nodes: tuple[str, ...]  # most to blame first
    channels: tuple[str, ...]
    scope: Literal["sensor", "event"]
    kind: str
    confidence: float | None = None  # the GTN's, where it gave the kind
    evidence: tuple[Evidence, ...] = ()
    late: bool = False  # found in a backlog, after the fact
    attention: Attention | None = None
    severity: Literal["major", "minor"] = "major"
    left: tuple[str, ...] = ()  # those of its nodes that are no longer in it
    ending: Ending | None = None  # why it closed


to_json = msgspec.json.encode


def from_json(payload: bytes, shape: type[T]) -> T:
    _check_size(payload, MAX_JSON)
    try:
        return msgspec.json.decode(payload, type=shape)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not a valid {shape.__name__} message: {error}") from error
