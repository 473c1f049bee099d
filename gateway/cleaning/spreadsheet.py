"""Cleaned series as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

import numpy as np

from ...core.arrays import Floats
from ...core.times import EARLIEST, LATEST, iso
from ..display.spreadsheets import as_text
from .series import COLUMNS, Series

ROWS = 1 << 16  # that are turned into text at once


def csv_text(site: Iterable[Series], start: int = EARLIEST, stop: int = LATEST) -> Iterator[str]:
    """Piece by piece, the rows from `start` up to `stop`, one channel after another."""
    yield ",".join(COLUMNS) + "\n"
    for series in site:
        names = _cells(series.node, series.channel.name)
        reasons = [reason and _cells(reason) for reason in series.wordings]
        first, last = series.times.searchsorted([start, stop]).tolist()
        for row in range(first, last, ROWS):
            rows = slice(row, min(row + ROWS, last))
            numbers = (series.values, series.estimates, series.low, series.high)
            columns = zip(
                iso(series.times[rows]),
                series.flags[rows].tolist(),
                series.reasons[rows].tolist(),
                *_numbers(np.array([one[rows] for one in numbers])),
                strict=True,
            )
            yield "".join(
                f"{time},{names},{value},{flag},{reasons[reason]},{estimate},{low},{high}\n"
                for time, flag, reason, value, estimate, low, high in columns
            )


def _numbers(table: Floats) -> list[list[str]]:
    """Most numbers occur several times, and each is spelled only once."""
    distinct, places = np.unique(table, return_inverse=True)
    spelled = [repr(number) if number == number else "" for number in distinct.tolist()]
    return np.array(spelled, object)[places].tolist()


def _cells(*texts: str) -> str:
    csv.writer(line := io.StringIO()).writerow(map(as_text, texts))
    return line.getvalue().removesuffix("\r\n")
