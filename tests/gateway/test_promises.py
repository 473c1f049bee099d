"""The promises of docs/incidents.md, each on a story that once broke it."""

from dataclasses import replace

import numpy as np
import pytest

from oddmote.core.manifest import Channel
from oddmote.core.times import DAY, HOUR, MINUTE, SECOND
from oddmote.gateway.display.wording import sentence
from oddmote.gateway.results import Results
from oddmote.gateway.site import Site
from oddmote.node.agent import LearningAgent, ScoringAgent
from oddmote.training.data import Recording, Track
from sites import variant
from stories import Playing, Story, gist, in_order

T, H, P = "temperature", "humidity", "pressure"


@pytest.fixture
def story(plant):
    return Story(plant[1])


# One trouble never hides another.


@pytest.mark.parametrize(("channel", "size"), [(P, np.nan), (H, 12)], ids=["dead", "shifted"])
def test_a_second_fault_of_a_node_has_its_own_incident(story, bundle, channel, size):
    first, second = story.add("room-2", channel, size, 2).add("room-2", T, 30, 26).incidents(bundle)
    assert gist([first, second]) == [("room-2", channel, None), ("room-2", T, None)]
    assert story.hours(second.opened) == 26
    assert sentence(second).startswith("The temperature on room-2")


def test_a_fault_during_an_event_outlasts_it_and_the_next(story, bundle):
    story.fail_heater(10, 14).fail_heater(36, 40).add("room-3", T, 3, 12)
    found = story.incidents(bundle)
    assert gist(found) == [
        ("event", T, "recovered"),
        ("room-3", T, None),
        ("event", T, "recovered"),
    ]
    assert story.hours(found[1].opened) == 12


def test_accepting_covers_only_the_channels_that_it_names(story, bundle):
    playing = Playing(story.add("room-2", T, 3, 2).add("room-2", H, 12, 3), bundle)
    playing.site.accept(playing.until(6)[0].id)
    assert gist(playing.until(30)) == [("room-2", T, "accepted"), ("room-2", H, None)]


def test_a_much_larger_or_a_different_fault_of_one_channel_is_told_too(story, bundle):
    story.add("room-1", T, 3, 2).add("room-1", T, 30, 10, 12)
    story.change("room-1", T, lambda values: values[0], 20, 24)
    found = story.incidents(bundle)
    assert [(one.kind, one.ending) for one in found] == [
        ("offset", None),
        ("offset", "recovered"),
        ("stuck", "recovered"),
    ]


# An incident closes on evidence of recovery, or on a person's word.


@pytest.mark.parametrize("back", [40, 1e5], ids=["returns", "stays away"])
def test_unplugging_a_faulty_node_closes_nothing_and_blames_no_other(story, bundle, back):
    found = story.add("room-3", T, 3, 2).unplug("room-3", 4, back).incidents(bundle)
    assert gist(found) == [("room-3", T, None), ("room-3", "recovered" if back == 40 else None)]
    assert found[1].kind == "offline"


@pytest.mark.parametrize("hours", [0, 24], ids=["offset", "drift"])
def test_the_rooms_that_are_left_still_check_each_other(story, bundle, hours):
    story.unplug("room-1", 1).unplug("room-2", 1).drift("room-4", T, 3, 6, 6 + hours)
    assert gist(story.incidents(bundle)) == [("event", None), ("room-4", T, None)]


def test_an_offset_stays_open_while_all_its_neighbours_are_away(story, bundle):
    story.add("room-5", T, 1.5, 2)
    for number in range(1, 5):
        story.unplug(f"room-{number}", 4)
    assert gist(story.incidents(bundle)) == [("room-5", T, None), ("event", None)]


def test_a_fault_outlives_a_deployment_and_closes_on_its_repair(story, bundle):
    playing = Playing(story.add("room-2", T, 3, 2, 6), bundle)
    playing.until(5)
    playing.deploy(variant(bundle))
    assert gist(playing.until(6)) == [("room-2", T, None)]
    (found,) = playing.until(8)
    assert (found.ending, story.hours(found.closed)) == ("recovered", pytest.approx(6, abs=0.05))


