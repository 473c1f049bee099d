"""One channel's values, and what cleaning has made of them."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np

from ...core.arrays import Bools, Flags, Floats, Ints
from ...core.errors import InputError
from ...core.manifest import Channel
from ...core.times import iso, spoken

COLUMNS = ("time", "node", "channel", "value", "flag", "reason", "estimate", "low", "high")
GAP = 1.5  # periods between two readings, beyond which one is missing and not just late
MOST_MISSING = 5_000_000  # readings in a row. So long a gap comes from a wrong clock


class Flag(IntEnum):
    """QARTOD's flags."""

    GOOD = 1
    NOT_EVALUATED = 2
    SUSPECT = 3
    FAILED = 4
    MISSING = 9


@dataclass
class Series:
    """Each array has an entry for each time. NaN stands for no number."""

    node: str
    channel: Channel
    period: int
    times: Ints
    values: Floats  # as recorded
    flags: Flags
    reasons: Ints  # into `wordings`
    estimates: Floats
    low: Floats  # these two bound a 90% interval
    high: Floats
    wordings: dict[str, int] = field(default_factory=lambda: {"": 0})

    @classmethod
    def of(cls, node: str, channel: Channel, period: int, times: Ints, values: Floats) -> Self:
        """With every value taken for good."""
        flags, reasons = np.full(len(times), Flag.GOOD, np.uint8), np.zeros(len(times), np.int64)
        estimates, low, high = np.tile(values, (3, 1))
        return cls(node, channel, period, times, values, flags, reasons, estimates, low, high)

    @property
    def trusted(self) -> Bools:
        return self.flags <= Flag.NOT_EVALUATED

    def share(self, flag: Flag) -> float:
        return int(np.count_nonzero(self.flags == flag)) / len(self.flags)

    def mark(self, rows: Ints, flag: Flag, reason: str) -> None:
        """A value keeps the worst flag that it is given, with the latest reason for that."""
        rows = rows[self.flags[rows] <= flag]
        if len(rows):
            self.flags[rows] = flag
            self.reasons[rows] = self.wordings.setdefault(reason, len(self.wordings))


def with_gaps(times: Ints, period: int, start: int, stop: int) -> tuple[Ints, Ints]:
    """A node's times with those added at which a reading is missing, from `start` up to `stop`,
    and the row that each of its own has among them."""
    steps = np.diff(times)
    counts = np.where(steps > GAP * period, np.rint(steps / period), 1).astype(np.int64)
    before, after = (times[0] - start) // period, (stop - 1 - times[-1]) // period
    counts = np.concatenate([[max(before, 0)], counts, [max(after, 0) + 1]])
    if counts.max() > MOST_MISSING:
        near = iso(times[min(int(counts.argmax()), len(times) - 1) :][:1])[0]
        raise InputError(
            f"the gap of {spoken(float(counts.max()) * period)} next to {near} is too long to "
            "list. If a clock was wrong, drop its times with --exclude"
        )
    firsts = np.append(times[0] - counts[0] * period, times)
    paces = np.concatenate([[period], steps // counts[1:-1], [period]])
    rows = np.cumsum(counts) - counts
    within: Ints = np.arange(int(counts.sum())) - rows.repeat(counts)
    return firsts.repeat(counts) + within * paces.repeat(counts), rows[1:]


def runs(mask: Bools) -> list[tuple[int, int]]:
    """The first row of each run of true values, and the row after its last."""
    edges: list[int] = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
