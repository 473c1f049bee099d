"""SKAB's protocol: fit on each file's first 400 rows, predict the rest, and pool the counts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from sklearn.preprocessing import MinMaxScaler

from oddmote.core.arrays import Bools, Floats
from oddmote.training import DBNQuarterSphere

from . import datasets, windowed
from .measures import Run, show

TRAIN = 400
CONTAMINATION = 0.01  # of the training rows, which sets a peer's threshold
FAULT = slice(570, 970)  # rows, about as in the labelled files


def experiments(folder: Path) -> list[tuple[Floats, Bools]]:
    paths = sorted(path for path in folder.glob("*/*.csv") if path.stem != "anomaly-free")
    return [datasets.skab(path) for path in paths]


def injected(folder: Path) -> list[tuple[Floats, Bools]]:
    """Pieces of the healthy file, each with one channel offset by 1.5 to 5 deviations."""
    healthy, _ = datasets.skab(folder / "anomaly-free" / "anomaly-free.csv")
    rng, length, pieces = np.random.default_rng(0), 1150, []
    for start in range(0, len(healthy) - length, 300):
        rows, truth = healthy[start : start + length].copy(), np.zeros(length, np.bool_)
        channel = rng.integers(rows.shape[1])
        size = rng.choice([-1, 1]) * rng.uniform(1.5, 5) * rows[:TRAIN, channel].std()
        rows[FAULT, channel] += size
        truth[FAULT] = True
        pieces.append((rows, truth))
    return pieces


def alarms(train: Floats, test: Floats, seed: int) -> Iterator[tuple[str, Bools]]:
    ours = DBNQuarterSphere(random_state=seed).fit(train).export()
    yield "oddmote", ours.predict(test)
    yield "No watch on steady values", ours.set_params(shifts=False).recalibrate().predict(test)
    yield "No guard", ours.set_params(shifts=True, guard=False).recalibrate().predict(test)

    scale = MinMaxScaler().fit(train).transform
    train, test = scale(train), scale(test)
    yield "kNN", KNN(CONTAMINATION).fit(train).predict(test)
    forest = IForest(contamination=CONTAMINATION, random_state=seed)
    yield "Isolation Forest", forest.fit(train).predict(test)
    # The trees score nothing until their first window of 250 rows is full.
    scores = windowed.half_space_trees(train[:250], np.vstack([train[250:], test]), seed)
    healthy, later = np.split(scores, [TRAIN - 250])
    yield "Half-Space Trees", later > np.quantile(healthy, 1 - CONTAMINATION)
    yield "Always alarming", np.ones(len(test), np.bool_)


def compare(run: Run) -> None:
    files = (injected if run.check else experiments)(run.data / "wsn" / "skab" / "data")
    counts = [
        {"method": method, "seed": seed, "file": file, **_count(flags == 1, truth[TRAIN:])}
        for seed in run.seeds
        for file, (rows, truth) in enumerate(files)
        for method, flags in alarms(rows[:TRAIN], rows[TRAIN:], seed)
    ]
    pooled = run.keep("skab", counts).groupby(["method", "seed"], sort=False).sum()
    rates = {
        "F1": pooled.eval("2 * hits / (hits + false + faulty)"),
        "False alarms": pooled.eval("false / healthy"),
        "Missed": pooled.eval("1 - hits / faulty"),
    }
    show("SKAB", pd.DataFrame(rates).reset_index(), list(rates))


def _count(flags: Bools, truth: Bools) -> dict[str, int]:
    masks = {"hits": flags & truth, "false": flags & ~truth, "faulty": truth, "healthy": ~truth}
    return {name: int(mask.sum()) for name, mask in masks.items()}
