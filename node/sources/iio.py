"""Sensors with a driver in the kernel's industrial I/O subsystem (IIO).

The kernel's ABI gives each quantity a unit, but several drivers keep to another. The tables here
follow the drivers' source in Linux 6.12.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from ...core.times import SECOND
from .source import Tap
from .sysfs import Device, Unit, quantity

# By driver and quantity, where the driver departs from the ABI.
_OWN_UNITS: dict[tuple[str, str], Unit] = {
    ("bme680", "humidityrelative"): ("%", 1),
    ("bm1390", "pressure"): ("hPa", 1),
    ("sgp30", "concentration_co2"): ("ppm", 1e-6),  # fractions of one, and not percent
    ("sgp30", "concentration_voc"): ("ppb", 1e-9),
    ("sgpc3", "concentration_voc"): ("ppb", 1e-9),
    ("sgp40", "concentration_voc"): ("", 1),  # an index, from 0 to 500
    ("sgp40", "resistance"): ("", 1),  # the converter's counts
}

# These drivers scale to degrees and percent, and not to thousandths. The HDC3020's was mended, so
# the scale tells which it is: none of their steps is as coarse as 0.1, or as fine as 0.1 / 1000.
_SCALES_TO_WHOLE_UNITS = ("hts221", "hdc3020", "mpl3115", "hp206c")
_COARSEST_STEP = 0.1

# Each read of a channel waits for the sensor's next measurement, which comes this often.
_MEASURES_EVERY = {"scd30": 2 * SECOND, "scd40": 5 * SECOND, "scd41": 5 * SECOND}


class Iio(Device, frozen=True, kw_only=True, tag="iio"):
    pattern = "bus/iio/devices/iio:device*"
    units: ClassVar = {
        "temp": ("°C", 1000),
        "humidityrelative": ("%", 1000),
        "pressure": ("hPa", 0.1),
        "concentration_co2": ("ppm", 1e-4),
        "concentration_voc": ("ppb", 1e-7),
        "massconcentration": ("µg/m³", 1),
        "resistance": ("Ω", 1),
        "voltage": ("V", 1000),
        "current": ("A", 1000),
        "power": ("W", 1000),
        "illuminance": ("lx", 1),
        "accel": ("m/s²", 1),
        "anglvel": ("rad/s", 1),
    }

    @property
    def driver(self) -> str:
        """Without the pin in `dht11@4`, or the bus in `scd30_serial`."""
        return self.device.split("@")[0].removesuffix("_serial")

    def taps(self) -> Mapping[str, Tap]:
        taps = super().taps()
        if self.driver != "dht11":
            return taps
        # A DHT11's or DHT22's weak checksum lets a doubled or halved value through now and then.
        return {n: replace(tap, jump=tap.jump or abs(5 * tap.scale)) for n, tap in taps.items()}

    def read_time(self) -> int:
        return len(self.channels) * _MEASURES_EVERY.get(self.driver, 0)

    def unit(self, key: str) -> Unit:
        name = key if key in self.units else quantity(key)
        return _OWN_UNITS.get((self.driver, name)) or self.units.get(name, ("", 1))

    def read(self, folder: Path, key: str) -> float:
        if (scaled := folder / f"in_{key}_input").exists():
            return float(scaled.read_bytes())
        raw = float((folder / f"in_{key}_raw").read_bytes())
        offset, scale = number_of(folder, key, "offset", 0), number_of(folder, key, "scale", 1)
        if self.driver == "icp10100":  # its offset is in the scaled unit
            return raw * scale + offset
        thousandths = quantity(key) in ("temp", "humidityrelative")
        if thousandths and self.driver in _SCALES_TO_WHOLE_UNITS and abs(scale) < _COARSEST_STEP:
            scale *= 1000
        return (raw + offset) * scale


def attribute_file(folder: Path, key: str, name: str) -> Path | None:
    """The channel's own, or else the one that all channels of its quantity share."""
    files = (folder / f"in_{owner}_{name}" for owner in (key, quantity(key)))
    return next((file for file in files if file.exists()), None)


def number_of(folder: Path, key: str, name: str, default: float) -> float:
    return float(file.read_bytes()) if (file := attribute_file(folder, key, name)) else default
