"""The DBN paper's protocol: 1,000 consecutive rows, some with random values in some features."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from sklearn.covariance import LedoitWolf
from sklearn.metrics import average_precision_score, precision_score, recall_score
from sklearn.preprocessing import minmax_scale
from sklearn.svm import OneClassSVM

from oddmote.core.arrays import Bools, Floats
from oddmote.training import DBNQuarterSphere

from . import datasets, plots, windowed
from .measures import Row, Run, show, show_by, timed

SETS = ("forest", "gas", "dsa", "har")
SHARES, HEADLINE = (5, 20, 60, 100), (5, 20, 60)  # percent of an anomaly's features
HARDEST = 5  # the share at which the encoder is retrained without its parts
TRAIN, TEST = 800, 200
OURS, PAPER = "oddmote", "The paper's pipeline"
PEERS = {
    "Mahalanobis": lambda train, test, _: LedoitWolf().fit(train).mahalanobis(test),
    "Windowed k-means": windowed.k_means,
    "Windowed DBSCAN": windowed.dbscan,
    "kNN": lambda train, test, _: KNN().fit(train).decision_function(test),
    "Isolation Forest": lambda train, test, seed: (
        IForest(random_state=seed).fit(train).decision_function(test)
    ),
    "Half-Space Trees": windowed.half_space_trees,
}
SPHERES = {"No residual": {"residual": False}, "No guard": {"guard": False}}
ENCODERS = {
    "No RBM pre-training": {"pretrain": False},
    "No linear path": {"paths": "deep"},
    "No deep path": {"paths": "linear"},
}
WINDOWS = (25, 50, 100, 200, 400)


@dataclass(frozen=True)
class Trial:
    train: Floats
    test: Floats
    truth: Bools
    seed: int

    def judge(self, method: str, part: str, scores: Floats, limit: float | None = None) -> Row:
        row: Row = {"method": method, "part": part}
        if limit is not None:
            row["precision"] = precision_score(self.truth, scores > limit, zero_division=0)
            row["recall"] = recall_score(self.truth, scores > limit)
        return row | {"AP": average_precision_score(self.truth, scores)}


def draw(table: Floats, share: int, seed: int) -> Trial:
    rng = np.random.default_rng([seed, share])
    start = rng.integers(len(table) - TRAIN - TEST)
    rows = minmax_scale(table[start : start + TRAIN + TEST])
    spoiled = np.concatenate(
        [rng.permutation(TRAIN) < TRAIN * 0.05, rng.permutation(TEST) < TEST * 0.1]
    )
    count = round(share / 100 * rows.shape[1])
    for row in np.flatnonzero(spoiled):
        rows[row, rng.choice(rows.shape[1], count, replace=False)] = rng.random(count)
    return Trial(rows[:TRAIN], rows[TRAIN:], spoiled[TRAIN:], seed)


def measure(trial: Trial, retrain: bool) -> Iterator[Row]:
    def judge(name: str, part: str, model: DBNQuarterSphere, limit: float | None = None) -> Row:
        scores = model.decision_function(trial.test)
        return trial.judge(name, part, scores, model.threshold_ if limit is None else limit)

    def changed(model: DBNQuarterSphere, **settings: object) -> DBNQuarterSphere:
        return copy.copy(model).set_params(**settings).recalibrate()

    ours, seconds = timed(DBNQuarterSphere(random_state=trial.seed).fit, trial.train)
    yield judge(OURS, "peers", ours.export()) | {"seconds": seconds}
    paper, seconds = timed(DBNQuarterSphere.as_published(trial.seed).fit, trial.train)
    yield judge(PAPER, "peers", paper.export(), limit=0) | {"seconds": seconds}
    svm = OneClassSVM(nu=paper.nu).fit(paper.transform(trial.train))
    scores = -svm.decision_function(paper.transform(trial.test))
    yield trial.judge("DBN + one-class SVM", "peers", scores, limit=0)
    for name, peer in PEERS.items():
        scores, seconds = timed(peer, trial.train, trial.test, trial.seed)
        yield trial.judge(name, "peers", scores) | {"seconds": seconds}

    for name, settings in SPHERES.items():
        yield judge(name, "ablation", changed(ours, **settings))
    for name, settings in ENCODERS.items() if retrain else ():
        model = DBNQuarterSphere(random_state=trial.seed, **settings).fit(trial.train)
        yield judge(name, "ablation", model.export())
    for window in WINDOWS:
        yield judge(OURS, "window", changed(ours, window=window)) | {"window": window}
        yield judge(PAPER, "window", changed(paper, window=window), limit=0) | {"window": window}


def compare(run: Run) -> None:
    rows: list[Row] = []
    for name in SETS:
        half = np.array_split(datasets.uci_table(run.data, name), 2)[0 if run.check else 1]
        for share, seed in product(SHARES, run.seeds):
            labels = {"set": name, "share": share, "seed": seed}
            rows += [labels | row for row in measure(draw(half, share, seed), share == HARDEST)]
    table = run.keep("dbn", rows)
    peers, windows = table.query("part == 'peers'"), table.query("part == 'window'")
    parts = table.query("part == 'ablation' or (part == 'peers' and method == @OURS)")

    show_by(f"AP over the shares {HEADLINE}", peers[peers["share"].isin(HEADLINE)], "AP", "set")
    show_by("AP by share", peers, "AP", "share")
    show(
        "HAR at 60%",
        peers.query("set == 'har' and share == 60").dropna(subset="recall"),
        ["precision", "recall"],
    )
    show_by("Precision at 60%", peers.query("share == 60"), "precision", "set")
    show_by("Seconds of CPU", peers, "seconds", "set", 2)
    show_by(f"AP at {HARDEST}% without each part", parts[parts["share"] == HARDEST], "AP", "set")
    for value in ("AP", "precision", "recall"):
        show_by(f"{value} by window", windows.astype({"window": int}), value, "window")
    plots.lines(run.out / "dbn.png", peers, "share", "AP", "Features anomalous (%)")
