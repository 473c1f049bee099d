from dataclasses import replace

import numpy as np
import pytest

from oddmote.core.times import HOUR, MINUTE, from_datetime
from oddmote.sim.baselines import (
    HOLD,
    Alarm,
    allowance,
    fleet_median,
    rolling_z_score,
    run_fairly,
    three_rules,
)
from oddmote.training.data import Recording, Track
from oddmote.training.data.plant import generate_plant
from oddmote.training.faults import Fault, inject


@pytest.fixture(scope="module")
def rooms():
    return generate_plant(nodes=5, days=2, seed=3)


def test_the_z_score_is_against_the_readings_before(rooms):
    values = rooms.tracks["room-2"].values
    before = values[700 - 256 : 700]
    expected = np.abs(values[700] - before.mean(axis=0)) / before.std(axis=0, ddof=1)
    assert rolling_z_score(rooms)(rooms)["room-2"][700] == pytest.approx(expected.max())


def test_the_fleet_median_ignores_what_all_nodes_share(rooms):
    detect = fleet_median(rooms)
    warmer = {node: replace(own, values=own.values + 9) for node, own in rooms.tracks.items()}
    scores = detect(replace(rooms, tracks=warmer))
    np.testing.assert_allclose(scores["room-1"], detect(rooms)["room-1"], atol=1e-6)
    assert fleet_median(generate_plant(nodes=2, days=1, seed=0)) is None


def one_channel(values):
    track = Track(("level",), np.arange(len(values)) * MINUTE, np.array(values, float)[:, None])
    return Recording({"tank": track}, MINUTE)


def test_each_of_the_three_rules_is_against_its_own_quantile():
    # Its longest run is 2 and its largest step is 4. Its median step is 1.
    detect = three_rules(one_channel([0, 0, 1, 2, 3, 4] * 500))

    def last_score(*values):
        return detect(one_channel([0, 0, 1, 2, 3, 4] * 10 + list(values)))["tank"][-1]

    assert last_score(0, 0) == 1
    assert last_score(5, 5, np.nan, 5, 5, 5, 5) == 6 / 2
    assert last_score(16) == last_score(np.nan, 28) == 12 / 4
    assert last_score(*[0, 4] * 12) == 4 / 1
    assert np.isnan(last_score(np.nan))


def test_the_three_rules_have_no_opinion_on_a_channel_that_the_reference_lacked():
    scores = three_rules(one_channel([np.nan] * 50))(one_channel(range(50)))
    assert np.isnan(scores["tank"]).all()


@pytest.mark.parametrize("allowed", [0, 1, 7, 40])
def test_the_threshold_is_the_lowest_that_keeps_to_the_allowance(rooms, allowed):
    rng = np.random.default_rng(allowed)
    tracks = {n: own.take(rng.random(len(own.times)) < 0.6) for n, own in rooms.tracks.items()}
    gappy = replace(rooms, tracks=tracks)
    scores = {n: rng.normal(size=len(own.times)).round(2) for n, own in tracks.items()}
    scores["room-1"][::3] = np.nan

    def count(threshold):
        alarms = (own.times[scores[node] > threshold] for node, own in tracks.items())
        return sum((np.diff(times, prepend=0) > HOLD * MINUTE).sum() for times in alarms)

    steps = np.unique(np.concatenate(list(scores.values())))[-2::-1]  # all but NaN, falling
    lowest = steps[next(i for i, step in enumerate(steps) if count(step) > allowed) - 1]
    alarm = Alarm.allowing(allowed, gappy, scores, MINUTE)
    assert alarm.threshold == lowest
    assert len(alarm.incidents(gappy, scores)) == count(lowest)


@pytest.mark.parametrize("make", [rolling_z_score, fleet_median, three_rules])
def test_a_gross_fault_is_one_incident_on_its_node(rooms, make):
    at = rooms.start + 20 * HOUR
    faults = [
        Fault("offset", "room-4", "pressure", at, at + 20 * MINUTE, 30.0),
        Fault("missing", "room-1", "humidity", at, at + HOUR, 0.0),
    ]
    spoiled = inject(rooms, faults, np.random.default_rng(0))
    quiet, found = run_fairly(make(rooms), rooms, [spoiled], 0, MINUTE)
    assert quiet == []
    assert [(one.nodes, from_datetime(one.opened)) for one in found] == [(("room-4",), at)]


def test_an_incident_on_a_known_fault_does_not_use_up_the_allowance():
    scores = np.zeros(500)
    scores[[100, 200, 300, 400]] = 9, 5, 4, 3
    tank, free = one_channel(scores), {"tank": (scores == 9) | (scores == 4)}
    for excused, count in [(None, 1), (free, 3)]:
        (found,) = run_fairly(lambda _: {"tank": scores}, tank, [], 1, MINUTE, excused)
        assert len(found) == count


def test_a_baseline_may_raise_as_many_as_ours_or_as_the_budget():
    assert [allowance(ours, 0.25, 30) for ours in (2, 12)] == [7, 12]
