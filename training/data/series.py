"""Find the columns that tell a table's series apart, so that two are never read as one."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from .header import CHANNEL_NAME, NODE_NAME, UNIT_NAME, VALUE_NAME
from .table import Table

log = logging.getLogger(__name__)

SAMPLE = 50_000  # rows, the earliest, that are searched for evidence
SMOOTHER = 0.5  # a column tells series apart if steps within them are this much smaller


@dataclass(frozen=True)
class Keys:
    nodes: tuple[str, ...]  # the columns that together name a row's node
    channel: str | None = None
    value: str | None = None  # the one column of readings, where a row has a single value
    unit: str | None = None


def find_keys(
    table: Table, free: list[str], times: "pd.Series[pd.Timestamp] | None", known: Keys
) -> Keys:
    """Add to the keys that the user or the format has named, from among the `free` columns."""
    cells = table.cells
    numeric = [name for name in free if _holds_numbers(cells[name])]
    # A column of words, such as on and off, is the value only where no other could be.
    values = [name for name in numeric if not _is_named(name)] or free
    value = next(filter(VALUE_NAME.fullmatch, values), None)
    free = [name for name in free if name != value]

    channel, nodes = known.channel, list(known.nodes)
    if value and not channel:
        named = [name for name in free if name not in numeric or name.casefold() == "channel"]
        channel = next(filter(CHANNEL_NAME.fullmatch, named), None)
    if value and channel and not nodes:
        nodes = [name for name in free if NODE_NAME.fullmatch(name) and name != channel][:1]

    given = [*nodes, *filter(None, [channel])]
    suspects = [
        name for name in free if name not in given and (name not in numeric or _is_named(name))
    ]
    # Units tell channels apart too, but any other column has better names for them.
    suspects.sort(key=lambda name: (not _is_named(name), bool(UNIT_NAME.fullmatch(name))))
    readings = [value] if value and channel else [one for one in numeric if one not in suspects]
    found: list[str] = []
    if times is not None and suspects and readings:
        found = _proven(cells, times, given, suspects, readings)
    if found and not channel:
        likely = [name for name in found if not NODE_NAME.fullmatch(name)]
        likely.sort(key=lambda name: bool(CHANNEL_NAME.fullmatch(name)))
        if nodes or len(found) > 1 or any(map(CHANNEL_NAME.fullmatch, found)):
            channel = likely[-1] if likely else None
    nodes += [name for name in found if name != channel]
    if found:
        roles = [f"{name!r} names the {'channel' if name == channel else 'node'}" for name in found]
        advice = "--node-column, --channel-column and --ignore overrule that"
        log.info("%s holds several series: %s. %s.", table.source, " and ".join(roles), advice)
    if not channel:
        return Keys(tuple(nodes))
    unit = next((name for name in suspects if UNIT_NAME.fullmatch(name)), None)
    return Keys(tuple(nodes), channel, readings[0] if len(readings) == 1 else value, unit)


def joined_names(columns: pd.DataFrame) -> "pd.Series[str]":
    """A name for each row, of those of its cells that are not empty."""
    first, *rest = (columns[name].astype(str) for name in columns.columns)
    for more in rest:
        first = (first + "-" + more).fillna(first).fillna(more)
    return first


def _is_named(name: str) -> bool:
    return bool(NODE_NAME.fullmatch(name) or CHANNEL_NAME.fullmatch(name))


def _holds_numbers(column: "pd.Series[str]") -> bool:
    if is_numeric_dtype(column):
        return True
    return bool(column.head(1000).dropna().str.fullmatch(r"[-+]?[\d.,]+( ?\D\S*)?").mean() > 0.5)


def _proven(
    cells: pd.DataFrame,
    times: "pd.Series[pd.Timestamp]",
    given: list[str],
    suspects: list[str],
    readings: list[str],
) -> list[str]:
    """The suspects that part rows of one time, or along which the readings run far smoother."""
    times = times.dropna().sort_values(kind="stable").head(SAMPLE)
    rows = cells.loc[times.index]
    numbers = pd.DataFrame({name: _roughly(rows[name]) for name in readings})

    def measure(keys: list[str]) -> tuple[int, int, "pd.Series[float]"]:
        series = rows.groupby(keys, dropna=False).ngroup() if keys else pd.Series(0, rows.index)
        repeats = pd.DataFrame({"series": series, "time": times}).duplicated().sum()
        return series.nunique(), int(repeats), numbers.groupby(series).diff().abs().median()

    found: list[str] = []
    _, repeats, steps = measure(given)
    # Twice, since nodes may show only once the channels have been parted.
    for name in suspects * 2:
        if name in found or rows[name].isna().any():
            continue
        count, repeats_left, own_steps = measure([*given, *found, name])
        # A note beside a row that happens to repeat a time parts too few rows to be a key.
        parts_rows = repeats - repeats_left >= max(1, len(rows) / 10)
        smooths = np.mean(own_steps < SMOOTHER * steps) >= 0.5 and len(rows) >= 4 * count
        if smooths or (parts_rows and 2 * count <= len(rows)):
            found.append(name)
            repeats, steps = repeats_left, own_steps
    return sorted(found, key=suspects.index)


def _roughly(column: "pd.Series[str]") -> "pd.Series[float]":
    """Good enough to compare steps, before the table's decimal mark is known."""
    if not is_numeric_dtype(column):
        column = column.str.replace(",", ".").str.replace(r" ?[^-+\d.e].*", "", regex=True)
    return pd.to_numeric(column, errors="coerce").astype(float)
