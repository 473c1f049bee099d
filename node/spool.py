"""The outbox's part on disk: a bounded queue of batches in SQLite.

No fault of the disk stops the node. Removals take effect at once and are written when they can
be; an append that fails says so; and what is readable in a damaged file moves to a new one.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, OddmoteError
from ..core.messages import Batch
from .clock import wall_clock
from .notices import Notices

FORMAT = 1
LOST_ROWS = 10_000  # unreadable in a row, after which a salvage gives up

_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS tally (one INTEGER PRIMARY KEY, reports, bytes, dropped, last);
    CREATE TABLE IF NOT EXISTS batches (id INTEGER PRIMARY KEY, boot, first, stop, payload);
    PRAGMA user_version = {FORMAT};
"""


class Row(NamedTuple):
    id: int
    boot: int
    first: int
    stop: int
    payload: bytes


class Spool:
    def __init__(self, path: Path | None, limit: int, notices: Notices) -> None:
        self.reports: int = 0
        self.dropped: int = 0
        self._path, self._limit, self._notices = path, limit, notices
        self._bytes: int = 0
        self._last: int = 0  # the id of the newest row
        self._floor = 0  # rows up to this id are gone, whatever the file says
        self._db: sqlite3.Connection | None = None
        self.commit()

    def rows(self) -> Iterator[Row]:
        """Oldest first."""
        if self._db and self.reports:
            query = "SELECT * FROM batches WHERE id > ? ORDER BY id"
            try:
                yield from map(Row._make, self._db.execute(query, [self._floor]))
            except sqlite3.DatabaseError as error:
                self._suffer(error)

    def remove(self, row: Row, *, lost: bool = False) -> None:
        """Take off the oldest row."""
        self._floor, self._bytes = row.id, self._bytes - len(row.payload)
        self.reports -= row.stop - row.first
        self.dropped += (row.stop - row.first) * lost

    def commit(self, batches: Sequence[Batch] = ()) -> bool:
        """Write the removals so far, and append these batches. False if the disk refuses."""
        payloads = [batch.encode() for batch in batches]
        reports, size = sum(len(batch.reports) for batch in batches), sum(map(len, payloads))
        try:
            db = self._db or self._open()
            while self._bytes + size > self._limit and (oldest := next(self.rows(), None)):
                self.remove(oldest, lost=True)
            rows = [
                Row(number, batch.boot, batch.first, batch.end, payload)
                for number, (batch, payload) in enumerate(
                    zip(batches, payloads, strict=True), self._last + 1
                )
            ]
            tally = self.reports + reports, self._bytes + size, self.dropped, self._last + len(rows)
            with db:
                db.execute("DELETE FROM batches WHERE id <= ?", [self._floor])
                db.executemany("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", rows)
                db.execute("REPLACE INTO tally VALUES (1, ?, ?, ?, ?)", tally)
        except sqlite3.DatabaseError as error:
            self._suffer(error)
            return False
        self.reports, self._bytes, self.dropped, self._last = tally
        return True

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _open(self) -> sqlite3.Connection:
        db = _connect(self._path or ":memory:")
        try:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise OddmoteError(
                    f"the outbox {self._path} has format {version}, and this oddmote reads up to "
                    f"{FORMAT}: upgrade oddmote"
                )
            db.executescript(_SCHEMA)
            self._read_tally(db)
        except BaseException:
            db.close()
            raise
        self._db = db
        return db

    def _read_tally(self, db: sqlite3.Connection) -> None:
        for _, self.reports, self._bytes, dropped, self._last in db.execute("SELECT * FROM tally"):
            self.dropped += dropped

    def _suffer(self, error: sqlite3.DatabaseError) -> None:
        damaged = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        if damaged and self._path:
            with suppress(OSError):
                return self._salvage(self._path)
        text = f"cannot write the outbox {self._path} ({error}), so reports wait in memory"
        return self._notices.add("disk", text)

    def _salvage(self, path: Path) -> None:
        was_open, floor = self._db is not None, self._floor
        self.close()
        kept = path.with_name(f"damaged-{wall_clock()}-{path.name}")
        path.rename(kept)
        with suppress(FileNotFoundError):
            Path(f"{path}-wal").rename(f"{kept}-wal")
        with closing(_connect(kept)) as old:
            with suppress(sqlite3.DatabaseError):
                old.execute("PRAGMA writable_schema = ON")  # lets it open a file that is cut off
                if not was_open:
                    self._read_tally(old)
            held, self._db = self.reports, None
            self.reports = self._bytes = self._last = self._floor = 0
            self.commit()
            for batches in _readable(old, floor):
                self.commit(batches)
        self.dropped += max(0, held - self.reports)
        self.commit()
        text = f"the outbox was damaged: {self.reports:,} reports were saved; the file is {kept}"
        self._notices.add("damage", text)


def _connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path)
    with suppress(sqlite3.DatabaseError):  # damage shows again at the first read
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # needs no shared-memory file
    return db


def _readable(db: sqlite3.Connection, after: int) -> Iterator[list[Batch]]:
    """Row by row, since a scan would end at the first bad page."""
    batches: list[Batch] = []
    failures, query = 0, "SELECT id, payload FROM batches WHERE id > ? ORDER BY id LIMIT 1"
    while failures < LOST_ROWS:
        try:
            if not (row := db.execute(query, [after]).fetchone()):
                break
            after = max(after, row[0] - 1)
            batches.append(Batch.decode(row[1]))
            failures = 0
        except (sqlite3.DatabaseError, InputError, TypeError):
            failures += 1
        after += 1
        if len(batches) == 256:
            yield batches
            batches = []
    yield batches
