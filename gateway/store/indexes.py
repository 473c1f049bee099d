"""Sees that a store has its indexes and uses them well. They are no part of the format."""

from sqlalchemy import Connection

from . import schema

# Rows in all, then rows that share an index's first column, its first two and its first three.
# The first is the site, which rules nothing out. All the columns together leave one row.
_ROWS = 10**6, 10**6, 1000, 10

_INDEXES = """
    SELECT tbl_name, name, (SELECT count(*) FROM pragma_index_info(listed.name))
    FROM sqlite_schema AS listed WHERE type = 'index'
"""


def prepare_indexes(db: Connection) -> None:
    for table in schema.metadata.sorted_tables:
        for index in table.indexes:
            index.create(db, checkfirst=True)
    if db.dialect.name == "sqlite":
        _set_statistics(db)


def _set_statistics(db: Connection) -> None:
    """With none, SQLite takes `site = ?` to leave ten rows, and so reads a whole index to find one
    id. Measured ones would be slow to take on a large store, and soon stale on a small one."""
    statistics = [
        (table, index, " ".join(map(str, [*_ROWS[:columns], 1])))
        for table, index, columns in db.exec_driver_sql(_INDEXES)
    ]
    db.exec_driver_sql("ANALYZE sqlite_schema")  # makes their table
    db.exec_driver_sql("DELETE FROM sqlite_stat1")
    db.exec_driver_sql("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", statistics)
    db.exec_driver_sql("ANALYZE sqlite_schema")  # loads them
