"""Where each channel lies in a Modbus device, and the requests that read them all."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from .source import Tap

DeviceId = Annotated[int, Meta(ge=0, le=255)]
Table = Literal["holding", "input"]
Type = Literal["int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]

_FORMATS: dict[Type, str] = {
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "uint32": ">I",
    "int64": ">q",
    "uint64": ">Q",
    "float32": ">f",
    "float64": ">d",
}


class Register(Tap, frozen=True, kw_only=True):
    address: Annotated[int, Meta(ge=0, le=65535)]  # as on the wire: register 40001 is 0
    table: Table = "holding"
    type: Type = "int16"
    word_order: Literal["big", "little"] = "big"
    device: DeviceId | None = None  # by default, the source's

    @property
    def end(self) -> int:
        """The address after its last word."""
        return self.address + struct.calcsize(_FORMATS[self.type]) // 2

    def value(self, words: Sequence[int]) -> float:
        ordered = words if self.word_order == "big" else words[::-1]
        (value,) = struct.unpack(_FORMATS[self.type], struct.pack(f">{len(words)}H", *ordered))
        return float(value)


@dataclass
class Read:
    """One request, for a run of registers with no gap, since a device may refuse a gap."""

    table: Table
    start: int
    end: int
    channels: dict[str, Register]

    @classmethod
    def of(cls, name: str, register: Register) -> "Read":
        return cls(register.table, register.address, register.end, {name: register})

    @property
    def count(self) -> int:
        return self.end - self.start

    def __str__(self) -> str:
        last = f" to {self.end - 1}" if self.count > 1 else ""
        return f"{self.table} register {self.start}{last}"

    def values(self, words: Sequence[int]) -> dict[str, float]:
        return {
            name: one.value(words[one.address - self.start : one.end - self.start])
            for name, one in self.channels.items()
        }


def plan_reads(channels: Mapping[str, Register], device: int, most: int) -> dict[int, list[Read]]:
    """The requests for each device. Neighbours share one, of up to `most` registers."""
    plan: dict[int, list[Read]] = {}
    for name, one in sorted(channels.items(), key=lambda item: (item[1].table, item[1].address)):
        reads = plan.setdefault(device if one.device is None else one.device, [])
        last = reads[-1] if reads and reads[-1].table == one.table else None
        if last and one.address <= last.end and one.end - last.start <= most:
            last.end, last.channels[name] = max(last.end, one.end), one
        else:
            reads.append(Read.of(name, one))
    return plan
