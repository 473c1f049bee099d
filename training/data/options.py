"""What a user can say about their data. Each field is the command-line option of that name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class DataOptions:
    # What the columns are. Names match in any case.
    label: str | None = None  # the site's state
    truth: str | None = None  # known anomalies
    ignore: tuple[str, ...] = ()
    node_column: str | None = None
    channel_column: str | None = None  # of a table with a row for each value
    node: str | None = None  # the one node of all tables that have no node column
    wide: str | None = None  # a regular expression with the groups `node` and `channel`

    # Time
    time_column: tuple[str, ...] = ()  # one, or a date and a time of day
    period: int | None = None  # microseconds
    timezone: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None  # strptime codes, or the unit of numbers
    repeats: Literal["first", "last", "mean"] | None = None
    exclude: tuple[str, ...] = ()  # each FROM..TO

    # How the files are written
    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    skip_bad_rows: bool = False

    site: str | None = None  # of a gateway's store that has several
    data_dir: Path | None = None  # holds the UCI sets, which are otherwise downloaded
