"""The outbox's part on disk: a bounded queue of batches in SQLite.

No fault of the disk stops the node. Removals take effect at once and are written when they can
be; an append that fails says so; and what is readable in a damaged file moves to a new one.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec import convert

from ..core.errors import OddmoteError
from ..core.messages import Batch, Count
from .clock import wall_clock
from .notices import Notices
from .spoolfile import FAULTS, FORMAT, ROWS, SCHEMA, Row, connect, readable

_NOT_DAMAGE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
)


class Spool:
    def __init__(self, path: Path | None, limit: int, notices: Notices) -> None:
        self.reports: int = 0
        self.dropped: int = 0
        self._path, self._limit, self._notices = path, limit, notices
        self._bytes: int = 0
        self._last: int = 0  # the id of the newest row
        self._floor = 0  # rows up to this id are gone, whatever the file says
        self._db: sqlite3.Connection | None = None
        self._released = False  # whether the file is closed, though its tally is known
        self.commit()

    def rows(self) -> Iterator[Row]:
        """Oldest first."""
        if not (self._db or self._released) or not self.reports:
            return
        unseen = self.reports
        try:
            for fields in (self._db or self._open()).execute(ROWS, [self._floor]):
                row = Row.checked(fields)
                if (unseen := unseen - (row.stop - row.first)) < 0:
                    break
                yield row
            if unseen:
                raise ValueError("the rows do not add up to the tally")
        except FAULTS as error:
            self._suffer(error)

    def remove(self, row: Row, *, lost: bool = False) -> None:
        """Take off the oldest row."""
        self._floor, self._bytes = row.id, self._bytes - len(row.payload)
        self.reports -= row.stop - row.first
        self.dropped += (row.stop - row.first) * lost

    def commit(self, batches: Sequence[Batch] = ()) -> bool:
        """Write the removals so far, and append these batches. False if the disk refuses."""
        try:
            db = self._db or self._open()
            rows = [Row.of(number, batch) for number, batch in enumerate(batches, self._last + 1)]
            reports, size = sum(r.stop - r.first for r in rows), sum(len(r.payload) for r in rows)
            while self._bytes + size > self._limit and (oldest := next(self.rows(), None)):
                self.remove(oldest, lost=True)
            if db is not self._db:  # a salvage has just replaced it
                return False
            tally = self.reports + reports, self._bytes + size, self.dropped, self._last + len(rows)
            with db:
                db.execute("DELETE FROM batches WHERE id <= ?", [self._floor])
                db.executemany("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", rows)
                db.execute("REPLACE INTO tally VALUES (1, ?, ?, ?, ?)", tally)
        except FAULTS as error:
            self._suffer(error)
            return False
        self.reports, self._bytes, self.dropped, self._last = tally
        return True

    def release(self) -> None:
        """Close the file until it is needed again."""
        if self._db:
            self._db.close()
            self._db, self._released = None, True

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _open(self) -> sqlite3.Connection:
        db = connect(self._path or ":memory:")
        try:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise OddmoteError(
                    f"the outbox {self._path} has format {version}, and this oddmote reads up to "
                    f"{FORMAT}: upgrade oddmote"
                )
            if self._released:
                db.execute("PRAGMA synchronous = FULL")
            else:
                db.executescript(SCHEMA)
                self._read_tally(db)
        except BaseException:
            db.close()
            raise
        self._db = db
        return db

    def _read_tally(self, db: sqlite3.Connection) -> None:
        for fields in db.execute("SELECT * FROM tally"):
            tally = convert(fields[1:], tuple[Count, Count, Count, Count])
            self.reports, self._bytes, dropped, self._last = tally
            self.dropped += dropped

    def _suffer(self, error: Exception) -> None:
        if self._path and getattr(error, "sqlite_errorcode", 0) & 0xFF not in _NOT_DAMAGE:
            with suppress(OSError):
                return self._salvage(self._path)
        text = f"cannot write the outbox {self._path} ({error}), so reports wait in memory"
        return self._notices.add("disk", text)

    def _salvage(self, path: Path) -> None:
        was_open, floor = self._db is not None or self._released, self._floor
        self.close()
        kept = path.with_name(f"damaged-{wall_clock()}-{path.name}")
        path.rename(kept)
        with suppress(FileNotFoundError):
            Path(f"{path}-wal").rename(f"{kept}-wal")
        with closing(connect(kept)) as old:
            with suppress(*FAULTS):
                old.execute("PRAGMA writable_schema = ON")  # lets it open a file that is cut off
                if not was_open:
                    self._read_tally(old)
            held, self._db, self._released = self.reports, None, False
            self.reports = self._bytes = self._last = self._floor = 0
            self.commit()
            for batches in readable(old, floor):
                self.commit(batches)
        self.dropped += max(0, held - self.reports)
        self.commit()
        text = f"the outbox was damaged: {self.reports:,} reports were saved; the file is {kept}"
        self._notices.add("damage", text)
