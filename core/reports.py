"""Reports: what a node says about each frame, held as columns so that a backlog is cheap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Bools, Ints

Records = NDArray[np.void]


class Health(IntEnum):
    """A channel's state. Over a frame, the highest counts."""

    OK = 0
    MISSING = 1
    STUCK = 2
    OUT_OF_RANGE = 3


# These packed records are also the wire format. `row` counts into `Reports.frames`.
FLAG = np.dtype([("row", "<u4"), ("channel", "<u2"), ("health", "u1")])
MISFIT = np.dtype([("row", "<u4"), ("channel", "<u2"), ("actual", "<f4"), ("expected", "<f4")])


@lru_cache(maxsize=256)
def frame_record(code_size: int) -> np.dtype[np.void]:
    fields = [("time", "<i8"), ("score", "<f4"), ("residual", "<f4"), ("code", "<f4", (code_size,))]
    return np.dtype(fields)


@lru_cache(maxsize=256)
def reading_record(channels: int) -> np.dtype[np.void]:
    return np.dtype([("row", "<u4"), ("time", "<i8"), ("values", "<f8", (channels,))])


def records(dtype: np.dtype[np.void], *columns: object) -> Records:
    """Records from their columns, of which the first gives the length."""
    table = np.empty(len(np.asarray(columns[0])), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        table[name] = column
    return table


@dataclass(frozen=True)
class Reports:
    """Consecutive reports of one node. With no model, score and residual are NaN."""

    bundle: str  # the id of the bundle that scored them; empty while the node has none
    period: int  # the usual time between reports; 0 while unknown
    channels: tuple[str, ...]  # the columns of `readings`
    frames: Records  # one a report
    flags: Records  # one for each unhealthy channel of a report
    misfits: Records  # the worst channels of unusual frames, where readings are not sent
    readings: Records

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def times(self) -> Ints:
        return self.frames["time"].astype(np.int64)

    @property
    def size(self) -> int:
        """Roughly the bytes that they take in memory."""
        return (
            600
            + self.frames.nbytes
            + self.flags.nbytes
            + self.misfits.nbytes
            + self.readings.nbytes
        )

    def take(self, keep: Bools) -> Self:
        if np.count_nonzero(keep) == len(keep):
            return self
        new_row = np.cumsum(keep) - 1

        def kept(table: Records) -> Records:
            table = table[keep[table["row"]]]
            table["row"] = new_row[table["row"]]
            return table

        return replace(
            self,
            frames=self.frames[keep],
            flags=kept(self.flags),
            misfits=kept(self.misfits),
            readings=kept(self.readings),
        )

    def between(self, start: int, stop: int) -> Self:
        """The reports in these rows."""
        row = np.arange(len(self))
        return self.take((start <= row) & (row < stop))

    def joins(self, other: "Reports") -> bool:
        """Whether the two have one shape, as `join` needs."""
        nameless = (not one.channels and not len(one.readings) for one in (self, other))
        named = self.channels == other.channels or any(nameless)
        alike = self.bundle == other.bundle and self.frames.dtype == other.frames.dtype
        return alike and named


def join(parts: Sequence[Reports]) -> Reports:
    if len(parts) == 1:
        return parts[0]
    starts = list(accumulate(map(len, parts[:-1]), initial=0))

    def stacked(tables: list[Records], dtype: np.dtype[np.void]) -> Records:
        whole = np.frombuffer(bytearray().join(table.tobytes() for table in tables), dtype)
        whole["row"] += np.repeat(starts, [len(table) for table in tables]).astype(np.uint32)
        return whole

    channels = max((part.channels for part in parts), key=len)
    frames = b"".join(part.frames.tobytes() for part in parts)
    return Reports(
        bundle=parts[0].bundle,
        period=parts[-1].period,
        channels=channels,
        frames=np.frombuffer(frames, parts[0].frames.dtype),
        flags=stacked([part.flags for part in parts], FLAG),
        misfits=stacked([part.misfits for part in parts], MISFIT),
        readings=stacked([part.readings for part in parts], reading_record(len(channels))),
    )


def coalesce(parts: Sequence[Reports]) -> list[Reports]:
    """The same reports in order, in as few parts as their shapes allow."""
    runs: list[list[Reports]] = []
    model = None  # the part of the current run that says most about its shape
    for part in parts:
        if model is None or not model.joins(part):
            runs.append([])
            model = part
        runs[-1].append(part)
        model = part if part.channels or len(part.readings) else model
    return [join(run) for run in runs]
