"""Numbered reports, kept until the gateway acknowledges them.

They are sent from memory. Only those that stay unacknowledged for a few seconds go to disk, in
one commit: a write for every report would wear an SD card by more than a gigabyte a day.
Everything on disk is older than everything in memory.
"""

import secrets
import sqlite3
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import OddmoteError
from ..core.messages import Ack, Batch
from ..core.reports import Reports, join

FORMAT = 1
SPILL_AFTER = 4.0  # seconds
BATCH_BYTES = 256 << 10

_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS batches (
        id INTEGER PRIMARY KEY, boot INTEGER, first INTEGER, stop INTEGER, payload BLOB
    );
    PRAGMA user_version = {FORMAT};
"""


class Outbox:
    def __init__(self, path: Path | None) -> None:
        """With no path, nothing outlives the process."""
        self._db = sqlite3.connect(path or ":memory:")
        try:
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise OddmoteError(f"{path} was written by a newer oddmote: upgrade this one")
            self._db.executescript(_SCHEMA)
            (held,) = self._db.execute("SELECT total(stop - first) FROM batches").fetchone()
        except sqlite3.DatabaseError as error:
            raise OddmoteError(f"cannot open the outbox {path}: {error}") from error
        self._on_disk = int(held)
        self._memory = deque[tuple[float, Batch]]()  # with the time of each one's arrival
        self._boot = secrets.randbits(48)
        self._next = 0

    def __len__(self) -> int:
        return self._on_disk + (self._next - self._memory[0][1].first if self._memory else 0)

    def put(self, reports: Reports, now: float) -> None:
        step = max(1, BATCH_BYTES * len(reports) // _size(reports))
        for start in range(0, len(reports), step):
            batch = Batch(self._boot, self._next, reports.between(start, start + step))
            self._memory.append((now, batch))
            self._next = batch.end

    def head(self) -> Batch | None:
        """The oldest reports, as many as suit one message."""
        return _first_message(self._oldest_first())

    def acknowledge(self, ack: Ack) -> None:
        if self._on_disk:
            with self._db:
                for row, batch in list(self._stored_before(ack)):
                    self._db.execute("DELETE FROM batches WHERE id = ?", [row])
                    self._on_disk -= len(batch.reports)
                    if batch.end > ack.end:
                        self._write(batch.since(ack.end), row)
        while ack.boot == self._boot and self._memory and self._memory[0][1].end <= ack.end:
            self._memory.popleft()

    def spill(self, now: float) -> None:
        """Move everything to disk, if the oldest report in memory has waited too long."""
        if self._memory and now - self._memory[0][0] >= SPILL_AFTER:
            with self._db:
                while message := _first_message(batch for _, batch in self._memory):
                    self._write(message)
                    while self._memory and self._memory[0][1].end <= message.end:
                        self._memory.popleft()

    def close(self) -> None:
        self.spill(float("inf"))
        self._db.close()

    def _write(self, batch: Batch, row: int | None = None) -> None:
        fields = [row, batch.boot, batch.first, batch.end, batch.encode()]
        self._db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", fields)
        self._on_disk += len(batch.reports)

    def _stored(self) -> Iterator[tuple[int, Batch]]:
        if self._on_disk:
            for row, payload in self._db.execute("SELECT id, payload FROM batches ORDER BY id"):
                yield row, Batch.decode(payload)

    def _stored_before(self, ack: Ack) -> Iterator[tuple[int, Batch]]:
        for row, batch in self._stored():
            if batch.boot != ack.boot or batch.first >= ack.end:
                return
            yield row, batch

    def _oldest_first(self) -> Iterator[Batch]:
        yield from (batch for _, batch in self._stored())
        yield from (batch for _, batch in self._memory)


def _first_message(batches: Iterator[Batch]) -> Batch | None:
    if (first := next(batches, None)) is None:
        return None
    parts, size = [first.reports], _size(first.reports)
    for batch in batches:
        size += _size(batch.reports)
        if batch.boot != first.boot or not first.reports.joins(batch.reports) or size > BATCH_BYTES:
            break
        parts.append(batch.reports)
    return Batch(first.boot, first.first, join(parts))


def _size(reports: Reports) -> int:
    tables = (reports.frames, reports.flags, reports.misfits, reports.readings)
    return sum(table.nbytes for table in tables)
