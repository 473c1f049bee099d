"""Agents through restarts, new channels and new bundles."""

import numpy as np
import pytest
from msgspec.structs import replace

from oddmote.core.errors import InputError
from oddmote.core.manifest import Channel
from oddmote.core.messages import Batch
from oddmote.core.reports import Health, join
from oddmote.core.times import SECOND
from oddmote.gateway.site import Site
from oddmote.node import Detector, agent
from oddmote.node.agent import LearningAgent, ScoringAgent
from oddmote.node.notices import Notices
from oddmote.node.runner import Runner
from oddmote.node.settings import NodeSettings
from oddmote.node.sources import parse_sources
from oddmote.node.sources.jsonlines import Reading
from sites import variant

NODE = "room-1"


@pytest.fixture
def start(tmp_path):
    def start(bundle, declared=(), raw=True, notices=None, source="stdin"):
        sources = parse_sources([source])
        settings = NodeSettings(NODE, None, tmp_path, "default", bundle, sources, None, raw, (), 1)
        return Runner(settings, declared, Notices() if notices is None else notices)

    return start


@pytest.fixture
def track(plant):
    return plant[1].tracks[NODE].take(slice(600))


def readings(track, **more):
    rows = zip(track.times.tolist(), track.values.tolist(), strict=True)
    return [Reading(time, dict(zip(track.channels, row, strict=True)) | more) for time, row in rows]


def over_the_wire(reports):
    return Batch.decode(Batch(1, 0, reports).encode()).reports


def test_a_restarted_node_scores_as_if_it_had_never_stopped(start, bundle, track):
    expected = Detector(bundle, NODE).run(track.values).score
    runner = start(bundle)
    runner.feed(readings(track)[:300])
    runner.remember(stopped=True)
    notices = Notices()
    later = start(None, notices=notices).feed(readings(track)[300:])
    np.testing.assert_allclose(later.frames["score"], expected[300:], rtol=1e-4, atol=1e-5)
    assert not np.allclose(Detector(bundle, NODE).run(track.values[300:]).score, expected[300:])
    assert list(notices) == []


@pytest.mark.parametrize("file", ["memory", "models/choice", "models/*.bundle"])
def test_a_cut_off_state_file_is_named_and_detection_goes_on(start, bundle, track, tmp_path, file):
    start(bundle).remember(stopped=True)
    (path,) = tmp_path.glob(file)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    notices = Notices()
    assert start(bundle, notices=notices).feed(readings(track)).bundle == bundle.id
    assert file == "models/choice" or "damaged" in " ".join(notices)


def test_a_new_channel_is_recorded_and_changes_no_score(start, bundle, track):
    runner = start(bundle)
    parts = [runner.feed(readings(track)[:100]), runner.feed(readings(track, co2=415.0)[100:])]
    assert parts[1].channels == (*track.channels, "co2")
    assert parts[1].readings["values"][:, -1].tolist() == [415] * 500

    def network_scores(parts):
        site = Site(bundle)
        for part in parts:
            site.receive(NODE, over_the_wire(part), 0)
        return np.concatenate([block.rows["network_score"] for block in site.close().scores])

    expected = network_scores([ScoringAgent(bundle, NODE).feed(track.times, track.values)])
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(network_scores(parts), expected, rtol=1e-4, atol=1e-5)


def test_a_line_with_none_of_the_bundles_channels_is_kept_and_both_are_named(start, bundle):
    notices = Notices()
    reports = start(bundle, notices=notices).feed([Reading(0, {"temp": 21.5})])
    (notice,) = notices
    assert "has 'temp', but the bundle wants 'temperature'" in notice
    assert reports.readings["values"][0, -1] == 21.5


def test_the_range_in_the_nodes_config_holds_under_any_bundle(start, bundle, track):
    declared = [Channel(name, high=1e6) for name in track.channels]
    reports = start(bundle, declared).feed(readings(track, temperature=1e7)[:1])
    assert reports.flags["health"].tolist() == [Health.OUT_OF_RANGE]


def test_a_wild_value_cannot_make_a_report_that_the_gateway_refuses(bundle, track):
    reports = ScoringAgent(bundle, NODE).feed(track.times[:2], np.full((2, 3), [[9e14], [-np.inf]]))
    assert len(over_the_wire(reports)) == 2


def test_without_raw_no_reading_leaves_the_node(start, bundle, track):
    assert not len(start(None, raw=False).feed(readings(track)).readings)
    with pytest.raises(InputError, match="train --no-raw"):
        start(bundle, raw=False)
    coded = variant(bundle, nodes=tuple(replace(one, raw=False) for one in bundle.manifest.nodes))
    reports = start(coded, raw=False).feed(readings(track, temperature=90.0, co2=1.0))
    assert (len(reports), len(reports.readings), len(reports.misfits)) == (600, 0, 0)


