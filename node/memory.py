"""What a node remembers from one run to the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .detector import Detector
from .sources.jsonlines import Reading


@dataclass
class Memory:
    """The detector's part is every array and number in it: its window, baselines and counts."""

    stopped: bool = True  # False from the start of a run, so that a kill shows
    owner: str = ""  # the bundle and the settings for which `numbers` hold
    numbers: dict[str, np.ndarray] = field(default_factory=dict[str, Any])
    waiting: list[Reading] = field(default_factory=list[Reading])  # of a frame that is not full

    def take_from(self, detector: Detector, owner: str) -> None:
        self.owner = owner
        self.numbers = {path: np.asarray(vars(part)[name]) for path, part, name in _walk(detector)}

    def give_to(self, detector: Detector, owner: str) -> None:
        places = list(_walk(detector))
        if owner == self.owner and {path for path, _, _ in places} == self.numbers.keys():
            for path, part, name in places:
                value = self.numbers[path]
                setattr(part, name, value if value.ndim else value.item())


def _walk(part: object, prefix: str = "") -> Iterator[tuple[str, object, str]]:
    for name, value in vars(part).items():
        if type(value).__module__.startswith(f"{__package__}."):
            yield from _walk(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | np.number | int | float):
            yield prefix + name, part, name
