"""Opens a store. For a gateway, that also creates it, or backs it up and migrates it."""

import logging
from pathlib import Path

from sqlalchemy import Connection, Engine, func, select
from sqlalchemy.exc import DBAPIError

from ...core.errors import InputError, OddmoteError
from . import schema
from .copying import copy_to_folder, copy_to_schema
from .database import StoreError, connect, create_tables, format_of, name_of
from .indexes import prepare_indexes
from .lease import lock_key

log = logging.getLogger(__name__)


def open_store(place: Path | str, *, create: bool = False) -> Engine:
    """The store in a gateway's state folder, or at a PostgreSQL URL.

    Only a gateway passes `create`, and on a folder only while it holds the folder's lock. Anyone
    else gets the store in the format that it has, since an older gateway may be running on it.
    """
    engine = connect(place, create)
    try:
        with engine.begin() as db:
            if create:
                _prepare(db, place)
            elif format_of(db) is None:
                raise InputError("the store is empty: no gateway has run on it")
    except DBAPIError as error:
        raise OddmoteError(f"cannot open the store {name_of(engine)}: {error.orig}") from None
    return engine


def _prepare(db: Connection, place: Path | str) -> None:
    if db.dialect.name == "postgresql":  # workers may start together
        db.execute(select(func.pg_advisory_xact_lock(0)))
    if (found := format_of(db)) is None:
        create_tables(db, schema.metadata.sorted_tables, schema.FORMAT)
    elif found < schema.FORMAT:
        _upgrade(db, place, found)
    prepare_indexes(db)


def _upgrade(db: Connection, place: Path | str, found: int) -> None:
    """It is one transaction, so a failure leaves the store as it was."""
    from .migrations import migrate  # few starts need Alembic, which is slow to import

    log.info("the store has format %d: making a backup, and then migrating it", found)
    if isinstance(place, Path):
        copy_to_folder(db.engine, backup := place / f"backup-format-{found}")
        db.exec_driver_sql("BEGIN IMMEDIATE")  # which its driver leaves out before a CREATE
        where = f"the folder {backup}"
    else:
        _hold_every_site(db)
        copy_to_schema(db, name := f"{db.dialect.default_schema_name}_format_{found}")
        where = f"the database's schema {name}"
    migrate(db, found)
    log.info("the store now has format %d; its backup is in %s", schema.FORMAT, where)


def _hold_every_site(db: Connection) -> None:
    for site in db.scalars(select(schema.sites.c.site)).all():
        if not db.scalar(select(func.pg_try_advisory_xact_lock(lock_key(site)))):
            raise StoreError(
                f"the store must be migrated, but a gateway of an earlier release is running site "
                f"{site} on it: stop all of those, standbys too, and start this one again"
            )
