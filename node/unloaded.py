"""A bundle whose graphs are loaded for each use, and so take no memory in between.

A loaded graph takes about 300 kB however small it is, which is most of what a bridge spends on
a device. Loading one takes about 3 ms, which is little for a reading every few minutes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from ..core.bundle import Bundle
from ..core.runtime import Model


class UnloadedBundle(Bundle):
    def model(self, name: str) -> Model:
        return _UnloadedModel(partial(super().model, name))


class _UnloadedModel(Model):
    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load

    def __call__(self, cases: NDArray[Any]) -> list[NDArray[Any]]:
        return self._load()(cases)

    def live(self, case: NDArray[Any]) -> Callable[[NDArray[Any]], list[NDArray[Any]]]:
        return self
