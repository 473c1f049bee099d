"""What people are told of faults in the five-room plant, and what they are spared."""

import math
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from oddmote.core.times import DAY, HOUR, MINUTE, from_datetime, to_datetime
from oddmote.gateway.site import Site
from oddmote.sim.backtest import backtest
from oddmote.sim.demo import fail_heater
from oddmote.training.faults import Fault
from oddmote.training.replay import replay

TEMPERATURE, HUMIDITY, PRESSURE = range(3)
WHEN = 600  # readings into the replay


@pytest.fixture
def healthy(plant):
    return plant[1]


def altered(recording, node, channel, change):
    """`change` gets the channel's readings from WHEN on, and gives new ones."""
    values = recording.tracks[node].values.copy()
    values[WHEN:, channel] = change(values[WHEN:, channel])
    track = replace(recording.tracks[node], values=values)
    return replace(recording, tracks=recording.tracks | {node: track})


def lasting(readings, size):
    return lambda values: values + size * (np.arange(len(values)) < readings)


def incidents(recording, bundle):
    return sorted(backtest(recording, bundle).incidents.values(), key=lambda one: one.opened)


def minutes_in(moment, recording):
    return (from_datetime(moment) - recording.start) / MINUTE - WHEN


def test_a_healthy_plant_raises_nothing(healthy, bundle):
    assert incidents(healthy, bundle) == []


def test_an_offset_is_one_incident_that_says_what_happened(healthy, bundle):
    (found,) = incidents(altered(healthy, "room-2", TEMPERATURE, lasting(300, 3.0)), bundle)
    assert (found.nodes, found.channels) == (("room-2",), ("temperature",))
    assert (found.scope, found.kind) == ("sensor", "offset")
    assert found.confidence > 0.5
    assert minutes_in(found.opened, healthy) == 0
    assert 300 <= minutes_in(found.closed, healthy) < 330
    (evidence,) = found.evidence
    true = healthy.tracks["room-2"].values[WHEN, TEMPERATURE]
    assert evidence.actual == pytest.approx(true + 3.0, abs=1e-3)
    assert evidence.expected == pytest.approx(true, abs=0.4)
    assert (evidence.unit, evidence.neighbours, evidence.since) == ("°C", "steady", found.opened)


def test_a_lasting_shift_is_still_open_at_the_end(healthy, bundle):
    (found,) = incidents(altered(healthy, "room-4", HUMIDITY, lambda v: v + 12), bundle)
    assert (found.nodes, found.closed) == (("room-4",), None)


def test_a_wild_value_blames_no_neighbour(healthy, bundle):
    (found,) = incidents(altered(healthy, "room-1", TEMPERATURE, lasting(60, 1e6)), bundle)
    assert found.nodes == ("room-1",)
    assert minutes_in(found.closed, healthy) < 100


def test_a_drift_over_hours_is_dated_from_near_its_start(healthy, bundle):
    def drift(values):
        return values + np.minimum(np.arange(len(values)) / 30, 20)

    (found,) = incidents(altered(healthy, "room-3", HUMIDITY, drift), bundle)
    assert (found.nodes, found.channels, found.closed) == (("room-3",), ("humidity",), None)
    assert -60 < minutes_in(found.evidence[0].since, healthy) < minutes_in(found.opened, healthy)


def test_a_channel_frozen_at_a_plausible_value_is_stuck(healthy, bundle):
    frozen = altered(healthy, "room-5", PRESSURE, lambda values: values[0])
    (found,) = incidents(frozen, bundle)
    assert (found.nodes, found.channels, found.kind) == (("room-5",), ("pressure",), "stuck")


def test_a_noisy_channel_is_one_incident(healthy, bundle):
    def noisy(values):
        return values + np.random.default_rng(0).normal(0, 1.0, len(values))

    (found,) = incidents(altered(healthy, "room-2", TEMPERATURE, noisy), bundle)
    assert (found.nodes, found.kind, found.closed) == (("room-2",), "noise", None)
    assert found.opened - found.evidence[0].since < timedelta(hours=1)


