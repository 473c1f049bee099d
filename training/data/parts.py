"""Decide what each column of a table is for, and split its rows by node."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from ...core.errors import InputError, suggestion
from ...gateway.display.spreadsheets import from_text
from .header import DATE, is_time_name
from .numbers import read_numbers
from .options import DataOptions
from .table import Table
from .timestamps import read_times

log = logging.getLogger(__name__)

NEVER_CHANNELS = ("label", "anomaly", "changepoint")


@dataclass(frozen=True)
class Part:
    """What one table says about one node. Both frames are indexed by line."""

    source: str
    node: str | None  # None where the table does not say
    facts: pd.DataFrame  # whichever of time, truth and label the table has
    values: pd.DataFrame  # a column a channel


def split_table(table: Table, options: DataOptions) -> list[Part]:
    cells = table.cells
    ignored = _find(cells, options.ignore)
    node, label, truth = (
        next(iter(_find(cells, [name])), None)
        for name in (options.node_column or "node", options.label, options.truth)
    )
    node = None if node in ignored else node
    marks = [name for name in cells.columns if name.casefold() in NEVER_CHANNELS]
    taken = [*ignored, *marks, node, label, truth]
    time = _time_columns(table, [name for name in cells.columns if name not in taken], options)
    channels = [name for name in cells.columns if name not in (*taken, *time)]
    homes = _wide_columns(table, channels, options.wide) if options.wide else None
    if homes and node:
        raise InputError(f"{table.source} has a node column, so --wide does not apply to it.")

    nodes = cells[node] if node else pd.Series("", cells.index)
    facts = pd.DataFrame(index=cells.index)
    if time:
        text = _joined(cells[time])
        facts["time"] = read_times(table, text, nodes, options)
        table = _without(table, text[facts["time"].isna()], _no_time(options), options)
    elif empty := cells.index[-1] - cells.index[0] + 1 - len(cells):
        log.warning("%s: %d empty rows do not count as periods", table.source, empty)
    if node:
        nodes = table.cells[node]
        table = _without(table, nodes[nodes.isna()], "names no node.", options)
    facts = facts.loc[table.cells.index]
    if label:
        facts["label"] = table.cells[label]
    if truth:
        facts["truth"] = _truth(table, truth, options)
    values = read_numbers(table, channels if homes is None else list(homes), options)

    if homes:
        wide: dict[str, dict[str, pd.Series[float]]] = {}
        for name in values.columns:
            wide.setdefault(homes[name][0], {})[homes[name][1]] = values[name]
        return [Part(table.source, name, facts, pd.DataFrame(own)) for name, own in wide.items()]
    if not node:
        return [Part(table.source, None, facts, values)] if len(facts) else []
    return [
        Part(table.source, from_text(str(name)), facts.iloc[rows], values.iloc[rows])
        for name, rows in table.cells.groupby(node).indices.items()
    ]


def _find(cells: pd.DataFrame, names: Iterable[str | None]) -> list[str]:
    """The columns with these names: as given where there is one, or else in any case."""
    found: list[str] = []
    for name in filter(None, names):
        alike = [column for column in cells.columns if column.casefold() == name.casefold()]
        found += [name] if name in alike else alike
    return found


def _time_columns(table: Table, free: list[str], options: DataOptions) -> list[str]:
    cells = table.cells
    for name in options.time_column:
        if not _find(cells, [name]):
            raise InputError(f"{table.source} has no column {name!r}. {suggestion(name, free)}")
    if options.time_column:
        return _find(cells, options.time_column)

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


def _joined(columns: pd.DataFrame) -> "pd.Series[str]":
    first, *rest = (columns[name].astype(str) for name in columns.columns)
    for clock in rest:
        first = first.str.removesuffix(" 00:00:00") + " " + clock  # a spreadsheet's bare date
    return first.rename(" ".join(columns.columns))


def _no_time(options: DataOptions) -> str:
    zone = f" that came exactly once in {options.timezone}" if options.timezone else ""
    return f"is not a date and time{zone}. If it is spelled unusually, give --time-format."


def _without(table: Table, bad: "pd.Series[str]", problem: str, options: DataOptions) -> Table:
    """Drop the rows of the `bad` cells. Only notes and units go without the user's consent."""
    if bad.empty:
        return table
    if len(bad) == len(table.cells):
        raise table.error(bad, problem)
    rest = table.cells.loc[bad.index].drop(columns=[bad.name], errors="ignore").astype(str)
    numbers = pd.DataFrame({name: rest[name].str.match(r"[-+]?[.,]?\d") for name in rest.columns})
    has_numbers = numbers.any(axis="columns").reindex(bad.index, fill_value=False)
    if has_numbers.any() and not options.skip_bad_rows:
        raise table.error(bad[has_numbers], f"{problem} --skip-bad-rows drops such rows.")
    message = "%s: dropped %d rows with no usable %r, the first on line %d"
    log.warning(message, table.source, len(bad), bad.name, bad.index[0])
    return Table(table.source, table.cells.drop(bad.index))


def _truth(table: Table, name: str, options: DataOptions) -> "pd.Series[bool]":
    marks = read_numbers(table, [name], options).get(name)
    cells = table.cells[name].dropna()
    if marks is None or (marks < 0).any():
        wrong = cells if marks is None else cells[marks < 0]
        raise table.error(wrong, "cannot be --truth, which is 0 if normal and above 0 if not.")
    return marks > 0


def _wide_columns(table: Table, names: list[str], pattern: str) -> dict[str, tuple[str, str]]:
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