def test_a_channel_that_read_wrongly_and_then_died_is_told_again_if_it_returns_wrong():
    story = Story(hourly(days=30)).add("a", "t", 50, 240).add("a", "t", np.nan, 260, 500)
    found = story.incidents(None)
    assert [(one.kind, one.ending) for one in found] == [
        ("offset", "replaced"),
        ("missing", "recovered"),
        ("offset", None),
    ]


# An event only groups faults.


def test_a_site_that_settles_at_a_new_level_ends_its_event_but_not_a_sensors_fault(story, bundle):
    story.fail_heater(2, 1000).drift("room-4", T, -5, 3, 9)
    event, own = story.incidents(bundle)
    assert gist([event, own]) == [("event", T, "settled"), ("room-4", T, None)]
    assert 26 <= story.hours(event.closed) < 28


def test_a_sensor_that_stays_off_after_an_event_gets_its_own_incident(story, bundle):
    event, own = story.fail_heater(2, 6).drift("room-4", T, -4, 3, 6).incidents(bundle)
    assert gist([event, own]) == [("event", T, "recovered"), ("room-4", T, None)]
    assert sorted(event.left) == sorted(event.nodes)


# What needs no neighbours needs no alignment, and cover is visible.


class Live:
    """The plant in real time, with a minute's readings in each step."""

    def __init__(self, story, bundle):
        self.site, self.results, self.row = Site(bundle, grace=30), Results(), 0
        tracks = story.recording.tracks
        self.reports = {
            n: ScoringAgent(bundle, n).feed(t.times, t.values) for n, t in tracks.items()
        }

    def run(self, minutes, silent=False, skewed=()):
        for _ in range(minutes):
            for node, reports in self.reports.items():
                self.site.hear(node, now := 60.0 * self.row, skewed=node in skewed)
                if not silent:
                    self.site.receive(node, reports.between(self.row, self.row + 1), now)
            self.results.extend(self.site.advance(now))
            self.row += 1
        return in_order(self.results.incidents)


@pytest.mark.parametrize("error", [-DAY, DAY])
def test_a_node_with_a_wrong_clock_is_still_watched(plant, bundle, error):
    story = Story(plant[1], 4).add("room-1", T, 1e16, 1, 2).add("room-1", P, np.nan, 2.5)
    live = Live(story.add("room-1", H, 30, 3), bundle)
    live.reports["room-1"].frames["time"] += error
    found = live.run(240, skewed={"room-1"})
    assert [(one.kind, *one.channels, one.ending) for one in found] == [
        ("out_of_range", T, "recovered"),
        ("missing", P, None),
        ("offset", H, None),
    ]
    assert {
        (one.channel, one.extent, one.reason) for one in live.site.cover(240 * 60)["room-1"]
    } == {
        ("", "partial", "wrong clock"),
        (P, "none", "no readings"),
    }


@pytest.mark.parametrize("nodes", [1, 5])
def test_a_line_dated_2106_leaves_no_incident_that_cannot_close(plant, bundle, nodes):
    story = Story(plant[1], 4).add("room-1", T, 1e16, 1, 1.01).add("room-1", T, 1e16, 3, 3.01)
    live = Live(story, bundle)
    live.reports = dict(list(live.reports.items())[:nodes])
    live.site.forget({f"room-{n}" for n in range(nodes + 1, 6)})
    live.reports["room-1"].frames["time"][60] += 79 * 365 * DAY
    found = live.run(240)
    assert [(one.kind, one.ending) for one in found] == [("out_of_range", "recovered")] * 2


@pytest.mark.parametrize("stopped", [False, True], ids=["hung", "stopped"])
def test_a_lone_node_that_sends_no_more_readings_is_offline(stopped):
    site, agent, found = Site(None, grace=30), LearningAgent([Channel("t")]), {}
    for now in range(600):
        if now < 100:
            site.receive("a", agent.feed(np.array([now * SECOND]), np.array([[now / 7]])), now)
        if now <= 100 or not stopped:
            site.hear("a", now, stopped=stopped and now == 100)
        found |= site.advance(now).incidents
    assert [(one.kind, one.nodes, one.closed) for one in found.values()] == [
        ("offline", ("a",), None)
    ]


