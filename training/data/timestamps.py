"""Read a column of times, however they are spelled."""

import logging
import re
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.times import DAY, EARLIEST, LATEST, MINUTE, SECOND
from .options import DataOptions
from .table import Table

log = logging.getLogger(__name__)

UNITS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 1e-3, "excel": DAY}
EXCEL_EPOCH = 25569  # the number that a spreadsheet gives 1970-01-01
PLAUSIBLE = (631_152_000 * SECOND, 4_102_444_800 * SECOND)  # 1990 to 2100: one unit fits at most

_NUMBER = r"\d+([.,]\d+)?([eE]\+?\d+)?"
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?"
_SHORT_DATE = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b,?"
_ORDERS = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2", "ymd": r"\1-\2-\3"}
_NAMED_MONTH = r"(?i)\d\d?[ -][a-z]{3,9}\.?,?[ -]\d{2,4}([ ,T]|$)|[a-z]{3,9}\.? \d\d?,? .*\d{4}"
_ZONED = r"\d[T ].*\d ?(?:[AP]M ?)?(?:[Zz]|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)$"
_RESPELLINGS = {
    r" (\d\d?)\.(\d\d)\.(\d\d)\b": r" \1:\2:\3",
    r"(:\d\d),(\d+)": r"\1.\2",
    r" ?(?:UTC|GMT)([-+])(\d)\b": r"\g<1>0\2",
    r" ?(?:UTC|GMT)([-+])": r"\1",
    r" ?(?:UTC|GMT|z)$": "Z",
    r"\s+|\u202f": " ",
}


def read_times(
    table: Table, cells: "pd.Series[str]", options: DataOptions
) -> "pd.Series[pd.Timestamp]":
    """The times, as written where they state no zone, and NaT for cells that hold none."""
    codes, _ = pd.factorize(cells, use_na_sentinel=False)  # nodes share their times
    distinct = cells[~pd.Series(codes).duplicated().to_numpy()]
    if _are_numbers(distinct, options):
        moments = _from_numbers(table, distinct, options.time_format)
    else:
        moments = _from_text(table, distinct, options)
    printable = moments.astype(np.int64).between(EARLIEST, LATEST)
    return moments.where(printable).iloc[codes].set_axis(cells.index)


def in_utc(
    table: Table,
    cells: "pd.Series[str]",
    times: "pd.Series[pd.Timestamp]",
    series: "pd.Series[str]",
    options: DataOptions,
) -> "pd.Series[pd.Timestamp]":
    """Apply the zone to what `read_times` made of the cells. Each series has its own clock."""
    offset = _stated_offset(table, str(cells.name), options)
    if not options.timezone and not offset:
        return times
    if _are_numbers(cells, options):
        local = options.time_format == "excel"
    elif options.time_format:
        local = "%z" not in options.time_format.lower()
    else:
        local = ~cells.str.contains(_ZONED)
    wall, times = times.notna() & local, times.copy()
    if offset is not None:
        return times.mask(wall, times - pd.Timedelta(microseconds=offset))
    for _, clock in times[wall].groupby(series[wall]):
        times.loc[clock.index] = _to_utc(clock, ZoneInfo(options.timezone or "UTC"))
    return times


def _stated_offset(table: Table, name: str, options: DataOptions) -> int | None:
    """The offset from UTC that the format or the column's name states, as in `Time, GMT-07:00`."""
    if stated := re.search(r"(?i)\b(?:UTC|GMT)(?: ?([-+])(\d\d?):?(\d\d)?)?\b", name):
        sign, hours, minutes = stated.groups("0")
        return (60 * int(hours) + int(minutes)) * MINUTE * (-1 if sign == "-" else 1)
    if not options.timezone and (zone := re.search(r"\(([A-Z]{2,4}T\b.*|.+ Time)\)", name)):
        message = "%s: %r names no offset, so its times are taken as UTC. Give --timezone."
        log.warning(message, table.source, zone[1])
    return table.hints.offset


def _are_numbers(cells: "pd.Series[str]", options: DataOptions) -> bool:
    """Whether the cells count from an epoch. 202701021000 is a number too, but spells a date."""
    if options.time_format:
        return options.time_format in UNITS
    cells = cells.dropna()
    numeric = cells.head(100).str.fullmatch(_NUMBER).mean() > 0.5
    return bool(numeric and not cells.str.fullmatch(_COMPACT).all())


