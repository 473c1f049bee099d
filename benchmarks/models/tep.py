"""Tennessee Eastman as five nodes, each sending a code of three and its residual."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.signal import lfilter
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from oddmote.core.arrays import Floats
from oddmote.core.times import MINUTE
from oddmote.gateway.results import by_node
from oddmote.sim.backtest import backtest
from oddmote.training.data import Recording, Track
from oddmote.training.pipeline import train
from oddmote.training.settings import Settings

from . import datasets
from .measures import Row, Run, show

NODES = {
    "feed": [*range(4), *range(41, 45)],
    "reactor": [*range(5, 9), 20, *range(22, 28), 50],
    "separator": [*range(10, 14), 21, 47, 51],
    "stripper": [*range(14, 19), *range(36, 41), 48, 49],
    "compressor": [4, 9, 19, *range(28, 36), 45, 46],
}
PERIOD = 3 * MINUTE
FALSE_ALARMS = 0.01
SMOOTHING = 8  # rows that a smoothed score remembers
EXPLAINED = 0.9  # of the variance, by PCA's components

Scorer = Callable[[Floats], dict[str, Floats]]  # from rows to each method's (rows, nodes)


def as_site(rows: Floats) -> Recording:
    times = np.arange(len(rows)) * PERIOD
    tracks = {
        node: Track(tuple(f"x{column}" for column in columns), times, rows[:, columns])
        for node, columns in NODES.items()
    }
    return Recording(tracks, PERIOD)


def network(healthy: Floats, seed: int) -> Scorer:
    bundle = train(as_site(healthy), Settings(seed=seed, code_size=3, raw=False)).bundle()

    def score(rows: Floats) -> dict[str, Floats]:
        nodes = by_node(backtest(as_site(rows), bundle).scores)
        fields = {"Nodes + gateway": "network_score", "Nodes alone": "node_score"}
        return {
            method: np.column_stack([node.rows[field] for node in nodes])
            for method, field in fields.items()
        }

    return score


def central(healthy: Floats) -> Scorer:
    """Peers that see all 52 raw channels."""
    scale = StandardScaler().fit(healthy).transform
    pca, covariance = PCA(EXPLAINED).fit(scale(healthy)), EmpiricalCovariance().fit(scale(healthy))

    def score(rows: Floats) -> dict[str, Floats]:
        x = scale(rows)
        left = x - pca.inverse_transform(pca.transform(x))
        return {
            "Mahalanobis, all raw channels": np.sqrt(covariance.mahalanobis(x))[:, None],
            "PCA's SPE, all raw channels": np.linalg.norm(left, axis=1, keepdims=True),
        }

    return score


def detection(score: Scorer, healthy: Floats, faults: list[Floats], onset: int) -> Iterator[Row]:
    """The site's score is its worst node's, and its limit is set on a healthy run."""
    runs = [score(rows) for rows in (healthy, *faults)]
    for method, usual in runs[0].items():
        row: Row = {"method": method}
        for name, span in {"Each row": 1, "Smoothed": SMOOTHING}.items():
            limit_run, *fault_runs = (
                lfilter([1 / span], [1, 1 / span - 1], run[method] - usual.mean(0), axis=0).max(1)
                for run in runs
            )
            limit = np.quantile(limit_run, 1 - FALSE_ALARMS)
            row[name] = np.mean([run[onset:] > limit for run in fault_runs])
        yield row


def compare(run: Run) -> None:
    # Each fault has a second, shorter run, which is meant for training.
    suffix, onset = ("", 20) if run.check else ("_te", 160)
    names = ["d00", "d00_te", *(f"d{fault:02}{suffix}" for fault in range(1, 22))]
    fitted, healthy, *faults = (datasets.tennessee_eastman(run.data, name) for name in names)
    rows = [
        row | {"seed": seed}
        for seed in run.seeds
        for score in (network(fitted, seed), central(fitted))
        for row in detection(score, healthy, faults, onset)
    ]
    show("Mean detection at 1% false alarms", run.keep("tep", rows), ["Each row", "Smoothed"])
