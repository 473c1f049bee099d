"""Numbered reports, kept until the gateway acknowledges them.

They are sent from memory. Only those that stay unacknowledged for a few seconds go to disk, in
one commit: a write for every report would wear an SD card by more than a gigabyte a day.
Everything on disk is older than everything in memory. Past a limit the oldest go, and are counted.
"""

import math
import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.errors import InputError
from ..core.messages import Ack, Batch
from ..core.reports import Reports, join
from .notices import Notices
from .spool import Spool

SPILL_AFTER = 3.5  # seconds; with a second between polls, a kill costs less than five
BATCH_BYTES = 256 << 10
DISK_BYTES = 512 << 20  # a week at 1 Hz takes about 150 MB with 16 channels
MEMORY_BYTES = 16 << 20  # while the disk refuses
OVERHEAD = 1200  # bytes of Python objects around each batch in memory


class Outbox:
    def __init__(self, path: Path | None, limit: int = DISK_BYTES) -> None:
        """With no path, nothing outlives the process."""
        self.notices = Notices()
        self.boot = secrets.randbits(48)
        self._spool = Spool(path, limit, self.notices)
        self._memory = deque[tuple[float, Batch]]()  # with the time of each one's arrival
        self._next = 0
        self._retry_at = -math.inf

    def __len__(self) -> int:
        return self._spool.reports + (self._next - self._memory[0][1].first if self._memory else 0)

    @property
    def dropped(self) -> int:
        """Reports lost for good, over the life of the file."""
        return self._spool.dropped

    def put(self, reports: Reports, now: float) -> None:
        step = max(1, BATCH_BYTES * len(reports) // _size(reports))
        for start in range(0, len(reports), step):
            batch = Batch(self.boot, self._next, reports.between(start, start + step))
            self._memory.append((now, batch))
            self._next = batch.end

    def head(self) -> Batch | None:
        """The oldest reports, as many as suit one message."""
        if self._spool.reports:
            return next(_messages(self._stored()), None)
        return next(_messages(batch for _, batch in self._memory), None)

    def acknowledge(self, ack: Ack) -> None:
        """A row that is only partly covered stays, and the gateway drops what it repeats."""
        before = self._spool.reports
        for row in self._spool.rows():
            if row.boot != ack.boot or row.stop > ack.end:
                break
            self._spool.remove(row)
        if self._spool.reports != before:
            self._spool.commit()
        while ack.boot == self.boot and self._memory and self._memory[0][1].end <= ack.end:
            self._memory.popleft()

    def spill(self, now: float) -> None:
        """Move everything to disk, if the oldest report in memory has waited too long."""
        if not self._memory or now < max(self._memory[0][0] + SPILL_AFTER, self._retry_at):
            return
        if self._spool.commit(list(_messages(batch for _, batch in self._memory))):
            self._memory.clear()
            return
        self._retry_at = now + 3 * SPILL_AFTER
        excess = sum(OVERHEAD + _size(batch.reports) for _, batch in self._memory) - MEMORY_BYTES
        while excess > 0:
            reports = self._memory.popleft()[1].reports
            self._spool.dropped += len(reports)
            excess -= OVERHEAD + _size(reports)

    def close(self) -> None:
        self.spill(math.inf)
        if lost := len(self) - self._spool.reports:
            self.notices.add("lost", f"{lost:,} reports are lost, as the disk takes no more")
        self._spool.close()

    def _stored(self) -> Iterator[Batch]:
        oldest = True
        for row in self._spool.rows():
            try:
                yield Batch.decode(row.payload)
                oldest = False
            except InputError as error:
                if not oldest:
                    return
                self._spool.remove(row, lost=True)
                self.notices.add("damage", f"dropped reports that no gateway would take: {error}")


def _messages(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join runs of batches, as far as one message can hold them."""
    run: list[Batch] = []
    size, model = 0, None  # the part of the run that says most about its shape
    for batch in batches:
        size += _size(batch.reports)
        follows = run and (batch.boot, batch.first) == (run[-1].boot, run[-1].end)
        if model and not (follows and model.joins(batch.reports) and size <= BATCH_BYTES):
            yield _joined(run)
            run, size, model = [], _size(batch.reports), None
        run.append(batch)
        model = batch.reports if batch.reports.channels or not model else model
    if run:
        yield _joined(run)


def _joined(run: list[Batch]) -> Batch:
    return Batch(run[0].boot, run[0].first, join([batch.reports for batch in run]))


def _size(reports: Reports) -> int:
    tables = (reports.frames, reports.flags, reports.misfits, reports.readings)
    return sum(table.nbytes for table in tables)
