"""What the bridge needs to know of each kind of fleet: its topics, and how to read a message."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar, cast

import msgspec

from ...core.errors import InputError
from ...core.link import Message
from ...core.times import SECOND, from_datetime
from ..sources.payloads import number

T = TypeVar("T")

DEPTH = 4  # levels of nested objects that are searched for numbers


@dataclass(frozen=True)
class Update:
    """What one message says about one device."""

    name: str
    values: Mapping[str, float] = field(default_factory=dict[str, float])  # NaN is missing
    address: str = ""  # what stays when the device is renamed, if anything does
    time: int | None = None  # where the payload has one
    units: Mapping[str, str] = field(default_factory=dict[str, str])
    on_change: bool = False  # the device speaks when a value changes, and not at a steady pace
    retained: bool = False  # the broker kept it, so it may be of any age
    reachable: bool | None = None  # where the device's hub says so


class Dialect:
    filters: list[str]

    def read(self, message: Message, now: int) -> Update | None:
        """None for a message that is about no device. It raises an InputError for a broken one."""
        raise NotImplementedError

    def has_left(self, address: str) -> bool:
        """Whether the device is known to be gone, so that another may take its name."""
        return False


def decode(payload: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(payload, type=shape)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not the JSON that was expected ({error})") from error


def numbers_in(document: Mapping[str, object], depth: int = DEPTH) -> Iterator[tuple[str, float]]:
    """Each field, under a path such as `BME280.Temperature` where objects are nested."""
    for key, value in document.items():
        if not isinstance(value, dict):
            yield key, number(value)
        elif depth > 1:
            inner = numbers_in(cast(dict[str, object], value), depth - 1)
            yield from ((f"{key}.{path}", found) for path, found in inner)


def stated_time(stamp: object) -> int | None:
    """From ISO 8601, or from seconds or milliseconds since 1970.

    A time with no zone is some local time, and the moment of its arrival is the better guess.
    """
    if isinstance(stamp, int | float):
        seconds = stamp / 1000 if 1e11 < stamp < 1e14 else stamp
        return round(seconds * SECOND) if 0 < seconds < 1e11 else None
    try:
        moment = datetime.fromisoformat(str(stamp))
        return from_datetime(moment) if moment.tzinfo else None
    except (ValueError, OverflowError):
        return None
