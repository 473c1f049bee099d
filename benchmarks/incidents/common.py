"""What the incident benchmarks share: default training, ablations and the table's format."""

import numpy as np

from oddmote.core.bundle import PEAKS, Bundle
from oddmote.export import Draft
from oddmote.gateway.detection.layout import Layout
from oddmote.gateway.detection.series import Series
from oddmote.sim.backtest import backtest
from oddmote.training.data import Recording


def incidents(recording: Recording, bundle: Bundle) -> list:
    return sorted(backtest(recording, bundle).incidents.values(), key=lambda one: one.opened)


def variants(draft: Draft) -> dict[str, Bundle]:
    """The bundle, and the same with one model's score, or both, never heeded."""
    series, trained = Series(Layout(draft.manifest)), draft.arrays[PEAKS]
    removed = {
        "without the A-GNN": [series.network],
        "without the sphere": [series.sphere],
        "without both": [series.network, series.sphere],
        "oddmote": [],
    }
    bundles = {}
    for name, columns in removed.items():
        peaks = trained.copy()
        for own in columns:
            peaks[-1, :, own] = np.inf
        draft.add_array(PEAKS, peaks)
        bundles[name] = draft.bundle()
    return dict(reversed(bundles.items()))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
