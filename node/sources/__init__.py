"""Where readings come from. docs/sources.md shows the settings of each kind.

A source imports its library only when it starts, so that a node pays for what it uses.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, cast, get_args

import msgspec
from msgspec.structs import fields

from ...core.errors import InputError, suggestion
from .iio import Iio
from .iio_buffer import IioBuffer
from .jsonlines import is_channel
from .modbus import Modbus
from .mqtt import Mqtt
from .pcm import Audio, Samples
from .python import Python
from .source import Source
from .streams import Command, Serial, Stdin
from .sysfs import Hwmon, OneWire

_FAST = (IioBuffer, Audio, Samples)
_KINDS = {
    str(kind.__struct_config__.tag): kind
    for kind in (Iio, Hwmon, OneWire, Serial, Mqtt, Modbus, Command, Stdin, Python, *_FAST)
}


def parse_sources(tables: Sequence[str | Mapping[str, Any]]) -> list[Source]:
    """From `[[source]]` tables, or from the name of a kind that needs no settings."""
    sources: list[Source] = []
    for number, table in enumerate(tables, 1):
        try:
            sources.append(source := _parse({"type": table} if isinstance(table, str) else table))
            if not source.channels and not (sources == [Stdin()] and len(tables) == 1):
                raise InputError("it has no channels; list them under [source.channels]")
        except ValueError as error:
            raise InputError(f"source {number}: {error}") from error
    for name, count in Counter(name for source in sources for name in source.taps()).items():
        if count > 1:
            raise InputError(f"{count} sources have a channel called {name!r}")
        if not is_channel(name):
            raise InputError(f"a channel cannot be called {name[:40]!r}")
    return sources


def sets_the_pace(sources: Sequence[Source]) -> Stdin | None:
    """JSON lines on standard input, if they are the only source: each line is then a reading."""
    lone = sources[0] if len(sources) == 1 else None
    return lone if isinstance(lone, Stdin) and lone.format == "json" else None


def _parse(table: Mapping[str, Any]) -> Source:
    if (kind := _KINDS.get(name := str(table.get("type", "")))) is None:
        raise InputError(f"there is no type {name!r}. {suggestion(name, _KINDS)}")
    if kind is Modbus and not find_spec("pymodbus"):
        raise ModuleNotFoundError(name="pymodbus")
    _check_names(table.keys() - {"type"}, kind)
    tap = next(get_args(field.type)[1] for field in fields(kind) if field.name == "channels")
    if isinstance(channels := table.get("channels"), dict):
        for settings in cast(dict[str, Any], channels).values():
            _check_names(cast(Iterable[str], settings if isinstance(settings, dict) else ()), tap)
    return msgspec.convert(table, kind)


def _check_names(names: Iterable[str], shape: type[msgspec.Struct]) -> None:
    known = [field.encode_name for field in fields(shape)]
    for name in sorted(set(names) - set(known)):
        raise InputError(f"there is no setting {name!r}. {suggestion(name, known)}")
