"""From bytes to numbers: lines out of a stream, JSON or CSV out of a line, a value by its path."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Literal, cast

from msgspec import Meta

from ...core.errors import InputError
from .source import Sample, Source, Tap

MAX_LINE = 1 << 20  # bytes; 561 channels with long names take about 25 KiB

# What C's printf and Arduino's print write for a number that they cannot spell.
_NO_NUMBER = re.compile(rb"(?<=[:,\[])\s*-?(?:nan|inf|ovf)(?=\s*[,}\]])")
_WORDS = {"on": 1.0, "true": 1.0, "off": 0.0, "false": 0.0}
_SCALAR = float, int, str
_ABSENT = object()


def split_lines(chunks: Iterator[bytes], *, joined_late: bool = False) -> Iterator[bytes]:
    """Lines that are not blank. Of one that is too long, just enough is kept to refuse it.

    A stream that was `joined_late` may start in mid-line, where `21.5` would read as `1.5`.
    """
    line, whole = bytearray(), not joined_late
    for chunk in chunks:
        *ends, rest = chunk.replace(b"\r", b"\n").split(b"\n")
        for end in ends:
            line += end
            if whole and line.strip():
                yield bytes(line[: MAX_LINE + 1])
            line, whole = bytearray(), True
        line += rest[: MAX_LINE + 1 - len(line)]
    if line.strip() and not joined_late:
        yield bytes(line)


def parse_json(payload: bytes) -> object:
    _check_length(payload)
    try:
        suspect = b"nan" in payload or b"inf" in payload or b"ovf" in payload
        return json.loads(_NO_NUMBER.sub(b"null", payload) if suspect else payload)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON ({error})") from error


def _check_length(payload: bytes) -> None:
    if len(payload) > MAX_LINE:
        raise InputError(f"it is longer than {MAX_LINE:,} bytes")


def number(value: object) -> float:
    """NaN for whatever is no number."""
    try:
        return float(value) if isinstance(value, _SCALAR) else math.nan
    except (ValueError, OverflowError):
        return _WORDS.get(value.strip().lower(), math.nan) if isinstance(value, str) else math.nan


def pick(document: object, taps: Mapping[str, Tap]) -> dict[str, float]:
    """The channels that a document mentions. A bare value belongs to a lone channel."""
    if not isinstance(document, Mapping | list) and len(taps) == 1:
        return dict.fromkeys(taps, number(document))
    paths = {name: name if tap.key is None else str(tap.key) for name, tap in taps.items()}
    found = {name: _follow(cast(object, document), path) for name, path in paths.items()}
    return {name: number(value) for name, value in found.items() if value is not _ABSENT}


def _follow(document: object, path: str) -> object:
    if isinstance(document, list):
        document = {str(index): item for index, item in enumerate(cast(list[object], document))}
    if not isinstance(document, Mapping):
        return _ABSENT
    fields = cast("Mapping[str, object]", document)
    if path in fields:  # a key may hold dots of its own, as in `PM2.5`
        return fields[path]
    head, _, rest = path.partition(".")
    return _follow(fields.get(head), rest) if rest else _ABSENT


def attempt(read: Callable[[], Sample], taps: Mapping[str, Tap]) -> Sample:
    """One bad read is these channels' failure, and no reason to start the source again."""
    try:
        return read()
    except (OSError, ValueError) as error:
        return dict.fromkeys(taps, error)


class TextSource(Source, frozen=True, kw_only=True):
    format: Literal["json", "csv"] = "json"
    separator: Annotated[str, Meta(min_length=1)] = ","

    def __post_init__(self) -> None:
        super().__post_init__()
        keys = [tap.key for tap in self.channels.values() if tap.key is not None]
        numbered = all(isinstance(key, int) and key > 0 for key in keys)
        if self.format == "csv" and not (numbered and len(keys) in (0, len(self.channels))):
            raise ValueError("in CSV, give every channel its column as `from = 1`, or give none")

    def decode(self, payload: bytes) -> Sample:
        read = self._from_csv if self.format == "csv" else self._from_json
        return attempt(lambda: read(payload), self.channels)

    def _from_json(self, payload: bytes) -> Sample:
        if not (sample := pick(parse_json(payload), self.channels)):
            raise InputError(f"{payload[:80]!r} has none of the source's channels")
        return sample

    def _from_csv(self, payload: bytes) -> Sample:
        _check_length(payload)
        cells = payload.decode().strip("\r\n ").split(self.separator.strip(" ") or None)
        keys = [int(tap.key) for tap in self.channels.values() if tap.key]
        columns = keys or range(1, len(self.channels) + 1)
        if len(cells) < max(columns) or (not keys and len(cells) > len(columns)):
            raise InputError(f"{payload[:80]!r} has {len(cells)} cells, not {max(columns)}")
        values = (_cell(cells[column - 1].strip('" ')) for column in columns)
        return dict(zip(self.channels, values, strict=True))


def _cell(text: str) -> float | InputError:
    """One that is no number, such as an Arduino's `ovf`, fails only its own channel."""
    try:
        return float(text or "nan")
    except ValueError:
        return InputError(f"{text[:40]!r} is not a number")
