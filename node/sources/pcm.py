"""Interleaved binary samples: from a command, from standard input, or from a sound card."""

import os
import subprocess
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from ...core.errors import InputError
from ..spectrum import full_scale
from .fast import Burst, FastSource, whole_records

# The names are those of ffmpeg.
FORMATS = {"u8": "u1", "s16le": "<i2", "s16be": ">i2", "s32le": "<i4", "f32le": "<f4"}
PIPE = 1 << 16  # bytes that a pipe holds

Column = Annotated[int, Meta(ge=1, le=64)]


class Interleaved(FastSource, frozen=True, kw_only=True):
    columns: Column | None = None  # values in each sample; by default, as many as are used

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(1 <= column <= self.width for column in self.used()):
            raise ValueError(f"its columns are numbered from 1 to {self.width}")

    @property
    def width(self) -> int:
        return self.columns or max(self.used(), default=1)

    def used(self) -> list[int]:
        """The columns that it reads, those of the axes first."""
        keys = [
            n if tap.key is None else tap.key for n, tap in enumerate(self.channels.values(), 1)
        ]
        if not all(isinstance(key, int) for key in keys):
            raise ValueError("`from` must be the number of a column")
        return list(map(int, keys))

    def tables(self, command: tuple[str, ...], form: str) -> Iterator[np.ndarray]:
        """The used columns of what a command prints or, with none, of standard input."""
        record, columns = np.dtype((FORMATS[form], (self.width,))), np.array(self.used()) - 1

        def read(descriptor: int) -> Iterator[np.ndarray]:
            tables = whole_records(lambda: os.read(descriptor, PIPE), record)
            return (table[:, columns] for table in tables)

        if not command:
            yield from read(0)
            raise InputError("standard input has ended")
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
            assert child.stdout
            yield from read(child.stdout.fileno())
        raise InputError(f"{command[0]} exited with status {child.returncode}")


class Samples(Interleaved, frozen=True, kw_only=True, tag="samples"):
    run: tuple[str, ...] = ()  # a program that keeps running; with none, standard input
    format: Literal["u8", "s16le", "s16be", "s32le", "f32le"] = "s16le"
    counter: Column | None = None  # a column that counts the samples, and may wrap around

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.counter and self.format == "f32le":
            raise ValueError("a `counter` needs integers; send NaN for a lost sample instead")
        if self.counter and self.used().count(self.counter) > 1:
            raise ValueError(f"column {self.counter} is both the `counter` and an axis; set `from`")

    def used(self) -> list[int]:
        return [*super().used(), *filter(None, [self.counter])]

    def bursts(self) -> Iterator[Burst]:
        last = None
        for table in self.tables(self.run, self.format):
            lost = np.zeros(len(table), np.int64)
            if self.counter:
                counts = table[:, -1].astype(np.int64)
                steps = np.diff(counts, prepend=counts[0] - 1 if last is None else last)
                lost, last = (steps - 1) % (1 << 8 * table.itemsize), counts[-1]
            yield Burst(full_scale(table[:, : len(self.channels)]), lost)


class Audio(Interleaved, frozen=True, kw_only=True, tag="audio"):
    """ALSA's own recorder does the work, so that a node needs no audio library."""

    rate: float = 48_000
    device: str = "default"

    def bursts(self) -> Iterator[Burst]:
        # An overrun ends the recorder, so it counts as a failed read and no block spans it.
        command = ("arecord", "--quiet", "--fatal-errors", "--file-type=raw", "--format=S32_LE")
        command += (
            f"--device={self.device}",
            f"--rate={self.rate:.0f}",
            f"--channels={self.width}",
        )
        try:
            for table in self.tables(command, "s32le"):
                yield Burst(full_scale(table), np.zeros(len(table), np.int64))
        except FileNotFoundError as error:
            raise InputError("there is no program arecord; install alsa-utils") from error