def test_spike_normal_spike_is_one_incident_with_both_in_the_scores(healthy, bundle):
    def spikes(values):
        return values + 10 * np.isin(np.arange(len(values)), [0, 20])

    results = backtest(altered(healthy, "room-1", PRESSURE, spikes), bundle)
    (found,) = results.incidents.values()
    assert found.kind == "spike"
    assert 20 < minutes_in(found.closed, healthy) < 40
    rows = np.concatenate([block.rows for block in results.scores if block.node == "room-1"])
    for score in ("node_score", "network_score", "strain"):
        assert sorted(np.argsort(rows[score])[-2:]) == [WHEN, WHEN + 20]


def test_two_unlike_faults_at_once_are_two_incidents(healthy, bundle):
    one = altered(healthy, "room-1", TEMPERATURE, lasting(200, 4.0))
    found = incidents(altered(one, "room-5", PRESSURE, lasting(400, -5.0)), bundle)
    assert sorted((one.nodes, one.channels, one.scope) for one in found) == [
        (("room-1",), ("temperature",), "sensor"),
        (("room-5",), ("pressure",), "sensor"),
    ]


@pytest.mark.parametrize("rooms", [5, 3])
def test_rooms_that_cool_together_are_one_event(healthy, bundle, rooms):
    start = healthy.start + WHEN * MINUTE
    cooled = fail_heater(healthy, Fault("event", "", "temperature", start, start + 4 * HOUR, -7))
    names = list(healthy.tracks)[:rooms]
    tracks = healthy.tracks | {name: cooled.tracks[name] for name in names}
    (found,) = incidents(replace(healthy, tracks=tracks), bundle)
    assert (found.scope, sorted(found.nodes)) == ("event", names)
    assert to_datetime(start + 4 * HOUR) < found.closed < to_datetime(start + DAY)


def test_a_slow_change_that_all_rooms_share_is_a_season(healthy, bundle):
    season = healthy
    for node in healthy.tracks:
        season = altered(season, node, PRESSURE, lambda v: v + np.linspace(0, 6, len(v)))
    assert incidents(season, bundle) == []


def test_one_nan_is_no_incident_and_every_score_stays_finite(healthy, bundle):
    def one_gap(values):
        return np.where(np.arange(len(values)) == 0, np.nan, values)

    results = backtest(altered(healthy, "room-2", HUMIDITY, one_gap), bundle)
    rows = np.concatenate([block.rows for block in results.scores])
    assert not results.incidents
    assert np.isnan(rows["actual"]).sum() == 1
    assert np.isfinite([rows["node_score"], rows["network_score"], *rows["expected"].T]).all()


def test_a_fault_is_seen_while_a_neighbour_is_offline(healthy, bundle):
    gone = healthy.tracks["room-1"].take(slice(300))
    recording = replace(healthy, tracks=healthy.tracks | {"room-1": gone})
    found = incidents(altered(recording, "room-2", HUMIDITY, lasting(200, 10)), bundle)
    assert [(one.nodes, one.kind) for one in found] == [
        (("room-1",), "offline"),
        (("room-2",), "offset"),
    ]


def test_an_accepted_shift_is_the_new_normal_and_the_model_is_called_stale(healthy, bundle):
    site, found = Site(bundle, grace=math.inf), {}
    shifted = altered(healthy, "room-4", TEMPERATURE, lambda values: values + 5)
    for stop, stretch in replay(shifted, bundle, "", ticks=WHEN + 100):
        assert site.watch.staleness() == {} or found
        for node, reports in stretch.items():
            site.receive(node, reports, 0)
        found |= site.close(stop).incidents
        for incident in found.values():
            site.accept(incident.id)
    (incident,) = found.values()
    assert minutes_in(incident.closed, healthy) == pytest.approx(100, abs=1)
    assert "temperature has moved by +" in site.watch.staleness()["room-4"]
