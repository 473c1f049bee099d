"""Opening the database, and the little that differs between SQLite and PostgreSQL."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from sqlite3 import SQLITE_CORRUPT, SQLITE_NOTADB
from typing import Any

from sqlalchemy import (
    URL,
    Column,
    Connection,
    Engine,
    Executable,
    MetaData,
    Table,
    create_engine,
    event,
    inspect,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError

from ...core.errors import InputError, OddmoteError
from ...core.files import make_private_database, make_private_folder
from . import schema

FILE = "gateway.db"


class StoreError(OddmoteError):
    """Trouble with the store that trying again will not mend."""


def connect(place: Path | str, create: bool) -> Engine:
    """The database in a gateway's state folder, or at a PostgreSQL URL, whatever it holds."""
    return _sqlite(place, create) if isinstance(place, Path) else _postgresql(place)


def name_of(store: Engine) -> str:
    url = store.url
    if store.dialect.name == "sqlite":
        return str(url.database)
    return str(url.set(drivername="postgresql", query={}))


def _sqlite(state: Path, create: bool) -> Engine:
    path = state / FILE
    if not create and not path.is_file():
        raise InputError(f"{state} is not a gateway's state folder: it has no {FILE}")
    if create:
        make_private_folder(state)
        make_private_database(path)
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 30})
    event.listen(engine, "connect", _tune_sqlite)
    event.listen(engine, "handle_error", _explain_damage)
    return engine


def _postgresql(text: str) -> Engine:
    # No message repeats the URL, which may hold a password.
    advice = "write the store as postgresql://USER@HOST:PORT/DATABASE"
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise InputError(advice) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(advice)
    if url.password or "password" in url.query:
        raise InputError("put the store's password in PGPASSWORD or ~/.pgpass, not in its URL")
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "tcp_user_timeout": 10_000},
        pool_pre_ping=True,
        max_overflow=-1,  # a worker holds a connection for each of its sites
    )


def _tune_sqlite(connection: Any, _record: object) -> None:
    # FULL, because a node forgets a report once its commit is acknowledged.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", f"journal_size_limit = {64 << 20}"):
        connection.execute(f"PRAGMA {pragma}")


def _explain_damage(context: ExceptionContext) -> None:
    error = context.original_exception
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (SQLITE_CORRUPT, SQLITE_NOTADB):
        raise StoreError(
            f"the store {context.engine and name_of(context.engine)} is damaged ({error}), and is "
            "left as it is. Move it aside, and put a backup in its place or start afresh"
        )


def format_of(db: Connection) -> int | None:
    """None for an empty database."""
    found = db.scalar(select(schema.version)) if inspect(db).has_table("version") else None
    if found is not None and found > schema.FORMAT:
        raise OddmoteError(
            f"the store has format {found}, and this oddmote reads up to {schema.FORMAT}: "
            "upgrade oddmote"
        )
    return found


def tables_in(db: Connection) -> list[Table]:
    """A store of an earlier format lacks some, and some columns of others."""
    stored, tables = inspect(db).get_multi_columns(), list[Table]()
    for table in schema.metadata.sorted_tables:
        names = {column["name"] for column in stored.get((None, table.name), ())}
        if names.issuperset(table.c.keys()):
            tables.append(table)
        elif names:
            kept = (one for one in table.c if one.name in names)
            columns = (Column(one.name, one.type, primary_key=one.primary_key) for one in kept)
            tables.append(Table(table.name, MetaData(), *columns))
    return tables


def create_tables(db: Connection, tables: Sequence[Table], number: int) -> None:
    """Make an empty store of the format with this number."""
    for table in tables:
        table.create(db, checkfirst=True)
    db.execute(schema.version.insert().values(format=number))


def upsert(
    db: Connection, table: Table, rows: Sequence[Mapping[str, object]], unless_same: str = ""
) -> None:
    """Insert rows, or update the given columns of those whose key exists. A row that already
    has the same value in the column `unless_same` is left as it is."""
    if rows:
        db.execute(_upsert(db.dialect.name, table, tuple(rows[0]), unless_same), rows)


@cache
def _upsert(dialect: str, table: Table, columns: tuple[str, ...], unless_same: str) -> Executable:
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    changes = {name: insert.excluded[name] for name in columns}
    differs = table.c[unless_same] != insert.excluded[unless_same] if unless_same else None
    return insert.on_conflict_do_update(
        index_elements=table.primary_key, set_=changes, where=differs
    )
