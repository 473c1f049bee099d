"""A whole store to another place, as of one moment: for a backup, a restore or a move.

The copy has the format of its source, so the release that wrote the one can run on the other.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, Engine, Table, func, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateSchema

from ...core.errors import InputError
from . import schema
from .database import FILE, StoreError, connect, create_tables, format_of, name_of, tables_in

ROWS = 500  # at once; a row may hold a megabyte


def copy_store(source: Engine, place: Path | str) -> None:
    """It is safe beside a running gateway. The copy is whole or absent, and replaces nothing."""
    if isinstance(place, Path) and (place / FILE).exists():
        raise InputError(f"{place} already holds a store; name another folder, or move that one")
    try:
        if isinstance(place, Path):
            copy_to_folder(source, place)
        else:
            _by_rows(source, connect(place, create=True))
    except DBAPIError as error:
        raise StoreError(f"cannot copy the store {name_of(source)}: {error.orig}") from None


def copy_to_schema(db: Connection, name: str) -> None:
    """On PostgreSQL: the store's rows, in a new schema of its own database."""
    quoted = db.dialect.identifier_preparer.quote(name)
    db.execute(CreateSchema(name))
    for table in tables_in(db):
        db.execute(text(f"CREATE TABLE {quoted}.{table.name} AS TABLE {table.name}"))


def copy_to_folder(source: Engine, folder: Path) -> None:
    """It takes the place of any store there."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as name:
        draft = Path(name) / FILE
        if source.dialect.name == "sqlite":
            with source.connect() as db:
                db.execute(text("VACUUM INTO :path"), {"path": str(draft)})
        else:
            _by_rows(source, connect(draft.parent, create=True))
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.chmod(0o600)
        draft.rename(folder / FILE)


def _by_rows(source: Engine, target: Engine) -> None:
    try:
        with source.connect() as old, target.begin() as new:
            if format_of(new) and new.scalar(select(schema.sites.c.site).limit(1)) is not None:
                raise InputError(f"the store {name_of(target)} is in use; name an empty database")
            if old.dialect.name == "sqlite":
                old.exec_driver_sql("BEGIN")  # which its driver leaves out before reads
            else:
                old.execution_options(isolation_level="REPEATABLE READ")
            schema.metadata.drop_all(new)  # an unused store may have another format
            create_tables(new, tables := tables_in(old), format_of(old) or schema.FORMAT)
            tables.remove(schema.version)
            for table in tables:
                rows = old.execute(select(table).execution_options(yield_per=ROWS))
                for some in rows.partitions():
                    new.execute(
                        table.insert(),
                        [dict(zip(table.c.keys(), row, strict=True)) for row in some],
                    )
            for table in tables:
                if table.autoincrement_column is not None:
                    _number_on(new, table)
    finally:
        target.dispose()


def _number_on(db: Connection, table: Table) -> None:
    """See that new rows are numbered after the copied ones, and after every checkpoint's mark."""
    last = db.scalar(select(func.max(table.c.id))) or 0
    if last and db.dialect.name == "postgresql":
        db.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), last)))
    if (mark := schema.checkpoints.c.get(table.name)) is not None:
        db.execute(schema.checkpoints.update().where(mark > last).values({mark: last}))
