"""Reads the public data sets. docs/models.md shows how their folder is laid out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from oddmote.core.arrays import Bools, Floats
from oddmote.training.data import DataOptions, Recording, load

DSA_FRAME = 7  # readings in a row of the DBN paper's table
MATLAB_SERIES = {"ECG": "ECG.mat", "Libras": "LIB.mat", "Wafer": "WAF.mat"}


@dataclass(frozen=True)
class Cases:
    series: list[Floats]  # each (channels, steps)
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> "Cases":
        return Cases([self.series[row] for row in rows], self.labels[rows])


def uci_site(data: Path, name: str) -> Recording:
    return load([f"uci:{name}"], DataOptions(data_dir=data / "uci"))


def uci_table(data: Path, name: str) -> Floats:
    """All of a set's channels side by side, in time order."""
    rows = np.hstack([track.values for track in uci_site(data, name).tracks.values()])
    frame = DSA_FRAME if name == "dsa" else 1
    return rows[: len(rows) // frame * frame].reshape(-1, frame * rows.shape[1])


def odds(data: Path, name: str) -> tuple[Floats, Bools]:
    content = loadmat(data / "odds" / f"{name}.mat")
    return content["X"].astype(np.float64), content["y"].ravel() == 1


def skab(path: Path) -> tuple[Floats, Bools]:
    table = pd.read_csv(path, sep=";", index_col="datetime")
    truth = table["anomaly"] == 1 if "anomaly" in table else np.zeros(len(table), bool)
    channels = table.drop(columns=["anomaly", "changepoint"], errors="ignore")
    return channels.to_numpy(np.float64), np.asarray(truth)


def tennessee_eastman(data: Path, name: str) -> Floats:
    rows = np.loadtxt(data / "wsn" / "tep" / f"{name}.dat")
    return rows.T if name == "d00" else rows  # that one file is stored transposed


def series(data: Path, name: str) -> tuple[Cases, Cases]:
    """The archive's training and test cases, with no padding."""
    folder = data / "mts" / name
    if name not in MATLAB_SERIES:
        return _read_ts(folder / f"{name}_TRAIN.ts"), _read_ts(folder / f"{name}_TEST.ts")
    content = loadmat(folder / MATLAB_SERIES[name])

    def part(x: str, y: str) -> Cases:
        lengths = content[f"{x}_len"].ravel().astype(int)
        cases = [case[:length].T for case, length in zip(content[x], lengths, strict=True)]
        return Cases(cases, content[y].ravel())

    return part("X", "Y"), part("Xte", "Yte")


def _read_ts(path: Path) -> Cases:
    lines = [line.split(":") for line in path.read_text().partition("@data")[2].split()]
    cases = [np.loadtxt(line[:-1], delimiter=",", ndmin=2) for line in lines]
    return Cases(cases, np.array([line[-1] for line in lines]))
