"""Training on awkward sensors and on people's feedback, judged by what a backtest then says."""

from dataclasses import replace

import numpy as np
import pytest

from oddmote.core.errors import InputError
from oddmote.core.manifest import Channel
from oddmote.core.times import DAY, MINUTE
from oddmote.gateway.store.feedback import Verdict
from oddmote.sim.backtest import backtest
from oddmote.training.data import Recording, Track
from oddmote.training.pipeline import train
from oddmote.training.prepare.feedback import as_it_should_be, named_faults
from oddmote.training.settings import Settings
from trained import quickly

TRAINED, ALL = 4000, 6000  # readings


def incidents(recording, bundle):
    return sorted(backtest(recording, bundle).incidents.values(), key=lambda one: one.opened)


def changed(recording, node, rows, change, channel=0):
    values = recording.tracks[node].values.copy()
    values[rows, channel] = change(values[rows, channel])
    track = replace(recording.tracks[node], values=values)
    return replace(recording, tracks=recording.tracks | {node: track})


@pytest.fixture(scope="module")
def awkward():
    rng, row = np.random.default_rng(3), np.arange(ALL)

    def noise(size):
        return rng.normal(0, size, ALL)

    running = np.cumsum(rng.random(ALL) < 1 / 60) % 2
    day = np.sin(2 * np.pi * row / 1440)
    glitchy = (20 + day + noise(0.1)).round(1)
    glitchy[1234] = -1e6
    columns = {
        "flat": [np.full(ALL, 21.0), (50 + noise(0.3)).round(1)],
        "machine": [(running * (8 + noise(0.2))).round(1), 30 + 5 * running + noise(0.2)],
        "flaky": [np.where(rng.random(ALL) < 0.3, np.nan, 22 + day + noise(0.1)), noise(1)],
        "slow": [np.where(row % 30, np.nan, 5 + day + noise(0.1)), 101_325 + noise(3)],
        "glitchy": [glitchy, 0.002 + noise(1e-5)],
        "fussy": [noise(0.01), noise(0.01)],
    }
    tracks = {
        node: Track((f"{node} a", f"{node} b"), row * MINUTE, np.column_stack(values))
        for node, values in columns.items()
    }
    training, later = Recording(tracks, MINUTE).split(TRAINED * MINUTE)
    declared = [Channel("fussy a", matters=0.5), Channel("flaky a", low=-40, high=80)]
    return later, quickly(training, Settings(channels={one.name: one for one in declared}))


def test_flat_flaky_slow_and_stop_start_sensors_raise_nothing(awkward):
    assert incidents(*awkward) == []


def test_a_flat_channel_may_step_once_but_not_jump(awkward):
    later, bundle = awkward
    stepped = changed(later, "flat", slice(1000, None), lambda _: 21.1)
    assert incidents(stepped, bundle) == []
    (found,) = incidents(changed(stepped, "flat", slice(1500, None), lambda _: 30.0), bundle)
    assert (found.channels, found.closed) == (("flat a",), None)
    assert found.kind != "stuck"


@pytest.mark.parametrize(
    ("node", "channel", "size"), [("glitchy", 0, 3), ("glitchy", 1, 3e-4), ("slow", 1, 90)]
)
def test_neither_a_glitch_in_training_nor_the_unit_hides_a_fault(awkward, node, channel, size):
    later, bundle = awkward
    (found,) = incidents(changed(later, node, slice(500, 700), lambda v: v + size, channel), bundle)
    assert found.channels == (later.tracks[node].channels[channel],)


def test_a_glitch_in_training_does_not_hide_a_slow_drift(awkward):
    later, bundle = awkward
    drifting = changed(later, "glitchy", slice(500, None), lambda v: v + np.arange(len(v)) / 200)
    assert [one.channels for one in incidents(drifting, bundle)] == [("glitchy a",)]


def test_a_deviation_too_small_to_matter_is_not_told(awkward):
    later, bundle = awkward

    def moved(size, channel):
        return changed(later, "fussy", slice(500, 700), lambda values: values + size, channel)

    assert incidents(moved(0.3, channel=0), bundle) == []
    assert len(incidents(moved(0.3, channel=1), bundle)) == 1
    assert len(incidents(moved(0.7, channel=0), bundle)) == 1


def test_a_value_out_of_its_range_is_told_as_such(awkward):
    later, bundle = awkward
    (found,) = incidents(changed(later, "flaky", [500], lambda _: 1e6), bundle)
    assert (found.kind, found.evidence[0].actual) == ("out_of_range", 1e6)


def test_too_short_a_recording_is_refused_with_what_it_takes(plant):
    with pytest.raises(InputError, match="has 30 readings, and training needs 48"):
        train(plant[0].split(plant[0].start + 30 * MINUTE)[0], Settings())


@pytest.fixture(scope="module")
def judged(plant, bundle):
    """Nine days in which a door stood open and a sensor failed, and the incidents of both."""
    week, later = plant
    later = changed(later, "room-1", slice(500, 560), lambda values: values - 2.5)
    later = changed(later, "room-3", slice(1500, 2200), lambda values: values + 9, channel=2)
    tracks = {
        node: replace(
            own, times=np.append(own.times, more.times), values=np.vstack([own.values, more.values])
        )
        for (node, own), more in zip(week.tracks.items(), later.tracks.values(), strict=True)
    }
    return Recording(tracks, MINUTE), later, *incidents(later, bundle)


def test_a_false_incident_does_not_come_back_and_a_confirmed_one_does(judged):
    whole, later, door, sensor = judged

    def blamed(*verdicts):
        bundle = quickly(replace(whole, verdicts=verdicts), Settings())
        return [one.nodes for one in incidents(later, bundle)]

    confirmed = Verdict(sensor, acknowledged=True, kind="offset")
    assert blamed(confirmed) == [("room-1",), ("room-3",)]
    assert blamed(confirmed, Verdict(door, false=True)) == [("room-3",)]


def test_what_is_under_an_incident_is_left_out_unless_it_is_marked_false(judged):
    whole, _, door, sensor = judged
    verdicts = Verdict(door, false=True), Verdict(sensor, kind="drift")
    cleaned = as_it_should_be(replace(whole, verdicts=verdicts))
    gaps = {node: np.isnan(track.values) for node, track in cleaned.tracks.items()}
    fault = 7 * DAY // MINUTE + np.arange(1500, 2200)
    assert gaps["room-3"][fault, 2].all()
    assert sum(map(np.sum, gaps.values())) < len(fault) + 30
    unjudged = as_it_should_be(replace(whole, verdicts=(Verdict(sensor),)))
    assert np.isnan(unjudged.tracks["room-3"].values[fault, 2]).all()
    (named,) = named_faults(replace(whole, verdicts=verdicts))
    assert (named.kind, named.node, named.channel) == ("drift", "room-3", "pressure")


def test_an_accepted_offset_is_carried_back_through_the_recording(judged, plant):
    whole, _, _, sensor = judged
    cleaned = as_it_should_be(replace(whole, verdicts=(Verdict(sensor, accepted=True),)))
    before = cleaned.tracks["room-3"].values[:1000, 2] - plant[0].tracks["room-3"].values[:1000, 2]
    assert before == pytest.approx(9, abs=0.3)
