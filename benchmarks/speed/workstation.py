"""python benchmarks/speed/workstation.py train|backtest|growth: the workstation, in CPU time.

Commands are timed whole, with their imports and their child processes. Set OMP_NUM_THREADS=1, or
the estimators' idle threads count too.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from oddmote import training
from oddmote.core.manifest import Channel
from oddmote.core.messages import Batch
from oddmote.core.times import DAY, HOUR, SECOND
from oddmote.gateway.store import Journal, open_store
from oddmote.node.agent import LearningAgent
from oddmote.training.data import load
from oddmote.training.data.plant import generate_plant

Tables = dict[str, pd.DataFrame]  # by node
Times = Iterator[tuple[str, float]]  # what was timed, and its CPU seconds


class Size(NamedTuple):
    rows: int  # of each node, a second apart
    nodes: int
    channels: int


SMALL = Size(rows=2000, nodes=6, channels=4)
SIZES = {
    "small": SMALL,
    **{f"10× {axis}": SMALL._replace(**{axis: 10 * n}) for axis, n in SMALL._asdict().items()},
}


def site(size: Size) -> Tables:
    """The generated plant. Channels beyond its three are noisy mixtures of those."""
    rng, tables = np.random.default_rng(0), Tables()
    plant = generate_plant(size.nodes, size.rows * SECOND / DAY, seed=0, period=SECOND)
    for node, track in plant.tracks.items():
        mixtures = track.values @ rng.uniform(-30, 30, (3, size.channels - 3))
        table = pd.DataFrame(np.hstack([track.values, rng.normal(mixtures, 5).round()]))
        tables[node] = table.add_prefix("c").assign(time=(track.times // SECOND).astype("M8[s]"))
    return tables


def write_folder(tables: Tables, folder: str, rows: slice = slice(None)) -> None:
    Path(folder).mkdir()
    for node, table in tables.items():
        columns = pa.Table.from_pandas(table[rows], preserve_index=False)
        pyarrow.csv.write_csv(columns, f"{folder}/{node}.csv")


def write_store(tables: Tables, folder: str) -> None:
    with closing(Journal(open_store(Path(folder), create=True), "site")) as journal:
        for node, table in tables.items():
            values, times = table.drop(columns="time"), table["time"].astype(np.int64) * SECOND
            agent = LearningAgent([*map(Channel, values.columns)])
            for first in range(0, len(table), 10):
                rows = slice(first, first + 10)
                reports = agent.feed(times.to_numpy()[rows], values.to_numpy()[rows])
                journal.record([(node, Batch(0, first, reports))])


def write_hours(**folders: float) -> None:
    """30 nodes of 4 channels, with so many hours in each folder, one after another."""
    ends = np.cumsum([round(hours * HOUR / SECOND) for hours in folders.values()])
    tables = site(Size(ends[-1], nodes=30, channels=4))
    for folder, start, stop in zip(folders, [0, *ends], ends, strict=False):
        write_folder(tables, folder, slice(start, stop))


def apart(work: Callable[..., None], **arguments: float) -> None:
    """In another process, since a command's peak memory starts from that of this one."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work, **arguments).result()


