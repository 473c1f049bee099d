"""Opening the database, and the little that differs between SQLite and PostgreSQL."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from sqlite3 import SQLITE_CORRUPT, SQLITE_NOTADB
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Table,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError

from ...core.errors import InputError, OddmoteError
from ...core.files import make_private_database, make_private_folder
from . import schema
from .indexes import prepare_indexes

FILE = "gateway.db"


class StoreError(OddmoteError):
    """Trouble with the store that trying again will not mend."""


def open_store(place: Path | str, *, create: bool = False) -> Engine:
    """The store in a gateway's state folder, or at a PostgreSQL URL."""
    engine = _sqlite(place, create) if isinstance(place, Path) else _postgresql(place)
    try:
        _check_format(engine, create)
    except DBAPIError as error:
        raise OddmoteError(f"cannot open the store {name_of(engine)}: {error.orig}") from None
    return engine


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


def _check_format(engine: Engine, create: bool) -> None:
    with engine.begin() as db:
        if create and db.dialect.name == "postgresql":  # workers may start together
            db.execute(select(func.pg_advisory_xact_lock(0)))
        found = db.scalar(select(schema.version)) if inspect(db).has_table("version") else None
        if found is None and not create:
            raise InputError("the store is empty: no gateway has run on it")
        if found is None:
            schema.metadata.create_all(db)
            db.execute(schema.version.insert().values(format=schema.FORMAT))
        elif found > schema.FORMAT:
            raise OddmoteError(
                f"the store has format {found}, and this oddmote reads up to {schema.FORMAT}: "
                "upgrade oddmote"
            )
        if create:
            prepare_indexes(db)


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
