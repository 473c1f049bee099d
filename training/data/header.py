"""Find a table's header among the rows at the top of a file, and what its names stand for."""

import re
from collections import Counter

from .options import DataOptions

Row = list[str]

_TIME_NAME = re.compile(
    r"_?(date[ _/-]?time|time[ _]?stamp|(unix|epoch)([ _]?time(stamp)?)?|time|date|ts)"
    r"([ _](local|[mun]?s)|,?[ _](utc|gmt)([-+][\d:]+)?|\s*[(\[].*[)\]])?",
    re.IGNORECASE,
)
# What people call the columns of a table that has a row for each value.
NODE_NAME = re.compile(
    r"(node|device|sensor|station|logger|mote|site|room|location|host)([ _-]?(id|name|index))?|id",
    re.IGNORECASE,
)
CHANNEL_NAME = re.compile(
    r"_?(channel|variable|metric|measurement|measure|parameter|field|quantity|signal|key|tag|type)"
    r"([ _-]?(id|name|type))?|sensor[ _-]?type",
    re.IGNORECASE,
)
VALUE_NAME = re.compile(r"_?(value|val|reading|state|result)", re.IGNORECASE)
UNIT_NAME = re.compile(r"units?|uom|unit[ _]of[ _]measure(ment)?", re.IGNORECASE)
DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d{4}-\d\d?-\d"
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_EPOCH = r"\d{9,19}([.,]\d+)?$"
SERIES = ["time", "value"]  # the columns of one sensor's file that has no header


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name))


def text_columns(names: Row, options: DataOptions) -> list[str]:
    """The columns to keep as they are written: as numbers, 007 would be 7."""
    named = (options.node_column, options.channel_column, options.label, *options.time_column)
    wanted = {name.casefold() for name in named if name}
    if "_value" in names:  # in InfluxDB's exports, all the rest are tags
        return [name for name in names if name != "_value"]
    patterns = (_TIME_NAME, NODE_NAME, CHANNEL_NAME)
    return [
        name
        for name in names
        if name.casefold() in wanted or any(pattern.fullmatch(name) for pattern in patterns)
    ]


def usual_width(rows: list[Row]) -> int:
    """How many cells the rows have, judged on the lower half since titles stand above."""
    filled = [row for row in rows if any(row)]
    return Counter(map(len, filled[len(filled) // 2 :])).most_common(1)[0][0] if filled else 0


def is_bare_series(rows: list[Row]) -> bool:
    """Whether the rows start at once with a time and one value, which need no names."""
    first = next((row for row in rows if any(row)), [""])
    if not usual_width(rows) == len(first) == 2:
        return False
    time, value = first
    return bool(re.match(f"{DATE}|{_EPOCH}", time) and not re.search(r"[:;|]|,.*,", value))


def with_row_names(rows: list[Row]) -> list[Row]:
    """R starts each row with its name, and writes no header cell above that column."""
    header, body = rows[0] if rows else [], [row for row in rows[1:] if any(row)]
    if body and all(len(row) == len(header) + 1 for row in body) and any(r[-1] for r in body):
        names = [row[0] for row in body]
        if len(set(names)) == len(names) and all(map(str.isdigit, names)) and len(names[0]) < 9:
            return [["", *header], *rows[1:]]
    return rows


def find_header(rows: list[Row]) -> int | None:
    """The first row of names that names a time, is fullest and has no gap below, in that rank."""
    body = [row for row in rows if any(row)]
    body = body[len(body) // 2 :]
    uses = Counter(column for row in body for column, cell in enumerate(row) if cell)
    used = [column for column, count in uses.items() if 2 * count > len(body)]

    def merit(index: int) -> tuple[bool, int, bool]:
        row, below = rows[index], rows[index + 1 : index + 2]
        return any(map(is_time_name, row)), sum(map(bool, row)), any(map(any, below))

    def could_be(row: Row) -> bool:
        names = [cell for cell in row if cell]
        return (
            len(row) > max(used, default=0)
            and 2 * len(names) >= max(len(used), 1)
            and any(map(str.isalpha, "".join(names)))
            and not any(re.match(DATE, name) for name in names)
            and (any(map(is_time_name, names)) or not any(map(_NUMBER.fullmatch, names)))
        )

    return max((index for index, row in enumerate(rows) if could_be(row)), key=merit, default=None)
