"""A state machine's memory as bytes: dataclasses of plain values and arrays, with no pickle."""

import io
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, TypeVar

import msgspec
import numpy as np

from .arrays import Ints
from .bundle import array_bytes

T = TypeVar("T")


def freeze(state: object) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=_plain)


def thaw(content: bytes, shape: type[T]) -> T:
    return msgspec.msgpack.decode(content, type=shape, dec_hook=_array)


def _plain(value: Any) -> object:
    """Arithmetic on arrays leaves numpy's own numbers in fields that are declared as plain."""
    return array_bytes(value) if value.ndim else value.item()


def _array(_shape: type, content: bytes) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)


def arrays_in(state: Any) -> Iterator[np.ndarray]:
    """Every array of a dataclass that holds only arrays and more such dataclasses."""
    for field in fields(state):
        value = getattr(state, field.name)
        yield from [value] if isinstance(value, np.ndarray) else arrays_in(value)


def copy_columns(source: T, taken: Ints, target: T, given: Ints) -> None:
    """Copy between two such dataclasses, along the last axis of each array."""
    for old, new in zip(arrays_in(source), arrays_in(target), strict=True):
        new[..., given] = old[..., taken]
