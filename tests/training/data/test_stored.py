"""Recordings from a gateway's store, and `--exclude`."""

from contextlib import closing

import numpy as np
import pytest

from oddmote.core.errors import InputError
from oddmote.core.manifest import Channel
from oddmote.core.messages import Batch, NodeStatus
from oddmote.core.times import HOUR
from oddmote.gateway.store import Journal, open_store
from oddmote.node.agent import LearningAgent
from oddmote.training.data import DataOptions, load
from oddmote.training.prepare.channels import describe

DECLARED = Channel("t", "°C", -40, 85, resolution=0.5)


@pytest.fixture
def state(tmp_path):
    """Node a gains a channel and then repeats an hour; node b joins late."""
    runs = [
        ("a", ["t"], [0, 1], [[1], [2]]),
        ("a", ["h", "t"], [2, 3], [[30, 3], [40, 4]]),
        ("a", ["h", "t"], [3, 4], [[41, 4], [50, 5]]),
        ("b", ["t"], [3, 4], [[7], [8]]),
    ]
    with closing(Journal(open_store(tmp_path, create=True), "home")) as journal:
        for boot, (node, names, hours, values) in enumerate(runs):
            agent = LearningAgent([*map(Channel, names)])
            reports = agent.feed(np.array(hours) * HOUR, np.array(values, float))
            journal.record([(node, Batch(boot, 0, reports))])
        journal.report_in({"a": (0, NodeStatus("learning", channels=(DECLARED,)))}, {}, alive=True)
    return [str(tmp_path)]


def test_new_nodes_and_channels_lose_no_history(state):
    recording = load(state)
    a, b = recording.tracks.values()
    assert (a.channels, recording.period) == (("t", "h"), HOUR)
    np.testing.assert_equal(a.values.T, [[1, 2, 3, 4, 5], [np.nan, np.nan, 30, 41, 50]])
    assert b.times.tolist() == [3 * HOUR, 4 * HOUR]


def test_what_a_node_declares_holds_unless_an_option_overrules_it(state):
    track = load(state).tracks["a"]
    t, _ = describe(track, {"t": Channel("t", high=60)}, HOUR)
    assert (t.unit, t.low, t.high, t.resolution) == ("°C", -40, 60, 0.5)


def test_ignore_takes_nodes_and_channels(state):
    tracks = load(state, DataOptions(ignore=("b", "h"))).tracks
    assert {node: track.channels for node, track in tracks.items()} == {"a": ("t",)}


@pytest.mark.parametrize(
    ("options", "hours"),
    [
        (DataOptions(exclude=("1970-01-01T01:00..1970-01-01T03:00",)), [0, 3, 4]),
        (DataOptions(exclude=("..1970-01-01 01:00", "1970-01-01T04:00Z..")), [1, 2, 3]),
        (DataOptions(exclude=("1970-01-01T03:00..",), timezone="Europe/Paris"), [0, 1]),
    ],
)
def test_exclude(state, options, hours):
    assert (load(state, options).tracks["a"].times // HOUR).tolist() == hours


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (DataOptions(exclude=("yesterday",)), "is not FROM..TO"),
        (DataOptions(exclude=("1971-01-01..1970-01-01",)), "earlier time first"),
        (DataOptions(exclude=("..",)), "leaves no readings"),
        (DataOptions(site="hoem"), "Did you mean 'home'"),
        (DataOptions(ignore=("c",)), "no node or channel 'c'"),
    ],
)
def test_a_mistake_is_named(state, options, message):
    with pytest.raises(InputError, match=message):
        load(state, options)
