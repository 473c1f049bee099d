"""Turn a file of delimited text, Excel or Parquet into named columns."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from python_calamine import CalamineError

from ...core.errors import InputError, suggestion
from ...gateway.display.spreadsheets import from_text
from .files import File
from .header import (
    SERIES,
    Row,
    find_header,
    is_bare_series,
    text_columns,
    usual_width,
    with_row_names,
)
from .options import DataOptions

log = logging.getLogger(__name__)

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".log", ".parquet", *SPREADSHEETS)
# The comma and the space come last because they also occur inside numbers and times.
DELIMITERS = "\t;|, "
HEAD = 400  # lines searched for the header; titles may fill half of them
BLANKS = ("", "NaN", "nan", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "--")
# Asked for `str`, pandas makes an object of each cell, which takes longer than all the rest.
_RAW_TEXT = "large_string[pyarrow]"


# Whether a row has all of a node's channels, may have only some, or tells of a change in one.
Timing = Literal["together", "apart", "changes"]


@dataclass(frozen=True)
class Hints:
    """What a known format says about its table. Columns that it names need not be there."""

    time: str | None = None  # the column
    offset: int | None = None  # of its times from UTC
    node: str | None = None  # the column
    station: str = ""  # the name of the node, where no column has it
    editions: tuple[str, ...] = ()  # what may tell one station's overlapping tables apart
    used: tuple[str, ...] = ()  # columns that only describe the series
    dropped: tuple[str, ...] = ()  # columns of bookkeeping, of which the user is told
    names: Mapping[str, str] = field(default_factory=dict[str, str])  # of channels, by column
    units: Mapping[str, str] = field(default_factory=dict[str, str])  # by column
    missing: tuple[str, ...] = ()
    timing: Timing = "together"


@dataclass(frozen=True)
class Table:
    source: str
    cells: pd.DataFrame  # indexed by line; a column holds numbers or stripped text
    titles: Sequence[Row] = ()  # the rows above the header
    hints: Hints = field(default_factory=Hints)

    def error(self, cells: "pd.Series[str]", problem: str) -> InputError:
        """Blame the first of `cells`, which are part of a column."""
        value = "an empty cell" if pd.isna(cells.iloc[0]) else repr(str(cells.iloc[0]))
        place = f"{self.source}, line {cells.index[0]}"
        return InputError(f"{place}: {value} in column {cells.name!r} {problem}")


def read_table(file: File, data: bytes, options: DataOptions) -> Table:
    source, suffix = file.source, file.name.suffix.lower()
    try:
        if suffix == ".parquet":
            titles, cells = [], _parquet(data, options)
        elif suffix in SPREADSHEETS:
            titles, cells = _delimited(_sheet_as_csv(data, options.sheet), "utf-8", ",", options)
        else:
            titles, cells = _delimited(data, options.encoding, DELIMITERS, options)
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {options.encoding.removesuffix('-sig')} text. "
            "Give its --encoding, such as cp1252 or utf-16."
        ) from error
    except (ValueError, LookupError, OSError, csv.Error, CalamineError) as error:
        raise InputError(f"{source}: {str(error).rpartition('C error: ')[2].strip()}") from error
    return Table(source, _tidy(cells, source).rename(columns=from_text), titles)


def _parquet(data: bytes, options: DataOptions) -> pd.DataFrame:
    cells = pd.read_parquet(BytesIO(data))
    cells = cells.reset_index(drop=cells.index.names == [None] and is_numeric_dtype(cells.index))
    cells = cells.rename(columns=str).set_axis(range(1, len(cells) + 1))
    return cells.astype(dict.fromkeys(text_columns(list(cells.columns), options), str))


def _sheet_as_csv(data: bytes, sheet: str | None) -> bytes:
    book = pd.read_excel(
        BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    names = [name for name, cells in book.items() if not cells.empty]
    if sheet is None and len(names) > 1:
        raise InputError(f"it has the sheets {', '.join(map(repr, names))}. Pick one with --sheet.")
    if sheet is not None and sheet not in book:
        raise InputError(f"it has no sheet {sheet!r}. {suggestion(sheet, book)}")
    return book[sheet or (names or list(book))[0]].to_csv(header=False, index=False).encode()


def _delimited(
    data: bytes, encoding: str, delimiters: str, options: DataOptions
) -> tuple[list[Row], pd.DataFrame]:
    """The titles and the cells."""
    head = list(islice(TextIOWrapper(BytesIO(data), encoding), HEAD))
    delimiter, rows, header = _layout(head, delimiters)
    names = rows[header] if header >= 0 else SERIES
    positions = [str(position) for position in range(max(map(len, rows[max(header, 0) :])))]
    # Where rows are counted to make times, a row of NaN must stay distinct from an empty line.
    blanks = [""] if options.period else list(BLANKS)

    def read(text: list[str]) -> pd.DataFrame:
        cells = pd.read_csv(
            BytesIO(data),
            encoding=encoding,
            sep=r"\s+" if delimiter == " " else delimiter,
            lineterminator=None if b"\n" in data else "\r",  # or an empty first cell is lost
            skiprows=header + 1,
            names=positions,
            dtype=dict.fromkeys(text, _RAW_TEXT),
            na_values={column: [""] if column in text else blanks for column in positions},
            keep_default_na=False,
            skip_blank_lines=False,  # so that rows keep their line numbers
            skipinitialspace=delimiter != "\t",
            low_memory=False,
        )
        return cells.assign(**{column: cells[column].astype(str) for column in text})

    cells = read([positions[names.index(name)] for name in text_columns(names, options)])
    # Beside 2,5 the cell 1.234 is no fraction, so nothing may be taken for a number yet.
    words = (cells[column] for column in positions if cells[column].dtype == "str")
    if options.decimal == "," or any(map(_has_comma_numbers, words)):
        cells = read(positions)
    cells.index += header + 2
    if len(long := cells.iloc[:, len(names) :].dropna(how="all")):
        raise InputError(f"line {long.index[0]} has more cells than the header has names.")
    return rows[: max(header, 0)], cells.iloc[:, : len(names)].set_axis(names, axis="columns")


def _has_comma_numbers(column: "pd.Series[str]") -> bool:
    commas = column[column.str.contains(",", regex=False)]
    return bool(commas.str.match(r"\W*\d[\d. ]*,\d").any())


def _layout(head: list[str], delimiters: str) -> tuple[str, list[Row], int]:
    """The delimiter, the rows that it splits `head` into, and the header's index or -1."""
    text = "".join(head)
    for delimiter in (one for one in delimiters if one in text or one == " "):  # or any blank
        rows = with_row_names(_split(head, delimiter))
        if usual_width(rows) > 1 and (header := find_header(rows)) is not None:
            return delimiter, rows, header
        if is_bare_series(rows):
            return delimiter, rows, -1
    rows = _split(head, delimiters[0])  # a lone column has no delimiter to find
    if (header := find_header(rows)) is not None and not re.search("[;|,]", rows[header][0]):
        return delimiters[0], rows, header
    raise InputError("found no header: a row above the data with a name for each of its cells.")


