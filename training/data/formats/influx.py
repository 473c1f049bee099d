"""InfluxDB's annotated CSV. A series' tags name its node, and its field names its channel."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..series import joined_names
from ..table import Hints, Table

_SIGNATURE = re.compile(rb"^,result,table,", re.MULTILINE)
_NEXT_BLOCK = re.compile(rb"\n\r?\n(?=#(?:group|datatype)|,result,table,)")
_QUERY = ("result", "table", "_start", "_stop")


def blocks(data: bytes) -> Iterator[tuple[int, bytes]]:
    """An export starts afresh wherever its columns change. Each comes with the lines above it."""
    lines_above = 0
    for block in _NEXT_BLOCK.split(data) if _SIGNATURE.search(data[:4096]) else [data]:
        yield lines_above, block
        lines_above += block.count(b"\n") + 2


def read(table: Table) -> Table | None:
    cells = table.cells
    if not {"table", "_time"} <= set(cells.columns):
        return None
    others = [name for name in cells.columns if name not in _QUERY and not name.startswith("_")]
    # After a pivot, the fields are columns beside the tags.
    tags = [name for name in others if "_value" in cells or cells[name].dtype == "str"]
    if naming := tags or [name for name in cells.columns if name == "_measurement"]:
        cells = cells.assign(node=joined_names(cells[naming]))
    if {"_value", "_field", "_measurement"} <= set(cells.columns):
        field, measurement = cells["_field"], cells["_measurement"]
        shared = measurement.groupby(field).transform("nunique") > 1
        channel = field.mask(shared, measurement + " " + field)
        cells = cells.assign(channel=channel.mask(field == "value", measurement))
        tags.append("_field")
    used = (name for name in (*tags, "_measurement") if name not in ("node", "channel"))
    return replace(table, cells=cells, hints=Hints(time="_time", used=(*_QUERY, *used)))
