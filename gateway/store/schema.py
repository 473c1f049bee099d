"""The tables. Times are microseconds: `arrived` and its like by the gateway's clock, and
`first_time`, `last_time`, `opened` and `closed` by the data's."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

FORMAT = 1

metadata = MetaData()


def _table(name: str, *columns: Any, key: tuple[str, ...] | None = None) -> Table:
    """A table of one site's rows. Without a key, rows are numbered in the order of writing."""
    site = Column("site", Text, primary_key=key is not None, nullable=False)
    if key is None:
        # SQLite would otherwise reuse the numbers of deleted rows.
        serial = Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
        return Table(name, metadata, serial, site, *columns, sqlite_autoincrement=True)
    keys = (Column(part, BigInteger if part == "boot" else Text, primary_key=True) for part in key)
    return Table(name, metadata, site, *keys, *columns)


def _block() -> list[Column[Any]]:
    """What describes a run of one node's rows."""
    numbers = ("arrived", "first_time", "last_time", "count")
    return [Column("node", Text), *(Column(name, BigInteger) for name in numbers)]


version = Table("version", metadata, Column("format", Integer, primary_key=True))

sites = _table(
    "sites",
    Column("bundle", Text),  # the active one
    Column("given_bundle", Text),  # the last one named on the command line
    Column("alive", BigInteger),  # when its gateway last wrote; null after a clean stop
    Column("counters", JSON),
    key=(),
)

# What the site remembered once it had taken in every row up to these ids.
checkpoints = _table(
    "checkpoints",
    *(Column(name, BigInteger) for name in ("batches", "scores", "states")),
    Column("state", LargeBinary),
    key=(),
)

bundles = _table("bundles", Column("content", LargeBinary), key=("id",))

# How far each run of each node is stored. A report numbered below `end` is a repeat.
streams = _table(
    "streams", Column("end", BigInteger), Column("arrived", BigInteger), key=("node", "boot")
)

# Reports as they came, a message a row. `learning` ones are the recording for a first training.
batches = _table("batches", *_block(), Column("learning", Boolean), Column("payload", LargeBinary))
Index("batches_by_time", batches.c.site, batches.c.last_time)

# The times of stored reports that came late, and are still to be scored.
backlog = _table("backlog", *_block(), Column("times", LargeBinary))

scores = _table(
    "scores",
    *_block(),
    Column("late", Boolean),
    Column("signals", JSON),
    Column("rows", LargeBinary),
)
Index("scores_by_node", scores.c.site, scores.c.node, scores.c.last_time)

# Old scores, thinned to the extremes of each few minutes. The rows have the same format.
rollups = _table("rollups", *_block(), Column("signals", JSON), Column("rows", LargeBinary))
Index("rollups_by_node", rollups.c.site, rollups.c.node, rollups.c.last_time)

states = _table(
    "states", Column("arrived", BigInteger), Column("time", BigInteger), Column("name", Text)
)

incidents = _table(
    "incidents",
    Column("opened", BigInteger),
    Column("closed", BigInteger),
    Column("body", Text),  # its JSON
    Column("announced", Boolean),  # whether the broker has confirmed this body
    key=("id",),
)
Index("incidents_by_time", incidents.c.site, incidents.c.opened)

# People's requests to take an incident for the new normal, until the gateway has done so.
acceptances = _table("acceptances", key=("incident",))

nodes = _table("nodes", Column("heard", BigInteger), Column("status", Text), key=("node",))