def _split(lines: list[str], delimiter: str) -> list[Row]:
    if delimiter == " ":
        lines = [re.sub(r"\s+", " ", line).strip() for line in lines]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def _tidy(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    """Strip the text, and drop unnamed columns, empty rows and repeats of the header."""
    columns: dict[str, pd.Series[str]] = {}
    counts = Counter(cells.columns)
    for position, name in enumerate(cells.columns, 1):
        values = cells.iloc[:, position - 1]
        if not is_numeric_dtype(values):
            values = values.astype(str).str.strip()
            if (blank := values == "").any():
                values = values.mask(blank)
        # An unnamed column of text may hold the times: pandas writes its index so.
        if re.fullmatch(r"|Unnamed: \d+", name):
            if values.isna().all():
                continue
            if is_numeric_dtype(values):
                log.warning("%s: dropped column %d, which has no name", source, position)
            else:
                columns[f"column {position}"] = values
        elif counts[name] > 1:
            raise InputError(f"{source}: {counts[name]} columns are called {name!r}. Rename them.")
        else:
            columns[name] = values
    cells = pd.DataFrame(columns, copy=False).dropna(how="all")
    words = [name for name in cells.columns if cells[name].dtype == "str"]
    echoes = np.zeros(len(cells), int)
    for name in words:
        echoes += (cells[name] == name).to_numpy()
    repeats = echoes > cells.shape[1] // 2
    if repeats.any():
        log.warning("%s: dropped %d repeats of the header", source, repeats.sum())
        return cells[~repeats]
    return cells
