"""Polls the devices on one Modbus connection, so that none can spoil another's readings.

An answer on a serial line does not say which registers it holds, so a late one would pass for the
answer to the next request. A device that owes an answer is therefore sent an echo request before
it is asked for other registers. Devices answer in order, and the answer to an echo, even a
refusal, has a function code of its own: once that has come, no earlier answer can.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Any

from pymodbus import ModbusException
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from serial import Serial

from ...core.errors import InputError
from .registers import Read
from .source import Sample

# Seconds for which an answer may still come, and so for which a device that ignores the echo
# request goes unread after a timeout. Slow meters and gateways take a few seconds.
LONGEST_DELAY = 30.0

_FUNCTIONS = {"holding": 3, "input": 4}
_ECHO = 8  # the function "diagnostics", whose first subfunction changes nothing
_REFUSED = 0x80  # added to the function code of an answer
# Exception codes, from section 7 of the Modbus application protocol.
_BAD_REQUEST = {1: "illegal function", 2: "illegal data address", 3: "illegal data value"}
_DEVICE_SILENT = 11  # from a gateway between TCP and a serial line


class _Silence(Exception):
    """No answer came, or none that fits the request."""


@dataclass
class _Device:
    id: int
    reads: list[Read]
    silent_at: float = 0.0  # when it last failed to answer; 0 while it answers
    # The function code and the time of each request whose answer may still come, oldest first.
    unanswered: deque[tuple[int, float]] = field(default_factory=deque[tuple[int, float]])

    def asked(self, function: int) -> None:
        self._expire()
        self.unanswered.append((function, monotonic()))

    def answered(self, function: int) -> None:
        """The answer may be to the oldest such request, so only those up to that are settled."""
        while self.unanswered.popleft()[0] != function:
            pass

    def owes_registers(self) -> bool:
        self._expire()
        return any(function != _ECHO for function, _ in self.unanswered)

    def _expire(self) -> None:
        while self.unanswered and monotonic() - self.unanswered[0][1] > LONGEST_DELAY:
            self.unanswered.popleft()


class Bus:
    def __init__(
        self, client: ModbusSerialClient | ModbusTcpClient, plan: dict[int, list[Read]]
    ) -> None:
        self._client = client
        self._timeout = client.comm_params.timeout_connect
        self._devices = [_Device(number, reads) for number, reads in plan.items()]

    def poll(self) -> Iterator[Sample]:
        """One round. The devices that answer go first, and the silent ones take turns, so that
        together they cost one timeout a round."""
        waited = False
        for device in sorted(self._devices, key=lambda device: device.silent_at):
            unread = {name for read in device.reads for name in read.channels}
            trouble: Exception = InputError(
                f"device {device.id} does not answer within {self._timeout:g} s; check its id, "
                "the wiring and `timeout`"
            )
            try:
                if not (waited and device.silent_at):
                    self._connect()
                    for sample in self._read_all(device):
                        unread -= sample.keys()
                        yield sample
                    device.silent_at = 0.0
            except (_Silence, OSError) as error:
                trouble = error if isinstance(error, OSError) else trouble
                waited, device.silent_at = True, monotonic()
            if unread:
                yield dict.fromkeys(sorted(unread), trouble)

    def _connect(self) -> None:
        if not self._client.connect():
            place = self._client.comm_params
            if isinstance(self._client, ModbusSerialClient):
                Serial(place.host, exclusive=True).close()  # pymodbus keeps the cause to itself
                raise ConnectionError(f"cannot set up {place.host}; check `baud` and `parity`")
            raise ConnectionError(f"cannot connect to {place.host}, port {place.port}")

    def _read_all(self, device: _Device) -> Iterator[Sample]:
        waiting = list(device.reads)
        while waiting:
            # With one request, even a late answer holds the right registers.
            while len(device.reads) > 1 and device.owes_registers():
                self._ask(device, None)
            answer = self._ask(device, read := waiting.pop(0))
            if not answer.isError():
                yield read.values(answer.registers)
            elif answer.exception_code in _BAD_REQUEST and len(read.channels) > 1:
                singles = [Read.of(*channel) for channel in read.channels.items()]
                device.reads = [*(one for one in device.reads if one is not read), *singles]
                waiting += singles
            else:
                cause = _BAD_REQUEST.get(code := answer.exception_code, f"exception code {code}")
                refusal = InputError(f"device {device.id} refuses {read}: {cause}")
                yield dict.fromkeys(read.channels, refusal)

    def _ask(self, device: _Device, read: Read | None) -> Any:
        """The device's answer to a read or, for None, to an echo request."""
        function = _FUNCTIONS[read.table] if read else _ECHO
        device.asked(function)
        try:
            answer = self._request(device.id, read)
        except ModbusException:
            raise _Silence from None
        if answer.isError() and answer.exception_code == _DEVICE_SILENT:
            raise _Silence
        # To the id 0, a device may answer under its own.
        if device.id not in (answer.dev_id, 0) or answer.function_code & ~_REFUSED != function:
            sleep(self._timeout)  # the right answer is on its way, and would spoil the next one
            raise _Silence
        if read and not answer.isError() and len(answer.registers) != read.count:
            raise _Silence
        device.answered(function)
        return answer

    def _request(self, device: int, read: Read | None) -> Any:
        if read is None:
            return self._client.diag_query_data(b"\0\0", device_id=device)
        if read.table == "input":
            return self._client.read_input_registers(read.start, count=read.count, device_id=device)
        return self._client.read_holding_registers(read.start, count=read.count, device_id=device)
