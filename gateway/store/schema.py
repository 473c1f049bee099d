"""The tables. Times are microseconds: `first_time`, `last_time`, `opened` and `closed` by the
data's clock, `heard` and `alive` by the gateway's, and `arrived` by `Journal.clock`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from ...core.times import DAY, MINUTE

FORMAT = 2
ROLLUP_WIDTH = 10 * MINUTE

metadata = MetaData()


def site_table(name: str, *columns: Any, key: tuple[str, ...] | None = None) -> Table:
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
    numbers = ("arrived", "first_time", "last_time", "count", "size")
    return [Column("node", Text), *(Column(name, BigInteger) for name in numbers)]


def _score_table(name: str, *columns: Any) -> Table:
    table = site_table(
        name, *_block(), *columns, Column("signals", JSON), Column("rows", LargeBinary)
    )
    # With `first_time` in it, a plot of the past passes over later blocks without reading them.
    Index(f"{name}_by_node", *table.c["site", "node", "last_time", "first_time"])
    return table


version = Table("version", metadata, Column("format", Integer, primary_key=True))

sites = site_table(
    "sites",
    Column("bundle", Text),  # the active one
    Column("given_bundle", Text),  # the last one named on the command line
    Column("alive", BigInteger),  # when its gateway last wrote; null after a clean stop
    Column("counters", JSON),
    Column("clock", BigInteger),  # where `Journal.clock` stood
    Column("size", BigInteger, default=0),  # bytes in its blocks
    Column("max_size", BigInteger, default=16 * 10**9),
    Column("keep", BigInteger, default=14 * DAY),  # how long full-rate blocks stay
    Column("timezone", Text),  # in which people are shown times: an IANA name, or null for UTC
    key=(),
)

# What the site remembered once it had taken in every row up to these ids.
checkpoints = site_table(
    "checkpoints",
    *(Column(name, BigInteger) for name in ("batches", "scores", "states")),
    Column("closed", BigInteger),  # the time up to which it had scored
    Column("waiting", LargeBinary),  # the reports in open ticks, kept apart to outlive the rest
    Column("state", LargeBinary),
    key=(),
)

bundles = site_table("bundles", Column("content", LargeBinary), key=("id",))

# How far each run of each node is stored. A report numbered below `end` is a repeat.
streams = site_table(
    "streams", Column("end", BigInteger), Column("arrived", BigInteger), key=("node", "boot")
)

# Reports as they came, a message a row.
batches = site_table(
    "batches",
    *_block(),
    Column("learning", Boolean),  # from a node with no model: a recording for the first training
    Column("serial", BigInteger),  # how many reports the site had stored, with these
    Column("scale", Integer),  # hexadecimal digits in `last_time - first_time`
    Column("payload", LargeBinary),
)
Index("batches_by_time", batches.c.site, batches.c.scale, batches.c.last_time)
Index("batches_by_age", batches.c.site, batches.c.learning, batches.c.id)

# The times of stored reports that came late, and are still to be scored.
backlog = site_table("backlog", *_block(), Column("times", LargeBinary))

# Scores as they were written, a few seconds a block; then an hour a block; and the same thinned.
scores = _score_table("scores", Column("late", Boolean))
archive = _score_table("archive")
rollups = _score_table("rollups")

states = site_table(
    "states", Column("arrived", BigInteger), Column("time", BigInteger), Column("name", Text)
)
Index("states_by_age", states.c.site, states.c.arrived)

incidents = site_table(
    "incidents",
    Column("opened", BigInteger),
    Column("closed", BigInteger),
    Column("body", Text),  # its JSON
    Column("announced", Boolean),  # whether the broker has confirmed this body
    key=("id",),
)
Index("incidents_by_time", incidents.c.site, incidents.c.opened)
Index("incidents_by_end", incidents.c.site, incidents.c.closed, incidents.c.opened)
Index("incidents_by_news", incidents.c.site, incidents.c.announced, incidents.c.opened)

# People's requests to take an incident for the new normal, until the gateway has done so.
acceptances = site_table("acceptances", key=("incident",))

# Nodes that people have said are gone for good, until they report again.
forgotten = site_table("forgotten", key=("node",))

nodes = site_table("nodes", Column("heard", BigInteger), Column("status", Text), key=("node",))

# The channels of a node that are not watched fully, as JSON. A node without any has no row.
cover = site_table("cover", Column("channels", Text), key=("node",))

# What a person has set in place of the bundle's budget, in false incidents per node-week.
budgets = site_table("budgets", Column("budget", Double), key=())
