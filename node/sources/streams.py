"""Sources of text: a serial line, standard input and a command."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from threading import Timer
from typing import Annotated

from msgspec import Meta

from ...core.durations import parse_duration
from ...core.errors import InputError
from ...core.times import SECOND, spoken
from .payloads import MAX_LINE, TextSource, split_lines
from .source import Sample


class Serial(TextSource, frozen=True, kw_only=True, tag="serial"):
    port: str
    baud: Annotated[int, Meta(gt=0)] = 9600

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        import serial

        with serial.Serial(self.port, self.baud, exclusive=True) as port:
            chunks = iter(lambda: port.read(port.in_waiting or 1), b"")
            yield from map(self.decode, split_lines(chunks, joined_late=True))


class Stdin(TextSource, frozen=True, kw_only=True, tag="stdin"):
    def lines(self) -> Iterator[bytes]:
        # Python cannot exit while a thread is blocked on sys.stdin's own buffer.
        return split_lines(iter(lambda: os.read(0, 1 << 16), b""))

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        yield from map(self.decode, self.lines())
        raise InputError("standard input has ended")


class Command(TextSource, frozen=True, kw_only=True, tag="command"):
    run: Annotated[tuple[str, ...], Meta(min_length=1)]  # a program and its arguments; no shell
    timeout: str | float = "30s"

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_duration(self.timeout)

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        for _ in beats:
            yield self.decode(run_briefly(self.run, parse_duration(self.timeout)))


def run_briefly(command: tuple[str, ...], timeout: int, env: dict[str, str] | None = None) -> bytes:
    """A command's output. If it overruns, it is killed along with its children."""
    nothing, pipe = subprocess.DEVNULL, subprocess.PIPE
    with subprocess.Popen(command, stdin=nothing, stdout=pipe, env=env, process_group=0) as child:
        assert child.stdout

        def kill() -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)

        timer = Timer(timeout / SECOND, kill)
        timer.daemon = True
        timer.start()
        output = child.stdout.read(MAX_LINE + 1)
        child.stdout.close()
        status = child.wait()
        timer.cancel()
    if len(output) > MAX_LINE:
        raise InputError(f"{command[0]} printed more than {MAX_LINE:,} bytes")
    if status == -signal.SIGKILL:
        raise InputError(f"{command[0]} was killed, as it may take only {spoken(timeout)}")
    if status:
        raise InputError(f"{command[0]} exited with status {status}")
    return output
