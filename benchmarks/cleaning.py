"""Cleaning against its peers: `python -m benchmarks.cleaning DATA gaps|logan|speed`.

docs/cleaning.md has the method and the results. `logan` needs `pip install ioos_qc`.
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import RidgeCV

from oddmote.core.times import DAY, HOUR, MINUTE, WEEK
from oddmote.sim.cleaning.recordings import clean_recording, replayed
from oddmote.training.data import Recording, Track
from oddmote.training.data.plant import generate_plant

from .scoreboard import sets

LENGTHS = {"1 h": HOUR, "6 h": 6 * HOUR, "1 day": DAY, "1 week": WEEK}
ROUNDS, GAPS = (
    2,
    20,
)  # each round cuts so many gaps of each length, which never overlap in a channel


def as_table(recording: Recording) -> pd.DataFrame:
    """On a regular grid, with a column for each node and channel."""
    parts = {
        node: pd.DataFrame(track.values, track.times // recording.period, track.channels)
        for node, track in recording.tracks.items()
    }
    table = pd.concat({n: part[~part.index.duplicated()] for n, part in parts.items()}, axis=1)
    table = table.reindex(range(table.index.min(), table.index.max() + 1))
    return table.set_axis(table.index * recording.period).dropna(axis=1, how="all")


def as_recording(table: pd.DataFrame, period: int) -> Recording:
    tracks = {
        node: Track(tuple(table[node]), table.index.to_numpy(), table[node].to_numpy())
        for node in table.columns.unique(0)
    }
    return Recording(tracks, period)


def healthy(data: Path, name: str, tuning: bool) -> tuple[pd.DataFrame, int]:
    """The part to choose settings on or the part to report, without the labelled readings."""
    if name == "house":
        recording = sets.house(data)[0 if tuning else 1]
    elif tuning:
        recording = getattr(sets, name)(data).blanked
    else:
        recording = getattr(sets, name)(data).replay
        for track in recording.tracks.values():
            track.values[track.truth] = np.nan
    return as_table(recording), recording.period


def cut_gaps(table: pd.DataFrame, rows: int, rng: np.random.Generator) -> list[tuple[slice, int]]:
    free, gaps = table.notna().to_numpy().copy(), []
    for _ in range(100 * GAPS):
        start, column = rng.integers(1, len(table) - rows - 1), rng.integers(table.shape[1])
        if len(gaps) < GAPS and free[start - 1 : start + rows + 1, column].all():
            free[start - 1 : start + rows + 1, column] = False
            gaps.append((slice(start, start + rows), column))
    return gaps


def peers(holed: pd.DataFrame, columns: set[int]) -> dict[str, np.ndarray]:
    lines = holed.interpolate(limit_direction="both").to_numpy()
    centre, scale = holed.mean().to_numpy(), holed.std().to_numpy() + 1e-9
    scaled, ridge = (lines - centre) / scale, lines.copy()
    for column in columns:
        known, others = holed.iloc[:, column].notna().to_numpy(), np.delete(scaled, column, axis=1)
        model = RidgeCV(np.logspace(-2, 4, 7)).fit(others[known], lines[known, column])
        ridge[:, column] = model.predict(others)
    standard = (holed.to_numpy() - centre) / scale
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        imputer = IterativeImputer(random_state=0).fit(standard[:: len(standard) // 4000 + 1])
    imputed = imputer.transform(standard) * scale + centre
    return {"linear": lines, "ridge": ridge, "IterativeImputer": imputed}


def gaps(data: Path, tuning: bool) -> None:
    """The mean absolute error, in each channel's deviations. An empty estimate counts as linear."""
    results = []
    for name in ("house", "logan", "bogong"):
        table, period = healthy(data, name, tuning)
        truth, scale = table.to_numpy(), table.std().to_numpy()
        for label, length in LENGTHS.items():
            for seed in range(ROUNDS):
                cut = cut_gaps(table, length // period, np.random.default_rng([seed, length]))
                holed = table.copy()
                for rows, column in cut:
                    holed.iloc[rows, column] = np.nan
                site = clean_recording(as_recording(holed, period), None, [])
                columns = {column for _, column in cut}
                others = peers(holed, columns)
                for rows, column in cut:
                    one, true = site[column], truth[rows, column]
                    empty = np.isnan(ours := one.estimates[rows])
                    guesses = {"oddmote": np.where(empty, others["linear"][rows, column], ours)}
                    guesses |= {peer: own[rows, column] for peer, own in others.items()}
                    errors = {
                        k: np.abs(v - true).mean() / scale[column] for k, v in guesses.items()
                    }
                    inside = (one.low[rows] <= true) & (true <= one.high[rows])
                    held = inside[~empty].mean() if not empty.all() else np.nan
                    shares = {"in interval": held, "empty": empty.mean()}
                    results.append({"set": name, "gap": label, **errors, **shares})
    means = pd.DataFrame(results).groupby(["set", "gap"], sort=False).mean()
    print(means.assign(**{"of linear": means["oddmote"] / means["linear"]}).round(3).to_string())


def qartod(past: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """ioos_qc's four usual tests, with thresholds from the healthy training values."""
    from ioos_qc import qartod

    low, high, moments = np.nanmin(past), np.nanmax(past), times.astype("datetime64[us]")
    step = np.nanquantile(np.abs(np.diff(past)), 0.999)
    tests = (
        qartod.gross_range_test(values, (2 * low - high, 2 * high - low)),
        qartod.spike_test(values, step, 3 * step),
        qartod.rate_of_change_test(values, moments, 3 * step / 900),
        qartod.flat_line_test(values, moments, 6 * 3600, 12 * 3600, 1e-9),
    )
    return np.asarray(qartod.qartod_compare(tests))


def logan(data: Path, _tuning: bool) -> None:
    """Flags against the technicians' codes, and estimates against their corrections."""
    from oddmote.training.pipeline import train
    from oddmote.training.settings import Settings

    river, rows = sets.logan(data), []
    bundle = train(river.blanked, Settings()).bundle()
    for one in clean_recording(river.replay, bundle.manifest, replayed(river.replay, bundle)):
        name, past = one.channel.name, river.blanked.tracks[one.node]
        past = past.values[:, past.channels.index(name)]
        path = data / f"real/logan/{one.node}2019.csv.gz"
        table = pd.read_csv(path, index_col="datetime", parse_dates=True, low_memory=False)
        table = table[~table.index.duplicated()].reindex(pd.to_datetime(one.times, unit="us"))
        corrected, scale = table[f"{name}_cor"].replace(-9999, np.nan), np.nanstd(past)
        cleaned = np.where(np.isnan(one.estimates), one.values, one.estimates)
        columns = {
            "coded": table[f"{name}_qual"].notna() | ((name == "ph") & (table[name] > 14)),
            "oddmote": one.flags,
            "ioos_qc": qartod(past, one.values, one.times),
            "raw": (corrected - one.values).abs() / scale,
            "estimate": (corrected - cleaned).abs() / scale,
        }
        rows.append(pd.DataFrame(columns)[~np.isnan(one.values)])
    whole = pd.concat(rows)
    for peer, flags in product(("oddmote", "ioos_qc"), ([3, 4], [4])):
        told, coded = whole[peer].isin(flags), whole["coded"]
        hits = (told & coded).sum()
        f1 = 2 * hits / (told.sum() + coded.sum())
        print(f"{peer} {flags}: F1 {f1:.2f}, {hits} right of {told.sum()}, {coded.sum()} coded")
    print("Mean distance from the corrections, in deviations:")
    parts = {"all": whole, "flagged": whole[whole["oddmote"] > 2], "coded": whole[whole["coded"]]}
    print(pd.DataFrame({k: part[["raw", "estimate"]].mean() for k, part in parts.items()}).round(3))


def speed(_data: Path, _tuning: bool) -> None:
    """The whole command on a year of 30 nodes, each of which is silent for a day."""
    plant, tables = generate_plant(nodes=30, days=365, period=5 * MINUTE, seed=0), []
    for number, (node, track) in enumerate(plant.tracks.items()):
        times = pd.to_datetime(track.times, unit="us").rename("time")
        table = pd.DataFrame(track.values, times, track.channels).assign(node=node)
        tables.append(table.drop(times[3000 * (number + 1) :][:288]).reset_index())
    with TemporaryDirectory() as folder:
        pd.concat(tables, ignore_index=True).to_parquet(year := Path(folder, "year.parquet"))
        began, out = time.monotonic(), year.with_name("clean.parquet")
        subprocess.run(
            [sys.executable, "-m", "oddmote.cli", "clean", year, "--out", out], check=True
        )
    used, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - began
    cpu = used.ru_utime + used.ru_stime
    print(f"{seconds:.0f} s, {cpu:.0f} s of CPU, {used.ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["gaps", "logan", "speed"])
    parser.add_argument("--tuning", action="store_true", help="cut gaps in the training parts")
    given = parser.parse_args()
    {"gaps": gaps, "logan": logan, "speed": speed}[given.part](given.data, given.tuning)
