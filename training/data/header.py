"""Find a table's header among the rows at the top of a file, and what its names stand for."""

import re
from collections import Counter

from .options import DataOptions

Row = list[str]

_TIME_NAME = re.compile(
    r"_?(date[ _/-]?time|time[ _]?stamp|(unix|epoch)([ _]?time(stamp)?)?|time|date|ts)"
    r"([ _](utc|local|[mun]?s)|\s*[(\[].*[)\]])?",
    re.IGNORECASE,
)
DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d{4}-\d\d?-\d"
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_EPOCH = r"\d{9,19}([.,]\d+)?$"
SERIES = ["time", "value"]  # the columns of one sensor's file that has no header


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name))


def text_columns(names: Row, options: DataOptions) -> list[str]:
    """The columns to keep as they are written: as numbers, 007 would be 7."""
    named = ("node", options.node_column, options.label, *options.time_column)
    wanted = {name.casefold() for name in named if name}
    return [name for name in names if name.casefold() in wanted or is_time_name(name)]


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
    return bool(re.match(f"{DATE}|{_EPOCH}", time) and re.fullmatch(r"[-+\w.]*(,\d+)?", value))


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
