"""Opening the database, and the little that differs between SQLite and PostgreSQL."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, inspect, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from ...core.errors import InputError, OddmoteError
from . import schema

FILE = "gateway.db"


def open_store(state: Path, *, create: bool = False) -> Engine:
    """The store in a gateway's state folder."""
    path = state / FILE
    if not create and not path.is_file():
        raise InputError(f"{state} is not a gateway's state folder: it has no {FILE}")
    state.mkdir(parents=True, exist_ok=True)
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 30})
    event.listen(engine, "connect", _tune_sqlite)
    try:
        _check_format(engine, create)
    except DBAPIError as error:
        raise OddmoteError(f"cannot open the store {path}: {error.orig}") from error
    return engine


def _tune_sqlite(connection: Any, _record: object) -> None:
    # FULL, because a node forgets a report once its commit is acknowledged.
    for pragma in ("auto_vacuum = INCREMENTAL", "journal_mode = WAL", "synchronous = FULL"):
        connection.execute(f"PRAGMA {pragma}")


def _check_format(engine: Engine, create: bool) -> None:
    with engine.begin() as db:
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


def upsert(db: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert rows, or update the given columns of those whose key exists."""
    if not rows:
        return
    insert = (sqlite if db.dialect.name == "sqlite" else postgresql).insert(table)
    changes = {name: insert.excluded[name] for name in rows[0]}
    db.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes), rows)
