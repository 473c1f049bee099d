"""Alembic's migrations. The revision that makes format N is named N, and format 1 is the base."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from .. import schema


def migrate(db: Connection, found: int) -> None:
    """Bring a store of this format to the present one, in the caller's transaction."""
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    # Every release reads the format from `version`, so Alembic's own record is not kept.
    command.stamp(config, "base" if found == 1 else str(found))
    command.upgrade(config, str(schema.FORMAT))
    db.exec_driver_sql("DROP TABLE alembic_version")
    db.execute(schema.version.update().values(format=schema.FORMAT))
