"""Sensors that the Linux kernel drives: hwmon, 1-Wire, and what IIO shares with them."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from ...core.errors import InputError, suggestion
from .payloads import attempt
from .source import Sample, Source, Tap

Unit = tuple[str, float]  # ours, and how many of the kernel's make one


class Device(Source, frozen=True, kw_only=True):
    """A folder with a file for each quantity."""

    pattern: ClassVar[str]
    units: ClassVar[dict[str, Unit]]  # by quantity

    device: str  # what its `name` file says
    at: str = ""  # a part of its real path, such as an I²C address, where two have one name
    sysfs: str = "/sys"

    def taps(self) -> Mapping[str, Tap]:
        # A value that the user scales is in a unit that only the user knows.
        return {
            n: tap if tap.unit or tap.scale != 1 else replace(tap, unit=self.unit(self.key(n))[0])
            for n, tap in self.channels.items()
        }

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        folder = self.find()
        for _ in beats:
            for name, tap in self.channels.items():
                yield (sample := attempt(partial(self._sample, folder, name), {name: tap}))
                if isinstance(sample[name], FileNotFoundError):
                    folder = self.find()  # it may be back under another number

    def read(self, folder: Path, key: str) -> float:
        raise NotImplementedError

    def unit(self, key: str) -> Unit:
        return self.units.get(quantity(key), ("", 1))

    def _sample(self, folder: Path, name: str) -> Sample:
        return {name: self.read(folder, key := self.key(name)) / self.unit(key)[1]}

    def key(self, name: str) -> str:
        return str(self.channels[name].key or name)

    def find(self) -> Path:
        """By name, since the kernel's numbers change from boot to boot."""
        files = sorted(Path(self.sysfs).glob(f"{self.pattern}/name"))
        # A device-tree overlay's device is called `dht11@4`, after its pin.
        names = {file.parent: file.read_text().strip() for file in files}
        named = [path for path, name in names.items() if self.device in (name, name.split("@")[0])]
        match [folder for folder in named if self.at in str(folder.resolve())]:
            case [folder]:
                return folder
            case _ if named:
                places = ", ".join(str(folder.resolve()) for folder in named)
                raise InputError(f"set `at` to a part of just one of these paths: {places}")
            case _:
                advice = suggestion(self.device, names.values()) if names else "Is its driver on?"
                raise InputError(f"there is no device called {self.device!r}. {advice}")


def quantity(key: str) -> str:
    """`voltage` for `voltage0`, and `accel` for `accel_x`."""
    return re.split(r"[\d_-]", key)[0]


class Hwmon(Device, frozen=True, kw_only=True, tag="hwmon"):
    pattern = "class/hwmon/hwmon*"
    units: ClassVar = {
        "temp": ("°C", 1000),
        "humidity": ("%", 1000),
        "in": ("V", 1000),
        "curr": ("A", 1000),
        "power": ("W", 1e6),
        "energy": ("J", 1e6),
        "fan": ("rpm", 1),
    }

    def read(self, folder: Path, key: str) -> float:
        return float((folder / f"{key}_input").read_bytes())


class OneWire(Source, frozen=True, kw_only=True, tag="w1"):
    """One thermometer of the DS18B20's family."""

    device: str  # its id, such as 28-0316a2795cff
    sysfs: str = "/sys"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.channels) > 1:
            raise ValueError("a 1-Wire thermometer has one channel; give each its own [[source]]")

    def taps(self) -> Mapping[str, Tap]:
        return {name: replace(tap, unit=tap.unit or "°C") for name, tap in self.channels.items()}

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        file, last = Path(self.sysfs, "bus/w1/devices", self.device, "w1_slave"), math.nan
        for _ in beats:
            try:
                last = _temperature(file.read_bytes(), last)
                yield dict.fromkeys(self.channels, last)
            except FileNotFoundError:
                advice = "check the id, the wiring, and that 1-Wire is turned on"
                yield self.failure(InputError(f"there is no {file.parent}; {advice}"))
            except (OSError, InputError) as error:
                yield self.failure(error)


def _temperature(text: bytes, last: float) -> float:
    # After a NO, the second line still holds the last good value.
    if not (match := re.search(rb"YES\n.* t=(-?\d{1,9})$", text)):
        raise InputError("its checksum fails; check the wiring and the pull-up resistor")
    degrees = int(match[1]) / 1000
    if text.startswith(b"00 " * 9) or not -55 <= degrees <= 125:
        raise InputError(f"it reads {degrees:g}, an error code; check the wiring")
    if degrees == 85 and not abs(degrees - last) <= 2:
        raise InputError("it reads 85, its value after a reset; check its power")
    return degrees
