"""Reports and scores for the gateway's tests."""

from dataclasses import replace

import numpy as np

from oddmote.core.manifest import Channel
from oddmote.core.messages import Batch
from oddmote.core.reports import records
from oddmote.core.times import HOUR, SECOND
from oddmote.gateway.results import Scores, by_node, score_record
from oddmote.node.agent import LearningAgent, ScoringAgent
from oddmote.training.data.plant import START
from oddmote.training.faults import Fault, inject


def seconds(start, stop):
    return START + SECOND * np.arange(start, stop)


def readings(times, values=None):
    """From a node with one channel and no model."""
    values = np.arange(len(times), dtype=float) if values is None else np.asarray(values, float)
    return LearningAgent([Channel("t")]).feed(np.asarray(times), values[:, None])


def batch(first, stop, boot=1, bundle=""):
    """Reports a second apart, each numbered by its second."""
    reports = readings(seconds(first, stop), range(first, stop))
    if bundle:
        reports.frames["score"] = reports.frames["residual"] = 0
    return Batch(boot, first, replace(reports, bundle=bundle))


def noise(node, times, rng):
    columns = [rng.normal(size=len(times)) for _ in range(3)]
    signals = [rng.normal(size=(len(times), 2)) for _ in range(2)]
    return Scores(node, ("a", "b"), records(score_record(2), times, *columns, *signals))


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content) + 1)
        content[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.bytes(rng.choice([0, 1, 1, 1, 4]))
    return bytes(content)


def troubled(healthy):
    """Twelve hours of the plant with a large offset, a dead channel and an absent node."""
    at = [healthy.start + hours * HOUR for hours in range(13)]
    faults = [
        Fault("offset", "room-1", "temperature", at[3], at[4], 8.0),
        Fault("missing", "room-3", "pressure", at[6], at[7], 0.0),
    ]
    spoiled = inject(healthy.split(at[12])[0], faults, np.random.default_rng(0))
    away = spoiled.tracks["room-4"]
    away = away.take((away.times < at[9]) | (away.times >= at[10]))
    return replace(spoiled, tracks=spoiled.tracks | {"room-4": away})


def reports_of(recording, bundle):
    return {
        node: ScoringAgent(bundle, node).feed(track.times, track.values)
        for node, track in recording.tracks.items()
    }


def score_table(blocks):
    """Each node's scores in time order, as an array with a column for each number."""
    tables = {}
    for block in by_node(blocks):
        rows = np.sort(block.rows, order="time")
        tables[block.node] = np.column_stack([rows[name] for name in rows.dtype.names])
        tables[block.node][:, 0] -= START
    return tables


def assert_same_scores(found, expected):
    found, expected = score_table(found), score_table(expected)
    assert found.keys() == expected.keys()
    for node in expected:
        np.testing.assert_array_equal(found[node][:, 0], expected[node][:, 0])
        np.testing.assert_allclose(found[node], expected[node], rtol=1e-4, atol=1e-4)
