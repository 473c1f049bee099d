"""Cleaned series as tables: one with a row for each value, and one in the shape of the input."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...gateway.cleaning.series import COLUMNS, Series
from ...gateway.cleaning.spreadsheet import csv_text
from ...gateway.display.spreadsheets import as_text
from ...training.data import DataOptions
from ...training.data.columns import find_columns, time_columns, wide_columns
from ...training.data.excerpts import split_table
from ...training.data.table import Table

HEAD = 5000  # rows of a table, which show its shape


def long_frame(series: Series) -> pd.DataFrame:
    alike = np.zeros(len(series.times), np.int64)
    columns = (
        pd.to_datetime(series.times, unit="us", utc=True),
        pd.Index([series.node]).take(alike),
        pd.Index([series.channel.name]).take(alike),
        series.values,
        series.flags,
        pd.Index(list(series.wordings)).take(series.reasons),
        series.estimates,
        series.low,
        series.high,
    )
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def write_long(site: Sequence[Series], path: Path) -> None:
    """One channel at a time, since the whole table would take far more memory than the series."""
    if _is_parquet(path):
        as_arrow = cast(Any, pa).Table.from_pandas
        with pq.ParquetWriter(path, as_arrow(long_frame(site[0])).schema) as file:
            for series in site:
                file.write_table(as_arrow(long_frame(series)))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_text(site))


@dataclass(frozen=True)
class Shape:
    """How a table lays out its readings. By default it has a row for each node and time."""

    time: str = "time"
    node: str | None = "node"  # the column, if there is one
    channel: str | None = None  # the column, where each value has its own row
    wide: dict[tuple[str, str], str] = field(default_factory=dict[tuple[str, str], str])

    @classmethod
    def of(cls, table: Table, options: DataOptions) -> Self:
        table = replace(table, cells=table.cells.head(HEAD))
        names, excerpts = list(table.cells.columns), split_table(table, options)
        times = time_columns(table, names, options)
        time = times[0] if len(times) == 1 else "time"
        if options.wide:
            homes = wide_columns(table, [name for name in names if name not in times], options.wide)
            return cls(time, None, wide={home: name for name, home in homes.items()})
        node, channel = (
            next(iter(find_columns(table.cells, [name])), name)
            for name in (options.node_column or "node", options.channel_column or "channel")
        )
        long = any(one.timing != "together" and one.values.shape[1] == 1 for one in excerpts)
        named = any(one.node for one in excerpts)
        return cls(time, node if named else None, channel if long else None)

    def frame(self, site: Sequence[Series]) -> pd.DataFrame:
        """The estimates, which are the values themselves where those are good."""
        nodes: dict[str, dict[str, pd.Series[float]]] = {}
        for one in site:
            times = pd.to_datetime(one.times, unit="us", utc=True).rename(self.time)
            nodes.setdefault(one.node, {})[one.channel.name] = pd.Series(one.estimates, times)
        if self.wide:
            columns = {(n, c): values for n, own in nodes.items() for c, values in own.items()}
            order = dict.fromkeys(key for key in (*self.wide, *columns) if key in columns)
            named = {self.wide.get(key, "/".join(key)): columns[key] for key in order}
            return pd.DataFrame(named).reset_index()
        keys = [self.time, self.node or "node", *filter(None, [self.channel])]
        parts = {
            node: pd.concat(own, names=keys[2:]).to_frame("value")
            if self.channel
            else pd.DataFrame(own)
            for node, own in nodes.items()
        }
        whole = pd.concat(parts, names=keys[1:2]).reorder_levels(keys).sort_index().reset_index()
        return whole if self.node or len(nodes) > 1 else whole.drop(columns="node")


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    if _is_parquet(path):
        frame.to_parquet(path, index=False)
    else:
        texts = {name: frame[name].map(as_text) for name in frame.select_dtypes("str").columns}
        frame.assign(**texts).rename(columns=as_text).to_csv(path, index=False)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
