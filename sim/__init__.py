"""Replays a recording through the real node and gateway: on a virtual clock, or over MQTT."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .cleaning.frames import SensorNetwork

__all__ = ["SensorNetwork"]


def __getattr__(name: str) -> object:
    # On first use, so that the broker's process starts without importing pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".cleaning.frames", __name__), name)
