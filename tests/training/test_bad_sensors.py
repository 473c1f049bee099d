"""One bad sensor harms only itself, in training too."""

import logging
from logging.handlers import MemoryHandler
from types import SimpleNamespace

import numpy as np
import pytest

from oddmote.core.times import DAY, MINUTE
from oddmote.training.data.plant import generate_plant
from oddmote.training.prepare.channels import as_declared
from oddmote.training.prepare.cleaning import find_bad_stretches
from oddmote.training.settings import Settings
from stories import Story, gist
from trained import quickly

T, H, P = "temperature", "humidity", "pressure"


@pytest.fixture(scope="module")
def whole():
    return generate_plant(nodes=6, days=35, seed=3, period=5 * MINUTE)


@pytest.fixture(scope="module")
def site(whole):
    """Trained on 15 days in which three sensors were wrong, of which one still is."""
    story = Story(whole).change("room-1", T, lambda _: 0, 100, 103).add("room-3", P, 2, 200, 224)
    story.change("room-2", H, lambda _: 100, 12 * 24)
    training, later = story.recording.split(whole.start + 15 * DAY)
    log, handler = logging.getLogger("oddmote"), MemoryHandler(1000)
    log.addHandler(handler)
    try:
        bundle = quickly(training, Settings())
    finally:
        log.removeHandler(handler)
    return SimpleNamespace(
        bundle=bundle, later=later, said=[one.getMessage() for one in handler.buffer]
    )


def majors(story, site):
    return [one for one in story.incidents(site.bundle) if one.severity == "major"]


def test_training_names_the_bad_stretches(site):
    said = sorted(text for text in site.said if text.startswith("left out"))
    assert [text.split(" for ")[0] for text in said] == [
        "left out room-1 temperature",
        "left out room-2 humidity",
        "left out room-3 pressure",
    ]
    assert "from 2027-01-08 04:00 UTC (far out of its usual range)" in said[0]


@pytest.mark.parametrize("node", ["room-1", "room-4"])
def test_they_hide_no_drift_and_what_is_still_wrong_is_told(site, node):
    found = majors(Story(site.later, 72).drift(node, T, 3, 24, 48), site)
    assert gist(found) == [("room-2", H, None), (node, T, None)]


def test_a_drift_of_a_tenth_of_a_degree_a_day_is_an_incident_and_stays_one(site):
    found = majors(Story(site.later).drift("room-5", T, 2, 0, 480), site)
    assert gist(found) == [("room-2", H, None), ("room-5", T, None)]
    assert found[1].kind == "drift"


def test_what_recurs_or_is_shared_is_no_bad_stretch(whole):
    story = Story(whole).fail_heater(50, 56, size=-20)
    for day in range(0, 35, 5):
        story.add("room-1", H, 50, 24 * day, 24 * day + 1)
    story.change("room-2", P, lambda values: np.full(len(values), values[0]), 300, 330)
    channels = {node: as_declared(own, {}) for node, own in story.recording.tracks.items()}
    (bad,) = find_bad_stretches(story.recording, channels, [])
    assert (bad.node, bad.channel, bad.reason, bad.start) == ("room-2", P, "stuck", story.at(300))
