"""Modbus registers, over TCP or a serial line (RTU)."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal, cast

from msgspec import Meta

from ...core.errors import InputError
from .source import Sample, Source, Tap

if TYPE_CHECKING:
    from pymodbus.client import ModbusSerialClient, ModbusTcpClient

DeviceId = Annotated[int, Meta(ge=0, le=255)]


class Register(Tap, frozen=True, kw_only=True):
    address: Annotated[int, Meta(ge=0, le=65535)]  # as on the wire: register 40001 is 0
    table: Literal["holding", "input"] = "holding"
    type: Literal["int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"] = (
        "int16"
    )
    word_order: Literal["big", "little"] = "big"
    device: DeviceId | None = None  # by default, the source's


class Modbus(Source, frozen=True, kw_only=True, tag="modbus"):
    channels: Mapping[str, Register] = {}
    host: str = ""
    port: Annotated[int, Meta(gt=0, le=65535)] | str = 502  # TCP's, or a serial port
    device: DeviceId = 1
    baud: Annotated[int, Meta(gt=0)] = 9600
    parity: Literal["N", "E", "O"] = "N"
    stop_bits: Literal[1, 2] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.host) == isinstance(self.port, str):
            raise ValueError("give a `host` for TCP, or a serial device as `port` for RTU")

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        from pymodbus import ModbusException

        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # it would repeat each failure
        with closing(self._client()) as client:
            for _ in beats:
                for name, register in self.channels.items():
                    try:
                        yield {name: self._read(client, register)}
                    except (ModbusException, InputError) as error:
                        yield {name: error}

    def _client(self) -> "ModbusSerialClient | ModbusTcpClient":
        from pymodbus.client import ModbusSerialClient, ModbusTcpClient

        if isinstance(self.port, int):
            return ModbusTcpClient(self.host, port=self.port, retries=0)
        return ModbusSerialClient(
            self.port, baudrate=self.baud, parity=self.parity, stopbits=self.stop_bits, retries=0
        )

    def _read(self, client: "ModbusSerialClient | ModbusTcpClient", register: Register) -> float:
        kind = client.DATATYPE[register.type.upper()]
        holding = register.table == "holding"
        read = client.read_holding_registers if holding else client.read_input_registers
        device = self.device if register.device is None else register.device
        answer = read(register.address, count=kind.value[1], device_id=device)
        if answer.isError() or len(answer.registers) != kind.value[1]:
            place = f"{register.table} register {register.address}"
            raise InputError(f"device {device} refuses {place}: {answer}")
        value = client.convert_from_registers(answer.registers, kind, register.word_order)
        return float(cast(float, value))
