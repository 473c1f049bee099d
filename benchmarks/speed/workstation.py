"""python benchmarks/speed/workstation.py [--days N]: `train` and `backtest` as whole commands.

The site has 30 nodes of 4 channels at 1 Hz, with a CSV file for each node.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv

from oddmote.core.times import DAY, HOUR, SECOND
from oddmote.training.data import Recording
from oddmote.training.data.plant import generate_plant

NODES = 30
BACKTEST_HOURS = (1, 10)


def write(recording: Recording, folder: Path) -> int:
    folder.mkdir()
    rng = np.random.default_rng(0)
    for node, track in recording.tracks.items():
        columns = {"time": (track.times // SECOND).astype("datetime64[s]")}
        columns |= dict(zip(track.channels, track.values.T, strict=True))
        columns["co2"] = rng.normal(30 * track.values[:, 0], 5).round()
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{node}.csv")
    return sum(len(track.times) for track in recording.tracks.values())


def measure(*args: object) -> tuple[float, float]:
    """A command's CPU seconds, and its peak memory in MB."""
    command = [sys.executable, "-P", "-m", "oddmote.cli", *map(str, args)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{args[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


@click.command()
@click.option("--days", default=7.0, help="Of training data.")
def main(days: float) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        plant = generate_plant(NODES, days + max(BACKTEST_HOURS) / 24, seed=0, period=SECOND)
        end = plant.start + round(days * DAY)
        rows = write(plant.between(plant.start, end), folder / "training")
        reports = {
            hours: write(plant.between(end, end + hours * HOUR), folder / f"{hours}h")
            for hours in BACKTEST_HOURS
        }
        del plant

        seconds, memory = measure("train", folder / "training", "--out", folder / "model")
        print(f"train, {rows:,} readings: {seconds:.0f} CPU s, {memory:,.0f} MB", flush=True)
        for hours, count in reports.items():
            options = "--bundle", folder / "model", "--out", folder / "out"
            seconds, memory = measure("backtest", folder / f"{hours}h", *options)
            incidents = len((folder / "out" / "incidents.jsonl").read_text().splitlines())
            print(
                f"backtest, {count:,} reports: {count / seconds:,.0f} a CPU second, "
                f"{memory:,.0f} MB, {incidents} incidents",
                flush=True,
            )


if __name__ == "__main__":
    main()
