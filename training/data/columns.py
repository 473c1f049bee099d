"""Pick out a table's columns: by name, the time, those of a pattern, and row numbers."""

import logging
import re
from collections.abc import Iterable

import pandas as pd

from ...core.errors import InputError, suggestion
from .header import DATE, is_time_name
from .options import DataOptions
from .table import Table

log = logging.getLogger(__name__)

_ROW_NUMBER = re.compile(r"(?i)#|no\.?|nr\.?|(row|record|line|entry|index|id)([ _]?(#|no|id))?")
LONG_COUNT = 50  # rows; no sensor rises by exactly 1 for so long, whatever its column is called


def find_columns(cells: pd.DataFrame, names: Iterable[str | None]) -> list[str]:
    """The columns with these names: as given where there is one, or else in any case."""
    found: list[str] = []
    for name in filter(None, names):
        alike = [column for column in cells.columns if column.casefold() == name.casefold()]
        found += [name] if name in alike else alike
    return found


def time_columns(table: Table, free: list[str], options: DataOptions) -> list[str]:
    cells = table.cells
    for name in options.time_column:
        if not find_columns(cells, [name]):
            raise InputError(f"{table.source} has no column {name!r}. {suggestion(name, free)}")
    if options.time_column:
        return find_columns(cells, options.time_column)
    if table.hints.time:
        return [table.hints.time]

    samples: dict[str, list[str]] = {
        name: cells[name].head(100).dropna().tolist() for name in free if cells[name].dtype == "str"
    }

    def holding(pattern: str) -> list[str]:
        return [
            name
            for name, top in samples.items()
            if sum(bool(re.match(pattern, cell)) for cell in top) > len(top) / 2
        ]

    named = [name for name in free if is_time_name(name)]
    dotted = [name for name in holding(r"\d\d?\.\d\d\.\d\d$") if name.casefold() == "time"]
    clocks = holding(r"\d\d?:\d\d") or dotted
    days = [name for name in named if name.casefold() == "date"] or holding(f"(?:{DATE})$")
    if days and clocks and days != clocks and set(named) <= {days[0], clocks[0]}:
        return [days[0], clocks[0]]
    candidates = named or holding(DATE)
    if len(candidates) > 1:
        raise InputError(
            f"{table.source}: the time could be in any of {', '.join(map(repr, candidates))}. "
            "Pick one with --time-column, and --ignore any that is no channel."
        )
    if not candidates and not options.period:
        raise InputError(
            f"{table.source} has no time column among {', '.join(map(repr, free[:12]))}. "
            "Name one with --time-column, or give the time between rows with --period."
        )
    return candidates


def wide_columns(table: Table, names: list[str], pattern: str) -> dict[str, tuple[str, str]]:
    """The node and channel of each column that `pattern` matches."""
    homes: dict[str, tuple[str, str]] = {}
    for name in names:
        if (match := re.fullmatch(pattern, name)) and match["node"]:
            home = match["node"], match.groupdict().get("channel") or "value"
            if home in homes.values():
                raise InputError(f"--wide gives {name!r} the node and channel of another column.")
            homes[name] = home
    if not homes:
        shown = ", ".join(map(repr, names[:12]))
        raise InputError(f"{table.source}: --wide matches none of the columns {shown}.")
    if rest := [name for name in names if name not in homes]:
        log.warning("%s: dropped %s, which --wide does not match", table.source, ", ".join(rest))
    return homes


def without_row_numbers(
    table: Table, values: pd.DataFrame, nodes: "pd.Series[str] | None"
) -> pd.DataFrame:
    """Rows are numbered through the table or for each node, and a logger may start again."""

    def counts(name: str) -> bool:
        column = values[name]
        if len(column) < (2 if _ROW_NUMBER.fullmatch(name) else LONG_COUNT):
            return False
        if (column.head(LONG_COUNT) % 1 > 0).any():
            return False
        steps = [column.diff(), *([] if nodes is None else [column.groupby(nodes).diff()])]
        return any((one.dropna() == step).mean() > 0.9 for one in steps for step in (1, -1))

    numbers = [name for name in values.columns if counts(name)]
    if not numbers or len(numbers) == len(values.columns):
        return values
    log.info("%s: dropped the row numbers in %s", table.source, ", ".join(map(repr, numbers)))
    return values.drop(columns=numbers)
