"""The outbox's file: an SQLite database with a row for each batch, and a tally of them."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from msgspec import convert

from ..core.files import make_private_database
from ..core.messages import Batch

FORMAT = 1
LOST_ROWS = 10_000  # unreadable in a row, after which a salvage gives up

SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS tally (one INTEGER PRIMARY KEY, reports, bytes, dropped, last);
    CREATE TABLE IF NOT EXISTS batches (id INTEGER PRIMARY KEY, boot, first, stop, payload, crc);
    PRAGMA user_version = {FORMAT};
"""
ROWS = "SELECT * FROM batches WHERE id > ? ORDER BY id"
FAULTS = (sqlite3.DatabaseError, ValueError)


class Row(NamedTuple):
    id: int
    boot: int
    first: int
    stop: int
    payload: bytes
    crc: int  # SQLite has no checksums, and SD cards flip bits

    @classmethod
    def of(cls, number: int, batch: Batch) -> "Row":
        fields = batch.boot, batch.first, batch.end, batch.encode()
        return cls(number, *fields, _crc(*fields))

    @classmethod
    def checked(cls, fields: object) -> "Row":
        row = convert(fields, cls)
        if row.crc != _crc(*row[1:5]):
            raise ValueError("a row does not match its checksum")
        return row


def _crc(boot: int, first: int, stop: int, payload: bytes) -> int:
    return crc32(payload, crc32(b"%d %d %d" % (boot, first, stop)))


def connect(path: Path | str) -> sqlite3.Connection:
    if isinstance(path, Path):
        make_private_database(path)
    db = sqlite3.connect(path)
    with suppress(*FAULTS):  # damage shows again at the first read
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # needs no shared-memory file
    return db


def readable(db: sqlite3.Connection, after: int) -> Iterator[list[Batch]]:
    """Row by row, since a scan would end at the first bad page."""
    batches: list[Batch] = []
    failures = 0
    while failures < LOST_ROWS:
        try:
            if not (row := db.execute(f"{ROWS} LIMIT 1", [after]).fetchone()):
                break
            after = max(after, row[0] - 1)
            batches.append(Batch.decode(Row.checked(row).payload))
            failures = 0
        except (*FAULTS, TypeError, OverflowError):
            failures += 1
        after += 1
        if len(batches) == 256:
            yield batches
            batches = []
    yield batches
