"""The state GTN in the network: DSA's activity from the five nodes' reports, on unseen people."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import RandomForestClassifier

from oddmote.core.arrays import Floats, Ints
from oddmote.core.bundle import Bundle
from oddmote.core.messages import Batch
from oddmote.sim.backtest import backtest
from oddmote.training.data import Recording
from oddmote.training.pipeline import train
from oddmote.training.replay import replay
from oddmote.training.settings import Settings

from . import datasets
from .measures import Row, Run, show, timed

FRAME, CODE_SIZE = 25, 24  # a report a second
SEGMENT = 125  # readings: the five seconds that the data set's authors classify
BOOT = (1 << 48) - 1  # as long as a real one


def network(known: Recording, unseen: Recording, seed: int) -> tuple[Row, Ints, int]:
    """The result, the times at which the gateway named the state, and the readings behind each."""
    settings = Settings(seed=seed, frame=FRAME, code_size=CODE_SIZE, raw=False)
    draft, seconds = timed(train, known, settings)
    bundle = draft.bundle()
    times, names = map(np.array, zip(*backtest(unseen, bundle).states, strict=True))
    raw_bytes = 4 * sum(track.values.size for track in unseen.tracks.values())
    row = {
        "method": "oddmote",
        "accuracy": 100 * np.mean(names == unseen.labels.at(times)),
        "payload": 100 * sum(payloads(unseen, bundle)) / raw_bytes,
        "seconds": seconds,
    }
    return row, times, bundle.manifest.states.window * FRAME


def payloads(recording: Recording, bundle: Bundle) -> Iterator[int]:
    """The size of each MQTT payload in the worst case, when each report travels alone."""
    for _, stretch in replay(recording, bundle, "Payloads"):
        for reports in stretch.values():
            for row in range(len(reports)):
                yield len(Batch(BOOT, row, reports.between(row, row + 1)).encode())


def forest(known: Recording, unseen: Recording, times: Ints, span: int, seed: int) -> Row:
    """A random forest on each raw channel's statistics over the last `span` readings."""

    def statistics(recording: Recording, ends: Ints) -> Floats:
        tracks = list(recording.tracks.values())
        rows = np.searchsorted(tracks[0].times, ends, "right") - span
        values = np.hstack([track.values for track in tracks], dtype=np.float32)
        windows = sliding_window_view(values, span, axis=0)[rows.clip(0)]
        return np.hstack(
            [measure(windows, axis=2) for measure in (np.mean, np.std, np.min, np.max)]
        )

    ends = next(iter(known.tracks.values())).times[span - 1 :: SEGMENT]
    model = RandomForestClassifier(random_state=seed)
    _, seconds = timed(model.fit, statistics(known, ends), known.labels.at(ends))
    return {
        "method": f"Random forest, last {span * known.period / 1e6:g} s",
        "accuracy": 100 * model.score(statistics(unseen, times), unseen.labels.at(times)),
        "payload": 100,
        "seconds": seconds,
    }


def compare(run: Run) -> None:
    site = datasets.uci_site(run.data, "dsa")
    known, unseen = site.split(site.test_from)
    if run.check:  # subjects 5 and 6 stand in for 7 and 8
        known, unseen = known.split(known.stop * 2 // 3)
    rows: list[Row] = []
    for seed in run.seeds:
        ours, times, span = network(known, unseen, seed)
        peers = [forest(known, unseen, times, length, seed) for length in (SEGMENT, span)]
        rows += [row | {"seed": seed} for row in (ours, *peers)]
    title = "Accuracy (%), payload (% of raw float32) and seconds of CPU to train"
    show(title, run.keep("dsa", rows), ["accuracy", "payload", "seconds"], 1)
