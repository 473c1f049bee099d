"""The A-GNN on the ODDS sets: train on half of the normal rows, and test on all the rest."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from pyod.models.abod import ABOD
from pyod.models.auto_encoder import AutoEncoder
from pyod.models.deep_svdd import DeepSVDD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from pyod.models.lunar import LUNAR
from pyod.models.ocsvm import OCSVM
from pyod.models.vae import VAE
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler

from oddmote.core.arrays import Bools, Floats
from oddmote.training import AGNN

from . import datasets
from .measures import Row, Run, show, show_by, timed

SETS = ("ionosphere", "satellite", "satimage-2", "wine", "glass")
CHECK_SETS = ("cardio", "vowels", "thyroid", "shuttle")
MOST_ROWS = 7000  # of a set, drawn at random: shuttle has 49,097
KS = (5, 10, 20, 40, 80)


def peers(columns: int, seed: int) -> dict[str, Any]:
    """PyOD's defaults, but for the paper's ten neighbours in kNN and ABOD."""
    return {
        "LUNAR": LUNAR(random_state=seed),
        "ABOD": ABOD(n_neighbors=10),
        "kNN": KNN(n_neighbors=10),
        "LOF": LOF(),
        "Isolation Forest": IForest(random_state=seed),
        "One-class SVM": OCSVM(),
        "AutoEncoder": AutoEncoder(random_state=seed, verbose=0),
        "VAE": VAE(random_state=seed, verbose=0),
        "Deep SVDD": DeepSVDD(columns, random_state=seed, verbose=0),
    }


def split(rows: Floats, truth: Bools, seed: int) -> tuple[Floats, Floats, Bools]:
    order = np.random.default_rng(seed).permutation(len(rows))[:MOST_ROWS]
    normal = order[~truth[order]]
    train = normal[: len(normal) // 2]
    test = np.setdiff1d(order, train)
    return rows[train], rows[test], truth[test]


def judge(model: Any, train: Floats, test: Floats, truth: Bools) -> Row:
    _, fitting = timed(model.fit, train)
    if isinstance(model, AGNN):
        model.export().decision_function(test[:1])  # which loads the graph
    scores, scoring = timed(model.decision_function, test)
    # ABOD has no angle, and gives NaN, for a row that repeats its neighbours: no outlier.
    scores = np.nan_to_num(scores, nan=np.nanmin(scores))
    return {"AUC": 100 * roc_auc_score(truth, scores), "fit": fitting, "score": scoring}


def measure(train: Floats, test: Floats, truth: Bools, seed: int) -> Iterator[Row]:
    for name, messages in {
        "oddmote": "both",
        "No angles": "lengths",
        "No lengths": "angles",
    }.items():
        model = AGNN(messages=messages, random_state=seed)
        yield {"method": name} | judge(model, train, test, truth)
    scale = MinMaxScaler().fit(train).transform
    torch.manual_seed(seed)
    for name, peer in peers(train.shape[1], seed).items():
        yield {"method": name} | judge(peer, scale(train), scale(test), truth)


def compare(run: Run) -> None:
    names = CHECK_SETS if run.check else SETS
    splits = {
        (name, seed): split(*datasets.odds(run.data, name), seed)
        for name, seed in product(names, run.seeds)
    }
    rows = [
        {"set": name, "seed": seed} | row
        for (name, seed), parts in splits.items()
        for row in measure(*parts, seed)
    ]
    table = run.keep("odds", rows)
    show_by("AUC × 100", table, "AUC", "set", 1)
    totals = table.groupby(["method", "seed"], sort=False)[["fit", "score"]].sum().reset_index()
    show("Seconds of CPU for all the sets", totals, ["fit", "score"], 2)

    rows = [
        {"method": "oddmote", "k": k, "seed": seed}
        | judge(AGNN(k, random_state=seed), *splits[names[0], seed])
        for k, seed in product(KS, run.seeds)
    ]
    show_by(f"AUC × 100 on {names[0]}, by k", run.keep("odds-k", rows), "AUC", "k", 1)
