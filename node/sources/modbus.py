"""Modbus registers, over TCP or a serial line (RTU)."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from ...core.durations import parse_duration
from ...core.times import SECOND
from .registers import DeviceId, Register, plan_reads
from .source import Sample, Source

if TYPE_CHECKING:
    from pymodbus.client import ModbusSerialClient, ModbusTcpClient


class Modbus(Source, frozen=True, kw_only=True, tag="modbus"):
    channels: Mapping[str, Register] = {}
    host: str = ""
    port: Annotated[int, Meta(gt=0, le=65535)] | str = 502  # TCP's, or a serial port
    device: DeviceId = 1
    baud: Annotated[int, Meta(gt=0)] = 9600
    parity: Literal["N", "E", "O"] = "N"
    stop_bits: Literal[1, 2] = 1
    timeout: str | float = "1s"  # for each answer; a dead device holds up the bus for this long
    # In one request. The protocol allows 125, but many meters take fewer.
    max_registers: Annotated[int, Meta(ge=1, le=125)] = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        if parse_duration(self.timeout) > 10 * SECOND:  # well within the bus's LONGEST_DELAY
            raise ValueError("`timeout` may be at most 10s")
        if bool(self.host) == isinstance(self.port, str):
            raise ValueError("give a `host` for TCP, or a serial device as `port` for RTU")

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        from .modbus_bus import Bus

        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # it would repeat each failure
        with closing(self._client()) as client:
            bus = Bus(client, plan_reads(self.channels, self.device, self.max_registers))
            for _ in beats:
                yield from bus.poll()

    def _client(self) -> "ModbusSerialClient | ModbusTcpClient":
        from pymodbus.client import ModbusSerialClient, ModbusTcpClient

        seconds = parse_duration(self.timeout) / SECOND
        if isinstance(self.port, int):
            return ModbusTcpClient(self.host, port=self.port, timeout=seconds, retries=0)
        return ModbusSerialClient(
            self.port,
            baudrate=self.baud,
            parity=self.parity,
            stopbits=self.stop_bits,
            timeout=seconds,
            retries=0,
        )
