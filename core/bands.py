"""The names of a spectrum's channels, such as `x 125 Hz` and `x envelope 125 Hz`.

A band is known by its name alone, so it stays one through the store, a table and a bundle.
"""

import re
from typing import NamedTuple

_NAME = re.compile(r"(.+?)( envelope)? ([1-9][0-9]{0,8}) Hz")


class Band(NamedTuple):
    axis: str  # the signal that it was measured on: an accelerometer's axis, or a microphone
    envelope: bool
    centre: int  # Hz

    @property
    def name(self) -> str:
        return f"{self.axis}{' envelope' * self.envelope} {self.centre} Hz"


def parse_band(channel: str) -> Band | None:
    match = _NAME.fullmatch(channel)
    return Band(match[1], bool(match[2]), int(match[3])) if match else None
