"""What the comparisons share: their options, a CPU clock, and tables with a spread."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

T = TypeVar("T")
Row = dict[str, object]


@dataclass(frozen=True)
class Run:
    data: Path
    out: Path
    seeds: range
    # The data that settings are chosen on, in place of the data that is reported.
    check: bool

    def keep(self, name: str, rows: Sequence[Row]) -> pd.DataFrame:
        """Save every single measurement, and return them as a table."""
        table = pd.DataFrame(rows)
        table.to_csv(self.out / f"{name}.csv", index=False)
        return table


def timed(work: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """The result, and the seconds of CPU that it took."""
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def show_by(title: str, table: pd.DataFrame, value: str, across: str, digits: int = 3) -> None:
    """A line for each method, a column for each value of `across`, and their mean."""
    cells = table.pivot_table(value, ["method", "seed"], across, sort=False)
    _show(title, cells.assign(mean=cells.mean(axis=1)), digits)


def show(title: str, table: pd.DataFrame, values: Sequence[str], digits: int = 3) -> None:
    """A line for each method, and a column for each of the `values`."""
    _show(title, table.groupby(["method", "seed"], sort=False)[list(values)].mean(), digits)


def _show(title: str, cells: pd.DataFrame, digits: int) -> None:
    """Print Markdown: each cell's mean over the seeds, and its standard deviation."""
    print(f"\n{title}\n\n| | {' | '.join(map(str, cells.columns))} |")
    print("|---" * (1 + len(cells.columns)) + "|")
    for method, seeds in cells.groupby("method", sort=False):
        texts = [
            f"{mean:.{digits}f}" + (f" ± {spread:.{digits}f}" if len(seeds) > 1 else "")
            for mean, spread in zip(seeds.mean(), seeds.std(), strict=True)
        ]
        print(f"| {method} | {' | '.join(texts)} |", flush=True)