def test_cover_says_what_is_not_watched_and_why(story, bundle):
    story.add("room-2", P, np.nan, 1).change("room-2", H, lambda values: values[0], 1)
    for node in ("room-3", "room-4", "room-5", "room-1"):
        story.unplug(node, 5)
    playing = Playing(story, bundle)

    def cover(node):
        return {
            one.channel: (one.extent, one.reason) for one in playing.site.cover(0).get(node, [])
        }

    playing.until(0.5)
    assert playing.site.cover(0) == {}
    for incident in playing.until(4):
        if incident.kind == "stuck":
            playing.site.accept(incident.id)
    playing.until(8)
    assert cover("room-1") == {"": ("none", "no readings")}
    assert cover("room-2") == {
        T: ("partial", "few neighbours"),
        H: ("none", "accepted as dead"),
        P: ("none", "no readings"),
    }


def test_an_incident_claims_nothing_of_neighbours_that_never_reported(story, bundle):
    alone = replace(story.recording, tracks={"room-1": story.recording.tracks["room-1"]})
    found = Story(alone, 12).add("room-1", T, 10, 6).incidents(bundle)
    (own,) = (one for one in found if one.kind != "offline")
    assert own.evidence[0].neighbours is None


# No model is needed to start.


def hourly(days):
    times = np.arange(24 * days) * HOUR
    noise = np.random.default_rng(0).normal(0, 0.2, (len(times), 2))
    values = (20 + np.sin(2 * np.pi * times / DAY)[:, None] + noise).round(2)
    return Recording({"a": Track(("t", "u"), times, values)}, HOUR)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("offset", lambda values: values + 5),
        ("stuck", lambda values: values[0]),
        ("noise", lambda values: values + np.random.default_rng(0).normal(0, 0.5, len(values))),
        ("drift", lambda values: values + np.arange(len(values)) / 8),
    ],
)
def test_a_site_with_no_model_is_watched_after_a_day(story, kind, change):
    playing = Playing(story.change("room-1", T, change, 30), None)
    assert playing.until(20) == []
    assert {one.extent for one in playing.site.cover(0)["room-1"]} == {"none"}
    assert playing.until(30) == []
    assert {one.reason for one in playing.site.cover(0)["room-1"]} == {"no model yet"}
    (found,) = playing.until(40)
    assert (found.nodes, found.channels, found.closed) == (("room-1",), (T,), None)
    assert found.kind == kind


def test_ten_readings_of_the_next_digit_are_no_incident():
    values = np.where(np.random.default_rng(0).random(5000) < 0.002, 21.1, 21.0)
    values[4500:4510] = 21.1
    track = Track(("t",), np.arange(5000) * MINUTE, values[:, None])
    assert Story(Recording({"a": track}, MINUTE)).incidents(None) == []


# Nodes keep their own paces.


@pytest.mark.parametrize("since", [0, 10], ids=["from the start", "after a change"])
def test_a_slow_node_is_watched_at_its_own_pace(story, bundle, since):
    row = np.arange(len(story.recording.tracks["room-2"].times))
    story.add("room-2", H, 12, 36, 39).keep("room-2", (row % 10 == 0) | (row < 60 * since))
    found = story.unplug("room-2", 46).incidents(bundle)
    assert [(one.kind == "offline", one.ending) for one in found] == [
        *[(True, "recovered")] * bool(since),
        (False, "recovered"),
        (True, None),
    ]


def test_a_node_may_join_without_a_new_bundle(story, bundle):
    newcomer = story.recording.tracks["room-1"].take(slice(120, None, 5))
    story.recording = replace(story.recording, tracks=story.recording.tracks | {"porch": newcomer})
    assert gist(story.add("porch", T, 10, 40).incidents(bundle)) == [("porch", T, None)]
