"""Pumps that run on working days, and a site whose channels are all on one node."""

import numpy as np
import pytest
from scipy.signal import lfilter

from oddmote.core.times import DAY, HOUR, MINUTE
from oddmote.training.data import Recording, Track
from oddmote.training.data.plant import START, generate_plant
from oddmote.training.settings import Settings
from stories import Playing, Story, gist
from trained import quickly

CHANNELS = ("current", "pressure", "vibration", "bearing")
TRAINED = 21 * 24  # hours; the replay starts on a Monday


def pumps(changes=()):
    """Four pumps. Each change is a pump, two hours of the replay, and whether it runs between."""
    rng, times = np.random.default_rng(0), START + np.arange(28 * 288) * 5 * MINUTE
    hours = (times - START) / HOUR
    usual = (hours % 24 >= 6) & (hours % 24 < 18) & (hours // 24 % 7 < 5)
    load = 1 + lfilter([0.02], [1, -0.97], rng.normal(size=len(times)))
    tracks = {}
    for name in ("p1", "p2", "p3", "p4"):
        running = usual.copy()
        for _, since, until, runs in (one for one in changes if one[0] in (name, "all")):
            running[(hours >= TRAINED + since) & (hours < TRAINED + until)] = runs
        work, noise = running * load, rng.normal(size=(4, len(times)))
        values = [
            12 * work + 0.15 * noise[0] * running,
            (2 + 2 * load + 0.04 * noise[1]) * running,
            0.05 + 2 * work + (0.01 + 0.05 * running) * noise[2],
            18 + lfilter([0.15], [1, -0.85], 32 * work) + 0.2 * noise[3],
        ]
        tracks[name] = Track(CHANNELS, times, np.column_stack(values).round(2))
    return Recording(tracks, 5 * MINUTE).split(START + TRAINED * HOUR)


@pytest.fixture(scope="module")
def bundle():
    return quickly(pumps()[0], Settings())


def majors(story, bundle):
    return [one for one in story.incidents(bundle) if one.severity == "major"]


def test_a_holiday_a_stop_and_saturday_work_are_no_faults(bundle):
    changes = [("all", 72, 96, False), ("p2", 33, 38, False), ("p3", 128, 134, True)]
    assert majors(Story(pumps(changes)[1]), bundle) == []


def test_a_stopped_pump_says_nothing_of_its_recovery(bundle):
    story = Story(pumps()[1]).change("p1", "pressure", lambda values: 0.7 * values, 34)
    assert gist(majors(story, bundle)) == [("p1", "pressure", None)]


def test_wear_and_a_second_pumps_fault_are_one_incident_each(bundle):
    story = Story(pumps()[1]).change("p1", "pressure", lambda values: 0.7 * values, 82)
    story.change("p4", "vibration", lambda values: values * np.linspace(1, 2, len(values)), 0)
    assert gist(majors(story, bundle)) == [("p4", "vibration", None), ("p1", "pressure", None)]


def test_an_accepted_offset_is_not_stuck_at_its_new_zero(bundle):
    playing = Playing(Story(pumps()[1]).add("p2", "current", 3, 9), bundle)
    playing.site.accept(playing.until(12)[0].id)
    found = [one for one in playing.until(168) if one.severity == "major"]
    assert gist(found) == [("p2", "current", "accepted")]


def test_the_channels_of_one_node_check_each_other():
    plant = generate_plant(nodes=6, days=12, seed=5, period=5 * MINUTE)
    names = tuple(f"{node} {name}" for node, own in plant.tracks.items() for name in own.channels)
    values = np.hstack([own.values for own in plant.tracks.values()])
    one = Recording({"all": Track(names, plant.tracks["room-1"].times, values)}, plant.period)
    training, later = one.split(one.start + 10 * DAY)
    story = (
        Story(later)
        .drift("all", "room-2 temperature", 2, 4, 28)
        .add("all", "room-5 humidity", 5, 36)
    )
    assert gist(majors(story, quickly(training, Settings()))) == [
        ("all", "room-2 temperature", None),
        ("all", "room-5 humidity", None),
    ]