def test_wide_nodes_sample_the_same_stretches(bundle, plant, monkeypatch):
    monkeypatch.setattr(agent, "NARROW", 2)
    coded = variant(bundle, nodes=tuple(replace(one, raw=False) for one in bundle.manifest.nodes))
    samples = []
    for node in ("room-1", "room-2"):
        track = plant[0].tracks[node].take(slice(4096))
        samples.append(
            over_the_wire(ScoringAgent(coded, node).feed(track.times, track.values)).readings
        )
        np.testing.assert_equal(samples[-1]["values"], track.values[samples[-1]["row"]])
    assert len(samples[0]) == 4096 / 32
    np.testing.assert_array_equal(samples[0]["row"], samples[1]["row"])


def test_a_faster_wide_node_samples_fewer_of_those_stretches(bundle, plant, monkeypatch):
    monkeypatch.setattr(agent, "NARROW", 2)
    nodes = tuple(replace(one, raw=False) for one in bundle.manifest.nodes)
    period, values = SECOND // 100, plant[0].tracks[NODE].values[:8192]
    fast = ScoringAgent(variant(bundle, nodes=nodes, period=period), NODE)
    sample = fast.feed(period * np.arange(8192), values).readings
    assert sample["row"].tolist() == list(range(64))
    assert 2 < sample["values"].size / 81.92 <= 4  # a second


def test_refill_accepts_a_new_normal_within_a_window(bundle, track):
    moved = track.values + np.array([25, 0, 0])
    window = bundle.manifest.nodes[0].sphere.window
    alarms = []
    for refill in (False, True):
        detector = Detector(bundle, NODE)
        detector.run(moved[:50])
        if refill:
            detector.refill()
        scores = detector.run(moved[50 : 50 + 2 * window]).score
        alarms.append(np.mean(scores[window:] > detector.threshold))
    assert alarms[0] == 1
    assert alarms[1] < 0.1


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ([Channel("temperature")], "wants 'humidity', 'pressure'; the node has 'temperature'"),
        (
            [*map(Channel, ["humidity", "pressure"]), Channel("temperature", "°F")],
            "the node, in °F",
        ),
    ],
)
def test_a_bundle_for_other_sensors_is_refused(start, bundle, declared, message):
    runner = start(None, declared)
    with pytest.raises(InputError, match=message):
        runner.stage(bundle.id, bundle.to_bytes())
    assert not runner.holds(bundle.id)


@pytest.mark.parametrize("period", ["10s", "5min"])
def test_a_node_may_have_another_period_than_its_bundle(start, bundle, period):
    source = {"type": "w1", "device": "x", "channels": {"temperature": {}}, "period": period}
    assert start(bundle, source=source).running == bundle.id


@pytest.mark.parametrize(("seconds", "scale"), [(10, 6), (60, 1), (300, 1)])
def test_a_node_tells_its_period_and_is_stuck_no_sooner_in_time(bundle, track, seconds, scale):
    agent = ScoringAgent(bundle, NODE)
    limit = scale * agent.detector.spec.channels[0].stuck_after
    values = np.resize(track.values, (2 * limit, 3))
    values[:, 0] = values[0, 0] + 0.123
    reports = agent.feed(seconds * SECOND * np.arange(len(values)), values)
    assert reports.period == seconds * SECOND
    assert reports.flags["row"][reports.flags["channel"] == 0][0] == limit


def test_the_same_option_does_not_undo_a_deployment_and_old_bundles_go(start, bundle, tmp_path):
    runner, newer = start(bundle), bundle
    for _ in range(8):
        newer = variant(newer)
        runner.stage(newer.id, newer.part(NODE).to_bytes())
        runner.switch(newer.id)
    assert start(bundle).running == newer.id
    assert len(list(tmp_path.glob("models/*.bundle"))) == 6


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_a_learning_node_reports_a_channel_that_freezes_but_not_one_that_rests(step):
    rng = np.random.default_rng(0)
    values = np.column_stack(
        [rng.normal(size=(1000, 2)), np.full(1000, 21.0), np.arange(1000) // 300]
    )
    values[400:700, 0] = values[400, 0]
    values[400:700, 1] = np.nan
    learner = LearningAgent([*map(Channel, ["freezes", "lapses", "flat", "switch"])])
    times = np.arange(1000) * SECOND
    flags = join(
        [learner.feed(times[i : i + step], values[i : i + step]) for i in range(0, 1000, step)]
    ).flags
    stuck = flags[flags["health"] == Health.STUCK]
    assert (set(stuck["channel"]), stuck["row"].tolist()) == ({0}, list(range(459, 700)))
