"""A state machine's memory as bytes: dataclasses of plain values and arrays, with no pickle."""

import io
from typing import Any, TypeVar

import msgspec
import numpy as np

from .bundle import array_bytes

T = TypeVar("T")


def freeze(state: object) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=array_bytes)


def thaw(content: bytes, shape: type[T]) -> T:
    return msgspec.msgpack.decode(content, type=shape, dec_hook=_array)


def _array(_shape: type, content: bytes) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)
