"""An accelerometer or a converter that streams through the kernel's IIO buffer.

The kernel packs a *scan* for each sample: the enabled elements in the order of their indices, each
aligned to its own size. Documentation/iio/iio_devbuf.rst in its source describes that.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Ints
from ...core.errors import InputError, suggestion
from .fast import Burst, FastSource, whole_records
from .iio import Iio, attribute_file, number_of
from .sysfs import quantity

HELD = 4  # seconds of samples that the kernel keeps while the node is busy
WAKES = 10  # times a second that the kernel hands samples over
GAP = 4  # usual steps between two time stamps; the delay of an interrupt explains fewer
STAMP = "timestamp"
_TYPE = re.compile(r"([bl]e):([su])(\d+)/(8|16|32|64)(?:>>(\d+))?")


class Element(NamedTuple):
    """How one value is stored in a scan."""

    key: str
    storage: str  # as numpy names it
    signed: bool
    bits: int
    shift: int

    @classmethod
    def read(cls, elements: Path, key: str) -> Self:
        text = (elements / f"in_{key}_type").read_text().strip()
        if not (match := _TYPE.fullmatch(text)):
            raise InputError(f"{key} has the type {text!r}, which is not one whole number")
        storage = f"{'>' if match[1] == 'be' else '<'}u{int(match[4]) // 8}"
        return cls(key, storage, match[2] == "s", int(match[3]), int(match[5] or 0))

    def values(self, scans: np.ndarray) -> Ints:
        """Its bits go to the top of a word and back, which drops the others and keeps the sign."""
        top = scans[self.key].astype(np.uint64) << (64 - self.bits - self.shift)
        return ((top.view(np.int64) if self.signed else top) >> (64 - self.bits)).astype(np.int64)


class IioBuffer(FastSource, frozen=True, kw_only=True, tag="iio-buffer"):
    device: str  # these three are as for `Iio`
    at: str = ""
    sysfs: str = "/sys"
    dev: str = "/dev"
    trigger: str = ""  # by default, the one that the driver has chosen, if it needs any

    @property
    def _sensor(self) -> Iio:
        return Iio(device=self.device, at=self.at, sysfs=self.sysfs, channels=self.channels)

    def axis_unit(self, name: str) -> str:
        return self._sensor.taps()[name].unit

    def bursts(self) -> Iterator[Burst]:
        sensor, length = self._sensor, round(HELD * self.rate)
        folder, keys = sensor.find(), [sensor.key(name) for name in self.channels]
        scales = [number_of(folder, key, "scale", 1) / sensor.unit(key)[1] for key in keys]
        # Opened first: that fails while another program has it, whose settings then stay.
        with Path(self.dev, folder.name).open("rb", buffering=0) as stream:
            elements = self._start(folder, keys, length)
            scan = np.dtype([(one.key, one.storage) for one in elements.values()], align=True)
            last, was_full = None, False
            for scans in whole_records(lambda: stream.read(length * scan.itemsize), scan):
                lost = np.zeros(len(scans), np.int64)
                if STAMP in elements:
                    stamps = elements[STAMP].values(scans)
                    steps = np.diff(stamps, prepend=last or stamps[0]) * self.rate / 1e9
                    lost, last = np.where(steps > GAP, np.rint(steps) - 1, 0), stamps[-1]
                else:  # the kernel drops what a full buffer cannot take, and does not say how much
                    lost[0], was_full = was_full, len(scans) >= length
                samples = np.column_stack([elements[key].values(scans) for key in keys])
                yield Burst((samples * scales).astype(np.float64), lost.astype(np.int64))
        raise InputError(f"{self.device} has stopped sending")

    def _start(self, folder: Path, keys: Sequence[str], length: int) -> dict[str, Element]:
        """Enable the buffer, and return the elements of a scan in their order."""
        files = folder / "scan_elements"
        known = [file.name[3:-3] for file in files.glob("in_*_en")]
        if not known:
            raise InputError(f'the driver of {self.device} has no buffer; use type = "iio"')
        for key in sorted(set(keys) - set(known)):
            raise InputError(f"{self.device} has no {key!r}. {suggestion(key, known)}")
        (folder / "buffer/enable").write_text("0")
        self._set_rate(folder, keys[0])
        if self.trigger:
            (folder / "trigger/current_trigger").write_text(self.trigger)
        wanted = [key for key in known if key in (*keys, STAMP)]
        for key in known:
            (files / f"in_{key}_en").write_text(str(int(key in wanted)))
        (folder / "buffer/length").write_text(str(length))
        (folder / "buffer/watermark").write_text(str(round(self.rate / WAKES)))
        (folder / "buffer/enable").write_text("1")
        wanted.sort(key=lambda key: int((files / f"in_{key}_index").read_bytes()))
        return {key: Element.read(files, key) for key in wanted}

    def _set_rate(self, folder: Path, key: str) -> None:
        """A device with no such file goes at its trigger's rate, which the user has set."""
        file = attribute_file(folder, key, "sampling_frequency") or folder / "sampling_frequency"
        if file.exists():
            file.write_text(f"{self.rate:g}")
            if round(taken := float(file.read_bytes())) != round(self.rate):
                raise InputError(
                    f"{self.device} samples {quantity(key)} at {taken:g} Hz, and not at "
                    f"{self.rate:g}; set `rate` to that"
                )
