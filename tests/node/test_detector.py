"""`Detector`, on the plant's bundle and on a small one with a node for each hard case."""

import numpy as np
import pytest
from msgspec.structs import replace

from oddmote.core.errors import InputError
from oddmote.core.reports import Health
from oddmote.core.times import MINUTE
from oddmote.node import Detector
from oddmote.training.data import Recording
from oddmote.training.data.recording import Track
from oddmote.training.models.fitting import seeded
from oddmote.training.pipeline import _train_nodes
from oddmote.training.prepare.holdout import Holdout
from oddmote.training.settings import Settings
from sites import variant

SPIKES = [50, 120, 121, 190]


def raw_units(standard):
    return standard * [40, 1e-5] + [101_325, 0.002]


def cases(seed, rows):
    noise = np.random.default_rng(seed).normal(size=(rows, 4))
    return {
        "rounded": (noise[:, :2] * [0.05, 0.1] + [21, 45]).round(1),
        "identical": np.tile([21.0, 45.0], (rows, 1)),
        "scaled": noise[:, 2:],
    }


def nodes_bundle(readings):
    """Without the gateway's models, which take most of the time to train."""
    times, rng = MINUTE * np.arange(len(readings["scaled"])), np.random.default_rng(0)
    site = Recording(
        {node: Track(("a", "b"), times, own) for node, own in readings.items()}, MINUTE
    )
    with seeded(0):
        return _train_nodes(site, Settings(), 1, times, Holdout.of(times), rng)[0].bundle()


@pytest.fixture(scope="module")
def small():
    return nodes_bundle(cases(0, 300))


def steps(detector, readings):
    return [detector.step(reading) for reading in readings]


def test_it_loads_by_name_and_tells_a_fault_from_usual_readings(plant, bundle_path):
    detector, track = Detector.load(str(bundle_path), node="room-2"), plant[1].tracks["room-2"]
    assert detector.channels == ["temperature", "humidity", "pressure"]
    usual = steps(detector, track.values[:500].tolist())
    assert sum(verdict.alarm for verdict in usual) < 10
    assert not any(verdict.health for verdict in usual)
    fault = detector.step(track.values[500] + [15, 0, 0])
    assert fault.alarm is True
    assert fault.score > max(detector.threshold, *(verdict.score for verdict in usual))


def test_a_wrong_node_or_reading_is_named(bundle_path):
    with pytest.raises(InputError, match="Did you mean 'room-1'"):
        Detector.load(bundle_path, node="Room-1")
    with pytest.raises(InputError, match="has 3 channels"):
        Detector.load(bundle_path, node="room-1").step([21.0, 45.0])


def test_there_is_no_verdict_until_a_frame_is_full(small):
    node = small.manifest.nodes[0]
    # Its encoder takes two values, which may as well be two readings of one channel.
    in_pairs = variant(small, frame=2, nodes=(replace(node, channels=node.channels[:1]),))
    verdicts = steps(Detector(in_pairs, node.name), [[21.0], [45.0]] * 2)
    assert verdicts[::2] == [None, None]
    assert verdicts[1].score == Detector(small, node.name).step([21.0, 45.0]).score


def test_steps_equal_one_run(plant, bundle):
    readings = plant[1].tracks["room-1"].values.copy()
    readings[100:110, 0], readings[200], readings[300, 1] = np.nan, np.nan, np.inf
    readings[400:700, 1] = readings[400, 1]
    readings[1000:2200, 0] += 20  # for so long that the guard gives in
    detector = Detector(bundle, "room-1")
    stepped, whole = steps(detector, readings), Detector(bundle, "room-1").run(readings)
    for name in ("score", "code", "residual"):
        got = [getattr(verdict, name) for verdict in stepped]
        np.testing.assert_allclose(got, getattr(whole, name), rtol=1e-8, atol=1e-8)
    health = [[one.health.get(name, Health.OK) for name in detector.channels] for one in stepped]
    np.testing.assert_array_equal(health, whole.health)
    assert set(whole.health.ravel()) == set(Health)


@pytest.mark.parametrize("node", ["rounded", "identical"])
def test_coarse_readings_stay_quiet_and_finite_until_a_real_change(small, node):
    detector = Detector(small, node)
    *usual, last = steps(detector, [*cases(1, 300)[node], [35, 90]])
    assert np.isfinite([detector.threshold, last.score, *(one.score for one in usual)]).all()
    assert sum(one.alarm or bool(one.health) for one in usual) <= 3
    assert last.alarm


def test_raw_units_give_the_verdicts_of_scaled_ones(small):
    trained, readings = cases(0, 300), cases(1, 200)["scaled"]
    in_raw_units = nodes_bundle(trained | {"scaled": raw_units(trained["scaled"])})
    readings[SPIKES, [0, 1, 0, 1]] += 12
    scaled = steps(Detector(small, "scaled"), readings)
    raw = steps(Detector(in_raw_units, "scaled"), raw_units(readings))
    assert [one.alarm for one in raw] == [one.alarm for one in scaled]
    np.testing.assert_allclose([one.score for one in raw], [one.score for one in scaled], atol=0.01)
    assert all(raw[row].alarm for row in SPIKES)
    assert sum(one.alarm for one in raw) <= 10


def test_one_nan_is_missing_and_spoils_no_later_score(small):
    readings = cases(1, 500)["scaled"]
    whole = [verdict.score for verdict in steps(Detector(small, "scaled"), readings)]
    readings[250, 1] = np.nan
    verdicts = steps(Detector(small, "scaled"), readings)
    unwell = {row: verdict.health for row, verdict in enumerate(verdicts) if verdict.health}
    assert unwell == {250: {"b": Health.MISSING}}
    np.testing.assert_allclose([verdict.score for verdict in verdicts[251:]], whole[251:], atol=0.5)
