"""Modbus RTU devices that are late, dead or fussy, played byte by byte on a pseudo-terminal.

This file needs only pytest and pymodbus, so `.ci/versions` runs it on the oldest pymodbus too.
"""

import os
import pty
import struct
import time
import tty
from contextlib import closing, suppress
from threading import Thread

import pytest

from oddmote.node.sources import modbus_bus, parse_sources

TIMEOUT = 0.15  # seconds
ECHO = 8


def framed(body):
    crc = 0xFFFF
    for byte in body:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0xA001 * (crc & 1))
    return body + struct.pack("<H", crc)


class Line:
    """Device 1 answers in order. Its holding register N holds 100 + N."""

    def __init__(self):
        self._far, self._near = pty.openpty()
        tty.setraw(self._near)
        self.port, self.requests = os.ttyname(self._near), []
        self.alive, self.delays, self.echo, self.longest = {1}, {}, "answers", 125
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        with suppress(OSError):
            while True:
                device, function, start, count = struct.unpack(">BBHH", os.read(self._far, 8)[:6])
                self.requests.append((device, function, start, count))
                time.sleep(self.delays.get(len(self.requests), 0))
                if device in self.alive and (body := self._answer(function, start, count)):
                    os.write(self._far, framed(bytes([device]) + body))
                    time.sleep(0.01)  # the silence that ends a frame

    def _answer(self, function, start, count):
        if function == ECHO:
            return {"answers": b"\x08\0\0\0\0", "refuses": b"\x88\x01", "ignores": b""}[self.echo]
        if count > self.longest:
            return b"\x83\x03"
        return struct.pack(f">BB{count}H", 3, 2 * count, *range(100 + start, 100 + start + count))

    def close(self):
        os.close(self._near)
        self._thread.join(5)
        os.close(self._far)

    def rounds(self, channels, until, **settings):
        """Poll with no pause until the last round is as wanted. A failed read is None."""
        table = {"type": "modbus", "port": self.port, "timeout": TIMEOUT, "channels": channels}
        rounds = []

        def beats():
            deadline = time.monotonic() + 30
            while not (rounds and until(rounds)):
                assert time.monotonic() < deadline, rounds[-1]
                rounds.append({})
                yield

        for sample in parse_sources([table | settings])[0].samples(beats()):
            rounds[-1] |= {k: None if isinstance(v, Exception) else v for k, v in sample.items()}
        return rounds


@pytest.fixture
def line():
    with closing(Line()) as line:
        yield line


METER = {"volts": {"address": 0}, "amps": {"address": 6}, "watts": {"address": 12}}
RIGHT = {"volts": 100, "amps": 106, "watts": 112}


@pytest.mark.parametrize(
    ("delays", "echo"),
    [
        ({1: 1.1}, "answers"),
        ({2: 3.5}, "answers"),
        ({1: 1.1, 2: 1.1, 3: 1.1}, "refuses"),
        ({1: 2.5}, "ignores"),
    ],
)
def test_a_late_answer_is_never_taken_for_another_register(line, delays, echo, monkeypatch):
    if echo == "ignores":
        monkeypatch.setattr(modbus_bus, "LONGEST_DELAY", 5 * TIMEOUT)
    line.delays, line.echo = {n: share * TIMEOUT for n, share in delays.items()}, echo
    rounds = line.rounds(METER, until=lambda rounds: rounds[-2:] == [RIGHT, RIGHT])
    assert None in rounds[0].values()
    assert all(one.keys() == RIGHT.keys() for one in rounds)
    assert all(value in (None, RIGHT[name]) for one in rounds for name, value in one.items())


def test_dead_devices_cost_one_timeout_a_round_together_and_come_back(line):
    dead = {f"{name}{n}": tap | {"device": n} for n in (2, 3) for name, tap in METER.items()}
    marks = []

    def until(rounds):
        marks.append(sum(device != 1 for device, *_ in line.requests))
        if len(rounds) == 4:
            line.alive = {1, 2, 3}
        return None not in rounds[-1].values()

    rounds = line.rounds(dead | {"healthy": {"address": 1}}, until)
    assert marks[:4] == [2, 3, 4, 5]
    assert [one["healthy"] for one in rounds] == [101] * 5


def test_neighbours_share_a_request_unless_the_device_refuses_that(line):
    channels = {"a": {"address": 0}, "b": {"address": 1, "type": "uint32"}, "c": {"address": 3}}
    channels["apart"] = {"address": 5}
    right = {"a": 100, "b": 101 << 16 | 102, "c": 103, "apart": 105}

    def requests(rounds, **settings):
        line.requests.clear()
        assert line.rounds(channels, lambda r: len(r) == rounds, **settings) == [right] * rounds
        return [request[2:] for request in line.requests]

    assert requests(1) == [(0, 4), (5, 1)]
    assert requests(1, max_registers=3) == [(0, 3), (3, 1), (5, 1)]
    line.longest = 2
    assert requests(2).count((0, 4)) == 1


def test_a_port_that_cannot_be_opened_is_explained(tmp_path):
    table = {"type": "modbus", "port": f"{tmp_path}/tty", "channels": METER}
    (sample,) = parse_sources([table])[0].samples(iter([0]))
    assert "No such file" in str(sample["volts"])
