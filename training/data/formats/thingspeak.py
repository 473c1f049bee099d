"""A ThingSpeak channel's feed. Each update is a row, and need not fill every field."""

from dataclasses import replace

from ..table import Hints, Table

_HINTS = Hints(
    time="created_at",
    dropped=("entry_id", "latitude", "longitude", "elevation", "status"),
    timing="apart",
)


def read(table: Table) -> Table | None:
    known = {"created_at", "entry_id"} <= set(table.cells.columns)
    return replace(table, hints=_HINTS) if known else None
