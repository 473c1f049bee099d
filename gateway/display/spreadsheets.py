"""Readings, scores and incidents as CSV."""

import csv
import io
from collections.abc import Iterable
from functools import partial
from typing import TextIO

import msgspec
import numpy as np
from sqlalchemy import func, select

from ...core.arrays import Floats, Singles
from ...core.times import iso
from ..results import Scores
from ..store import History, schema
from ..store.feedback import Verdict


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe stops it."""
    return f"'{cell}" if cell.lstrip("'").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`, and leaves any other apostrophe alone."""
    bare = cell.removeprefix("'")
    return bare if as_text(bare) == cell else cell


def write_scores(blocks: Iterable[Scores], out: TextIO) -> None:
    out.write("time,node,node_score,network_score\n")
    for block in blocks:
        rows, node = block.rows, _line([block.node])[:-1]
        columns = (
            iso(rows["time"].astype(np.int64)),
            *(_numbers(rows[name], "%.7g") for name in ("node_score", "network_score")),
        )
        out.writelines(
            f"{time},{node},{own},{network}\n" for time, own, network in zip(*columns, strict=True)
        )


def write_readings(history: History, out: TextIO) -> None:
    """A long table that `train` and `backtest` read."""
    # A running gateway adds more meanwhile, perhaps with channels that the header would lack.
    (last,) = history.rows(select(func.coalesce(func.max(schema.batches.c.id), 0)))
    so_far = partial(history.batches, where=schema.batches.c.id <= last[0])
    names = list(dict.fromkeys(name for _, batch in so_far() for name in batch.reports.channels))
    out.write(_line(["time", "node", *names]))
    for node, batch in so_far():
        readings, cell = batch.reports.readings, _line([node])[:-1]
        own = dict(zip(batch.reports.channels, readings["values"].T, strict=True))
        columns = [
            _numbers(own[name], "%r") if name in own else [""] * len(readings) for name in names
        ]
        times = iso(readings["time"].astype(np.int64))
        out.writelines(
            ",".join([time, cell, *values]) + "\n"
            for time, *values in zip(times, *columns, strict=True)
        )


def write_incidents(verdicts: Iterable[Verdict], out: TextIO) -> None:
    fields = ["id", "opened", "closed", "nodes", "channels", "scope", "kind", "confidence", "late"]
    fields += ["acknowledged", "false", "accepted", "corrected_kind", "note", "severity", "ending"]
    table = csv.writer(out, lineterminator="\n")
    table.writerow(fields)
    for verdict in verdicts:
        plain = msgspec.to_builtins(verdict)
        plain |= {"corrected_kind": verdict.kind, **plain["incident"]}
        plain |= {name: ";".join(plain[name]) for name in ("nodes", "channels")}
        cells = (plain[name] for name in fields)
        table.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in cells])


def _numbers(values: Floats | Singles, style: str) -> list[str]:
    return [style % value if value == value else "" for value in values.tolist()]


def _line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(as_text, cells))
    return line.getvalue()