def _from_numbers(
    table: Table, cells: "pd.Series[str]", unit: str | None
) -> "pd.Series[pd.Timestamp]":
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    if unit is None:
        typical, (low, high) = numbers.median(), PLAUSIBLE
        fitting = (name for name in ("s", "ms", "us", "ns") if low < typical * UNITS[name] < high)
        stated = re.search(r"[ _(\[]([mun]?s)[)\]]?$", str(cells.name))
        unit = next(fitting, stated and stated[1])
    if unit is None:
        raise table.error(cells, f"has no clear unit. Give --time-format {'|'.join(UNITS)}.")
    micros = (numbers - EXCEL_EPOCH * (unit == "excel")) * UNITS[unit]
    micros = micros.round(-3 if unit == "excel" else 0)  # spreadsheets keep milliseconds
    known = micros[micros.between(EARLIEST, LATEST)].astype(np.int64)
    return known.astype("datetime64[us]").reindex(cells.index)


def _from_text(
    table: Table, cells: "pd.Series[str]", options: DataOptions
) -> "pd.Series[pd.Timestamp]":
    """Times with an offset come out in UTC, and the others as written."""
    if options.time_format:
        try:
            return _parse(cells, options.time_format)
        except (ValueError, re.error) as error:
            raise InputError(f"--time-format {options.time_format!r}: {error}") from error
    with suppress(ValueError):  # arrow is far faster, but takes only plain ISO 8601 with no zone
        return cells.astype("timestamp[us][pyarrow]").astype("datetime64[us]")
    if (moments := _parse(cells, "ISO8601")).notna().all():
        return moments
    text = cells.str.replace(r"^(\d{8})(\d{2,6})$", r"\1T\2", regex=True)
    for spelling, plain in _RESPELLINGS.items():
        text = text.str.replace(spelling, plain, regex=True)
    short = text.str.match(_SHORT_DATE)
    orders = [options.date_order] if options.date_order else _possible_orders(text[short])
    readings = {order: _in_order(text, order) for order in orders}
    most = max(reading.count() for reading in readings.values())
    best = {order: reading for order, reading in readings.items() if reading.count() == most}
    # Read in the wrong order, a recording leaps by a month or a year at midnight.
    unbroken = {order: reading for order, reading in best.items() if _is_unbroken(reading)}
    first, *others = (best := unbroken or best).values()
    for other in others:
        if (differ := (first != other) & short & (first.notna() | other.notna())).any():
            raise table.error(cells[differ], f"is ambiguous. Give --date-order {'|'.join(best)}.")
    return first


def _possible_orders(dates: "pd.Series[str]") -> list[str]:
    if dates.str.match(r"\d+\.").all():  # no country writes dotted dates month first
        return ["dmy"]
    return list(_ORDERS) if dates.str.match(r"\d\d\D\d\d\D\d\d\b").all() else ["dmy", "mdy"]


def _in_order(text: "pd.Series[str]", order: str) -> "pd.Series[pd.Timestamp]":
    text = text.str.replace(_SHORT_DATE, _ORDERS[order], regex=True)
    text = text.str.replace(r"^([7-9]\d-\d)", r"19\1", regex=True)
    text = text.str.replace(r"^(\d\d-\d)", r"20\1", regex=True)
    text = text.str.replace(r"^(\d{4})[/.](\d\d?)[/.]", r"\1-\2-", regex=True)
    moments = _parse(text, "ISO8601")
    for spelling in "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S.%f %p":
        moments = moments.fillna(_parse(text[moments.isna()], spelling))
    # The lenient parser swaps day and month and invents what is absent, so it sees only these.
    named = text[moments.isna()]
    return moments.fillna(_parse(named[named.str.count(_NAMED_MONTH) > 0], "mixed"))


def _parse(text: "pd.Series[str]", spelling: str) -> "pd.Series[pd.Timestamp]":
    text = text.mask(text.isin(["now", "today"]))  # pandas would look at the clock
    moments = pd.to_datetime(text, format=spelling, errors="coerce", utc=True)
    return moments.dt.tz_localize(None).dt.as_unit("us")


def _is_unbroken(moments: "pd.Series[pd.Timestamp]") -> bool:
    return bool(moments.sort_values().diff().max() < pd.Timedelta(days=1))


def _to_utc(clock: "pd.Series[pd.Timestamp]", zone: ZoneInfo) -> "pd.Series[pd.Timestamp]":
    """One node's wall-clock times. The order of rows tells apart an hour that came twice."""
    if clock.iloc[0] > clock.iloc[-1]:
        clock = clock.iloc[::-1]
    try:
        zoned = clock.dt.tz_localize(zone, ambiguous="infer", nonexistent="NaT")
    except ValueError:
        zoned = clock.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    return zoned.dt.tz_convert(None)
