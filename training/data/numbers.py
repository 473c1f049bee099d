"""Read a table's columns as numbers, with one decimal mark for the whole table."""

import logging
import re
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...core.arrays import Floats
from .options import DataOptions
from .table import BLANKS, Table

log = logging.getLogger(__name__)

SWITCHES = {"true": "1", "on": "1", "yes": "1", "false": "0", "off": "0", "no": "0"}
_SPACES = " '’\u00a0\u202f"  # noqa: RUF001


def _number(mark: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)"
    return rf"[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity|nan)"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark


def read_numbers(table: Table, names: list[str], options: DataOptions) -> pd.DataFrame:
    """The named columns as floats, less those that hold only text."""
    cells = table.cells
    texts = {
        name: _spelled_plainly(cells[name], options.missing)
        for name in names
        if not is_numeric_dtype(cells[name])
    }
    mark = options.decimal or _decimal_mark(table, list(texts.values()))
    markers = _marker_values(options.missing)
    columns: dict[str, Floats] = {}
    for name in names:
        column = _parse(table, texts[name], mark) if name in texts else cells[name]
        if column is None:
            example = cells[name].dropna().iloc[0]
            log.warning("%s: dropped %r, which holds text such as %r", table.source, name, example)
        else:
            values = column.reindex(cells.index).to_numpy(float, na_value=np.nan)
            columns[name] = np.where(np.isin(values, markers), np.nan, values)
    return pd.DataFrame(columns, index=cells.index, copy=False)


def _marker_values(markers: tuple[str, ...]) -> list[float]:
    """Markers that are numbers match by value, so -200 covers -200,0."""
    values: list[float] = []
    for marker in markers:
        with suppress(ValueError):
            values.append(float(marker.replace(",", ".")))
    return values


def _spelled_plainly(cells: "pd.Series[str]", missing: tuple[str, ...]) -> "pd.Series[str]":
    """The cells that hold something, with switches as 0 and 1 and no unit that all share."""
    cells = cells[~cells.isin([*BLANKS, *missing])].dropna().str.replace("−", "-")
    if cells.empty:
        return cells
    if cells.iloc[0].lower() in SWITCHES:
        return cells.str.lower().replace(SWITCHES)
    unit = re.fullmatch(r"[-+]?[\d.,]+( ?[%°]\w{0,2}| [^\W\d]\S{0,4})", cells.iloc[0])
    return cells.str.removesuffix(unit[1]) if unit else cells


def _decimal_mark(table: Table, columns: list["pd.Series[str]"]) -> str:
    """The mark that some cell proves: 2,5 can only be a fraction, while 2,500 can be either."""
    commas = [cells[cells.str.contains(",", regex=False)] for cells in columns]
    commas = [cells[_fits(cells, ".") | _fits(cells, ",")] for cells in commas]
    if not any(len(cells) for cells in commas):
        return "."

    def proven(mark: str, other: str) -> bool:
        return any((_fits(cells, mark) & ~_fits(cells, other)).any() for cells in columns)

    if proven(",", "."):
        # One stray 2,5 must not make a thousand times more of every 1.234.
        if any(cells.str.contains(".", regex=False).any() for cells in commas):
            return ","
        doubts = [cells[cells.str.fullmatch(r"[-+]?\d+\.\d{3}")] for cells in columns]
    else:
        doubts = [] if proven(".", ",") else commas
    for cells in doubts:
        if len(cells):
            raise table.error(cells, "may be a fraction or thousands. Give --decimal ',' or '.'.")
    return "," if doubts else "."


def _fits(cells: "pd.Series[str]", mark: str) -> "pd.Series[bool]":
    return cells.str.fullmatch(NUMBER[mark], case=False)


def _parse(table: Table, cells: "pd.Series[str]", mark: str) -> "pd.Series[float] | None":
    fits, other = _fits(cells, mark), "," if mark == "." else "."
    if len(bad := cells[~fits]):
        if _fits(bad, other).any():
            problem = f"does not fit the decimal mark {mark!r}. Give --decimal, or --ignore it."
            raise table.error(bad[_fits(bad, other)], problem)
        if not fits.any():
            return None
        raise table.error(
            bad, "is not a number. Declare it with --missing, or --ignore the column."
        )
    plain = cells.str.replace(f"[{other}{_SPACES}]", "", regex=True).str.replace(",", ".")
    return plain.astype("float64[pyarrow]")
