"""Decide what each column of a table is for, and split its rows by node."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from ...core.errors import InputError
from ...gateway.display.spreadsheets import from_text
from .columns import find_columns, time_columns, wide_columns, without_row_numbers
from .numbers import read_numbers
from .options import DataOptions
from .series import Keys, find_keys, joined_names
from .table import Table, Timing
from .timestamps import in_utc, read_times

log = logging.getLogger(__name__)

NEVER_CHANNELS = ("label", "anomaly", "changepoint")


@dataclass(frozen=True)
class Excerpt:
    """What one table says about one node, or one of its channels. Frames are indexed by line."""

    source: str
    node: str | None  # None where no column says
    facts: pd.DataFrame  # whichever of time, truth and label the table has
    values: pd.DataFrame  # a column a channel
    units: dict[str, str] = field(default_factory=dict[str, str])
    timing: Timing = "together"
    station: str = ""  # these two are the table's `Hints`
    editions: tuple[str, ...] = ()


def split_table(table: Table, options: DataOptions) -> list[Excerpt]:
    table, hints = _without_ignored_rows(table, options), table.hints
    options = replace(options, missing=(*options.missing, *hints.missing))
    cells = table.cells
    if cells.empty:
        return []
    ignored = find_columns(cells, options.ignore)
    ignored += [name for name, channel in hints.names.items() if channel in options.ignore]
    node, channel, label, truth = (
        next((found for found in find_columns(cells, [name]) if found not in ignored), None)
        for name in (
            options.node_column or hints.node or "node",
            options.channel_column,
            options.label,
            options.truth,
        )
    )
    marks = [name for name in cells.columns if name.casefold() in NEVER_CHANNELS]
    taken = [*ignored, *marks, *hints.used, node, channel, label, truth]
    if dropped := [name for name in hints.dropped if name in cells and name not in taken]:
        log.info("%s: dropped the bookkeeping in %s", table.source, ", ".join(map(repr, dropped)))
    free = [name for name in cells.columns if name not in (*taken, *dropped)]
    time = time_columns(table, free, options)
    free = [name for name in free if name not in time]
    homes = wide_columns(table, free, options.wide) if options.wide else None
    if homes and node:
        raise InputError(f"{table.source} has a node column, so --wide does not apply to it.")

    text = _joined(cells[time]) if time else None
    written = None if text is None else read_times(table, text, options)
    keys = Keys((node,) if node else (), channel)
    keys = keys if homes else find_keys(table, free, written, keys)
    naming = [*keys.nodes, *filter(None, [keys.channel])]
    facts = pd.DataFrame(index=cells.index)
    if text is not None and written is not None:
        series = joined_names(cells[naming]) if naming else pd.Series("", cells.index)
        facts["time"] = in_utc(table, text, written, series, options)
        table = _without(table, text[facts["time"].isna()], _no_time(options), options)
    elif empty := cells.index[-1] - cells.index[0] + 1 - len(cells):
        log.warning("%s: %d empty rows do not count as periods", table.source, empty)
    for key in naming:
        names, role = table.cells[key], "channel" if key == keys.channel else "node"
        table = _without(table, names[names.isna()], f"names no {role}.", options)
    facts = facts.loc[table.cells.index]
    if label:
        facts["label"] = table.cells[label]
    if truth:
        facts["truth"] = _truth(table, truth, options)

    free = [name for name in free if name not in (*naming, keys.unit)]
    whole = Excerpt(
        table.source, None, facts, facts[[]], {}, hints.timing, hints.station, hints.editions
    )
    if homes:
        return list(_by_pattern(table, whole, homes, options))
    if keys.channel:
        return list(_by_series(table, whole, keys, free, options))
    return list(_by_node(table, whole, keys, free, options)) if len(facts) else []


def _by_pattern(
    table: Table, whole: Excerpt, homes: dict[str, tuple[str, str]], options: DataOptions
) -> Iterator[Excerpt]:
    values = read_numbers(table, list(homes), options)
    for node in dict.fromkeys(homes[name][0] for name in values.columns):
        own = {name: homes[name][1] for name in values.columns if homes[name][0] == node}
        units = {own[name]: unit for name, unit in table.hints.units.items() if name in own}
        yield replace(whole, node=node, values=values[list(own)].rename(columns=own), units=units)


def _by_node(
    table: Table, whole: Excerpt, keys: Keys, columns: list[str], options: DataOptions
) -> Iterator[Excerpt]:
    nodes = joined_names(table.cells[list(keys.nodes)]) if keys.nodes else None
    values = without_row_numbers(table, read_numbers(table, columns, options), nodes)
    names, units = table.hints.names, table.hints.units
    units = {names.get(name, name): unit for name, unit in units.items()}
    values = values.rename(columns=names)
    if nodes is None:
        yield replace(whole, values=values, units=units)
        return
    for name, rows in nodes.groupby(nodes).indices.items():
        own = {"facts": whole.facts.iloc[rows], "values": values.iloc[rows]}
        yield replace(whole, node=from_text(str(name)), units=units, **own)


def _by_series(
    table: Table, whole: Excerpt, keys: Keys, columns: list[str], options: DataOptions
) -> Iterator[Excerpt]:
    """Each series is read as a column of its own, since one may hold numbers and another words."""
    cells = table.cells
    if keys.value and (rest := [name for name in columns if name != keys.value]):
        log.warning("%s: dropped %s beside %r", table.source, ", ".join(rest), keys.value)
    nodes = joined_names(cells[list(keys.nodes)]) if keys.nodes else pd.Series("", cells.index)
    series = pd.DataFrame({"node": nodes, "channel": cells[str(keys.channel)].astype(str)})
    timing = "changes" if whole.timing == "changes" else "apart"
    for _, rows in series.groupby(["node", "channel"], sort=False):
        node, channel = (from_text(str(name)) for name in rows.iloc[0])
        names = {keys.value: channel} if keys.value else {c: f"{channel} {c}" for c in columns}
        own = cells.loc[rows.index]
        readings = replace(table, cells=own[list(names)].rename(columns=names))
        values = read_numbers(readings, list(names.values()), options)
        units = own[keys.unit].dropna().drop_duplicates() if keys.unit else pd.Series()
        if len(units) > 1:
            raise table.error(units.iloc[1:], f"is a second unit of {channel!r}. Convert it.")
        yield replace(
            whole,
            node=node or None,
            facts=whole.facts.loc[rows.index],
            values=values,
            units={channel: str(units.iloc[0])} if len(units) else {},
            timing=timing,
        )


def _without_ignored_rows(table: Table, options: DataOptions) -> Table:
    """Where nodes and channels are named in cells, --ignore drops their rows."""
    cells = table.cells
    if not (names := [name for name in options.ignore if not find_columns(cells, [name])]):
        return table
    return replace(table, cells=cells[~cells.select_dtypes("str").isin(names).any(axis="columns")])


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
    return replace(table, cells=table.cells.drop(bad.index))


def _truth(table: Table, name: str, options: DataOptions) -> "pd.Series[bool]":
    marks = read_numbers(table, [name], options).get(name)
    cells = table.cells[name].dropna()
    if marks is None or (marks < 0).any():
        wrong = cells if marks is None else cells[marks < 0]
        raise table.error(wrong, "cannot be --truth, which is 0 if normal and above 0 if not.")
    return marks > 0
