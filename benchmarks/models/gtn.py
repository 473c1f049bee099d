"""The GTN on the archive's own splits of multivariate series."""

import copy
from collections.abc import Iterator
from itertools import product

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.unequal_length import Padder, Resizer
from sklearn.model_selection import StratifiedKFold

from oddmote.training import GTN

from . import datasets, plots
from .datasets import Cases
from .measures import Row, Run, show_by, timed

SETS = ("JapaneseVowels", "ECG", "Libras", "Wafer", "BasicMotions", "RacketSports")
FOLDS = 3
DRAWN = "JapaneseVowels"


def splits(run: Run, name: str, seed: int) -> list[tuple[Cases, Cases]]:
    """The archive's split, or to choose settings on, folds of its training cases alone."""
    train, test = datasets.series(run.data, name)
    if not run.check:
        return [(train, test)]
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(
        train.series, train.labels
    )
    return [(train.take(fitted), train.take(unseen)) for fitted, unseen in folds]


def judge(model: GTN, train: Cases, test: Cases) -> Row:
    _, seconds = timed(model.fit, train.series, train.labels)
    return {
        "accuracy": 100 * model.export().score(test.series, test.labels),
        "seconds": seconds,
        "parameters": sum(weights.numel() for weights in model.module_.state_dict().values()),
    }


def towers_alone(model: GTN, test: Cases) -> Row:
    """The towers train apart from the linear path, so the same model shows what it adds."""
    towers = copy.deepcopy(model)
    towers.module_.sizes["linear"], towers.graph_ = False, None
    return {"method": "No linear path", "accuracy": 100 * towers.score(test.series, test.labels)}


def mini_rocket(train: Cases, test: Cases, seed: int) -> Iterator[Row]:
    """It needs series of one length, so it gets both ways of making them so."""
    longest = max(case.shape[1] for case in train.series + test.series)
    for name, equalise in {"padded": Padder(longest), "stretched": Resizer(longest)}.items():
        x_train, x_test = (np.array(equalise.fit_transform(part.series)) for part in (train, test))
        model, seconds = timed(MiniRocketClassifier(random_state=seed).fit, x_train, train.labels)
        accuracy = 100 * model.score(x_test, test.labels)
        yield {"method": f"MiniRocket, {name}", "accuracy": accuracy, "seconds": seconds}


def compare(run: Run) -> None:
    rows: list[Row] = []
    for name, seed in product(SETS, run.seeds):
        for train, test in splits(run, name, seed):
            ours = GTN(random_state=seed)
            found = [
                {"method": "oddmote"} | judge(ours, train, test),
                towers_alone(ours, test),
                *mini_rocket(train, test, seed),
            ]
            if seed == 0 and name == DRAWN:
                plots.attention(run.out / "gtn-attention.png", ours.explain(test.series))
            rows += [row | {"set": name, "seed": seed} for row in found]
    table = run.keep("gtn-check" if run.check else "gtn", rows)
    show_by("Accuracy (%)", table, "accuracy", "set", 1)
    show_by("Seconds of CPU to train", table, "seconds", "set", 0)
    show_by("Parameters", table.query("method == 'oddmote' and seed == 0"), "parameters", "set", 0)
