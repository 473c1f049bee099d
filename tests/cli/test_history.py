import csv
from contextlib import closing

import numpy as np

from harness import oddmote
from oddmote.core.manifest import Channel
from oddmote.core.messages import Batch
from oddmote.gateway.store import Journal, open_store
from oddmote.node.agent import LearningAgent
from oddmote.training.data import load
from traffic import seconds

CHANNELS = {
    "=cmd": ("-5V rail", "+12V"),
    "-18 freezer": ("=t", "'=t", "@home"),
    "'s-Hertogenbosch": ("'quoted'", "Außen, °C"),
    "007": ("+12V",),
}


def test_stored_readings_are_data_whatever_their_names(tmp_path):
    rng, times = np.random.default_rng(0), seconds(0, 20)
    values = {node: rng.normal(size=(20, len(names))) for node, names in CHANNELS.items()}
    values["=cmd"][5, 0] = np.nan
    with closing(Journal(open_store(tmp_path / "state", create=True), "default")) as journal:
        for node, names in CHANNELS.items():
            reports = LearningAgent([*map(Channel, names)]).feed(times, values[node])
            journal.record([(node, Batch(1, 0, reports))])

    text = oddmote("history", "readings", "--state", tmp_path / "state", encoding="utf-8").stdout
    header, *rows = csv.reader(text.splitlines())
    assert not any(name[0] in "=+-@" for name in [*header, *(row[1] for row in rows)])

    (tmp_path / "readings.csv").write_text(text, encoding="utf-8")
    tracks = load([str(tmp_path / "readings.csv")]).tracks
    assert {node: track.channels for node, track in tracks.items()} == CHANNELS
    for node, track in tracks.items():
        np.testing.assert_array_equal(track.times, times)
        np.testing.assert_allclose(track.values, values[node], rtol=1e-12)