def command(line: str) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MB."""
    arguments = [sys.executable, "-P", "-m", "oddmote.cli", *line.split()]
    with Path("log").open("w") as log:
        child = subprocess.Popen(arguments, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"oddmote {line} failed:\n{Path('log').read_text()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def call(function: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def time_loading(size: Size) -> Times:
    tables = site(size)
    long = pd.concat(tables, names=["node"]).reset_index(level="node").sort_values("time")
    long.to_csv("long.csv", index=False)
    long.to_parquet("long.parquet", index=False)
    long.head(len(long) // 4).to_excel("quarter.xlsx", index=False)  # it is slow to write
    write_folder(tables, "folder")
    write_store(tables, "store")
    yield "pandas.read_csv, to compare", call(lambda: pd.read_csv("long.csv", parse_dates=["time"]))
    for source in ("long.csv", "folder", "long.parquet", "quarter.xlsx", "store"):
        yield f"load {source}", call(load, [source])


def time_commands(size: Size) -> Times:
    tables = site(size._replace(rows=2 * size.rows))
    write_folder(tables, "earlier", slice(size.rows))
    write_folder(tables, "later", slice(size.rows, None))
    replay = "later --bundle model --out out"
    for name, arguments in {
        "train": "earlier --out model",
        "export": "model.ckpt --out again",
        "backtest": replay,
        "backtest --inject": replay,
        "sim --speed max": f"{replay} --http off",
    }.items():
        yield name, command(f"{name} {arguments}")[0]


def time_estimators(size: Size) -> Times:
    """On one node. The GTN's cases are 20 of its rows, classed by whether they rise."""
    if size.nodes != SMALL.nodes:
        return
    table = next(iter(site(size).values())).drop(columns="time").to_numpy()
    cases = table.reshape(-1, 20, size.channels).transpose(0, 2, 1)
    rising = cases[:, 0, -1] > cases[:, 0, 0]
    for name, x, scoring in (
        ("DBNQuarterSphere", table, "decision_function"),
        ("AGNN", table, "decision_function"),
        ("GTN", cases, "predict_proba"),
    ):
        model = getattr(training, name)(random_state=0)
        yield f"{name}.fit", call(model.fit, x, rising)
        yield f"{name}.{scoring}", call(getattr(model, scoring), x)
        yield f"{name}.predict, 100 singly", sum(call(model.predict, [one]) for one in x[:100])


PARTS = {"loading": time_loading, "commands": time_commands, "estimators": time_estimators}


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    context.with_resource(chdir(context.with_resource(TemporaryDirectory())))


@main.command()
@click.option("--days", default=7.0)
def train(days: float) -> None:
    """30 nodes of 4 channels at 1 Hz, with a CSV file for each node."""
    apart(write_hours, earlier=24 * days)
    seconds, memory = command("train earlier --out model")
    print(f"train, {30 * days * DAY / SECOND:,.0f} readings: {seconds:.0f} s, {memory:,.0f} MB")


@main.command()
def backtest() -> None:
    """The same site, trained on a day."""
    hours = {"hour": 1, "ten-hours": 10}
    apart(write_hours, earlier=24, **hours)
    command("train earlier --out model")
    for folder, count in hours.items():
        seconds, memory = command(f"backtest {folder} --bundle model --out out")
        reports = 30 * count * HOUR // SECOND
        print(f"backtest, {reports:,} reports: {reports / seconds:,.0f}/s, {memory:,.0f} MB")


@main.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "demo"]))
def growth(parts: tuple[str, ...]) -> None:
    """Each feature on a small site, and on three that are ten times as large."""

    def row(name: str, *cells: str) -> None:
        print(f"| {name:40} |", *(f"{cell:>16} |" for cell in cells), flush=True)

    print(f"CPU seconds, and their ratio to the small site's: {SMALL}\n")
    row("", *SIZES)
    row("---", *["---:"] * len(SIZES))
    for part in (part for part in parts or PARTS if part in PARTS):
        columns: list[dict[str, float]] = []
        # A first call pays for imports and caches. A command does so every time.
        for size in [SMALL] * (part != "commands") + [*SIZES.values()]:
            with TemporaryDirectory() as folder, chdir(folder):
                columns.append(dict(PARTS[part](size)))
        small, *large = columns[-len(SIZES) :]
        for name, base in small.items():
            cells = (f"{t[name]:.3g} ({t[name] / base:.1f}×)" if t else "" for t in large)
            row(name, f"{base:.3g}", *cells)
    if not parts or "demo" in parts:
        row("demo", f"{command('demo --http off')[0]:.3g}")


if __name__ == "__main__":
    main()
