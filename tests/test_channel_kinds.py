"""Totals, angles, switches, held values and rain, from `train` through the nodes to incidents."""

import math
from copy import deepcopy

import numpy as np
import pytest

from oddmote.core.channel_kinds import parse_kinds
from oddmote.core.errors import InputError
from oddmote.core.manifest import Channel
from oddmote.core.snapshot import freeze, thaw
from oddmote.core.times import DAY, HOUR, MINUTE, from_datetime
from oddmote.gateway.ingest.conversion import rates, without_cut
from oddmote.gateway.results import Results, by_node
from oddmote.gateway.site import Site, SiteState
from oddmote.node import Detector
from oddmote.node.agent import LearningAgent
from oddmote.node.notices import Notices
from oddmote.node.runner import Runner
from oddmote.node.settings import NodeSettings
from oddmote.sim.backtest import backtest
from oddmote.training.commands import kinds_of, survey
from oddmote.training.data.recording import Recording, Track
from oddmote.training.prepare.channels import with_stated_kinds
from oddmote.training.prepare.kinds import infer_kind, with_kinds
from oddmote.training.settings import Settings
from traffic import START, assert_same_scores, reports_of
from trained import quickly

PERIOD, DAYS, TRAINED = 15 * MINUTE, 26, 20
CHANNELS = ("air", "energy", "vane", "door", "rain", "pollen")
LATER = START + TRAINED * DAY


def yard():
    """Three masts in one weather, whose wind goes all the way round, and an hourly well."""
    rng, count = np.random.default_rng(1), DAYS * DAY // PERIOD
    times = START + PERIOD * np.arange(count)
    day = np.sin(math.tau * (times - START) / DAY)
    wind = rng.normal(0, 14, count).cumsum()
    showers = (rng.random(count // 4) < 0.08).repeat(4) * rng.exponential(1.5, count)
    tracks = {}
    for node in "abc":
        energy = (0.25 * (4 + day + rng.normal(0, 0.1, count))).cumsum()
        for reset in (*sorted(rng.integers(count - 600, size=2)), count - 400):
            energy[reset:] -= energy[reset]
        columns = (
            (15 + 4 * day + rng.normal(0, 0.1, count)).round(2),
            energy.round(2),
            (wind + rng.normal(0, 3, count)).round() % 360,
            (rng.random(count) < 0.1) & (day > 0),
            (showers * rng.uniform(0.5, 1.5, count)).round(1),
            (300 + 80 * day + rng.normal(0, 5, count)).round()[::8].repeat(8),
        )
        tracks[node] = Track(CHANNELS, times, np.column_stack(columns), units={"energy": "kWh"})
    level = (2 + 0.2 * day + rng.normal(0, 0.02, count)).round(3)
    return Recording(tracks | {"well": Track(("level",), times[::4], level[::4, None])}, PERIOD)


def wrong():
    """The same, with a meter that counts double, a vane that is turned and a blocked gauge."""
    later = deepcopy(yard().split(LATER)[1])
    a, b, c = (later.tracks[node].values for node in "abc")
    a[300:, 1] += a[300:, 1] - a[300, 1]
    b[100:, 2] = (b[100:, 2] + 45) % 360
    c[:, 4] = 0
    return later


@pytest.fixture(scope="module")
def model():
    return quickly(yard().split(LATER)[0], Settings())


@pytest.fixture(scope="module")
def found(model):
    return backtest(wrong(), model)


def test_train_tells_the_kinds_and_the_periods(model):
    text = "\n".join(kinds_of(model.manifest))
    for kind, name in zip(
        ("total", "angle", "state", "mostly-zero", "held"), CHANNELS[1:], strict=True
    ):
        assert [
            line.endswith(f": {name}") for line in text.splitlines() if f" {kind} " in line
        ] == [True]
    assert "air" not in text
    assert "a reading every 60 min on well" in survey(yard())
    assert [spec.period for spec in model.manifest.nodes] == [None, None, None, HOUR]


def test_a_node_is_paced_by_its_own_period(model, tmp_path):
    settings = NodeSettings("well", None, tmp_path, "default", model, (), None, True, (), 1)
    assert Runner(settings, (), Notices()).period == HOUR


def test_healthy_channels_raise_nothing(model):
    later = deepcopy(yard().split(LATER)[1])
    later.tracks["a"].values[100:, 3] = 1  # a door that is left open, as it never was before
    later.tracks["b"].values[200:204, 4] = 60  # a cloudburst on one mast
    # In its first day, a level's own past is too short to hold the daily cycle, whatever its pace.
    for one in backtest(later, model).incidents.values():
        assert (one.channels, one.severity) == (("level",), "minor")
        assert from_datetime(one.opened) < LATER + DAY


def test_a_switch_that_reads_neither_0_nor_1_is_told(model):
    later = deepcopy(yard().split(LATER)[1])
    later.tracks["b"].values[100:112, 3] = 4
    (told,) = (one for one in backtest(later, model).incidents.values() if one.nodes != ("well",))
    assert (told.kind, told.nodes, told.channels) == ("out_of_range", ("b",), ("door",))


def test_each_fault_is_found_in_its_own_terms(found):
    latest_first = reversed(found.incidents.values())
    incidents = {(*one.nodes, *one.channels): one for one in latest_first}
    wanted = ("a", "energy"), ("b", "vane"), ("c", "rain")
    assert {key for key in incidents if key[0] != "well"} == {*wanted}
    meter, vane, gauge = (incidents[key] for key in wanted)
    (seen,) = meter.evidence
    assert (seen.unit, seen.actual / seen.expected) == ("kWh/h", pytest.approx(2, abs=0.25))
    (seen,) = vane.evidence
    assert from_datetime(vane.opened) == LATER + 100 * PERIOD
    assert seen.actual == wrong().tracks["b"].values[100, 2]
    assert (seen.actual - seen.expected) % 360 == pytest.approx(45, abs=12)
    assert (gauge.kind, gauge.closed) == ("stuck", None)
    (scores,) = (one for one in by_node(found.scores) if one.node == "b")
    as_read = wrong().tracks["b"].values[:, [2, 4]]
    np.testing.assert_allclose(scores.rows["actual"][:, [2, 4]], as_read, rtol=1e-6)


def test_batching_and_restarts_change_nothing(model, found):
    rng, reports = np.random.default_rng(0), reports_of(wrong(), model)
    site, results, start = Site(model, grace=math.inf), Results(), LATER
    while start < START + DAYS * DAY:
        stop = start + PERIOD * int(rng.integers(1, 40))
        for node, own in reports.items():
            if (inside := (start <= own.times) & (own.times < stop)).any():
                site.receive(node, own.take(inside), 0)
        results.extend(site.close(stop - PERIOD // 2))
        site, start = Site(model, thaw(freeze(site.state), SiteState), math.inf), stop
    assert results.incidents == found.incidents
    assert_same_scores(results.scores, found.scores)


def test_a_node_needs_to_know_nothing_of_kinds(model):
    """So a node of any release gives the scores that the gateway expects."""
    readings = yard().tracks["a"].values[:50]
    others = readings + np.array([0, 1e9, 170, 0, 50, 0])
    scores = [Detector(model.part("a"), "a").run(one).score for one in (readings, others)]
    np.testing.assert_allclose(*scores, rtol=1e-4)


def test_a_total_that_was_watched_as_a_level_is_learned_anew(model):
    before, after = yard().between(START + 18 * DAY, START + 22 * DAY).split(LATER)
    site = Site(None, grace=math.inf, tick=PERIOD)
    for node, track in before.tracks.items():
        site.receive(
            node, LearningAgent([*map(Channel, track.channels)]).feed(track.times, track.values), 0
        )
    site.close()
    site = Site(model, site.state, math.inf)
    for node, reports in reports_of(after, model).items():
        site.receive(node, reports, 0)
    new = [
        one
        for one in site.close().incidents.values()
        if not one.closed or from_datetime(one.opened) >= LATER
    ]
    assert not new


def test_with_no_model_switches_and_slow_sensors_are_quiet_and_stated_kinds_count():
    whole = deepcopy(yard().between(START + 16 * DAY, START + DAYS * DAY))
    whole.tracks["a"].values[:400, 3] = np.arange(400) // 2 % 2  # a busy door, and then a holiday
    whole.tracks["a"].values[400:, 3] = 0
    stated = with_stated_kinds(
        whole, parse_kinds(["energy=total", "rain=mostly-zero", "vane=angle"])
    )
    assert not backtest(stated, None).incidents


def test_an_option_overrules_a_node_which_overrules_the_data():
    recording = with_stated_kinds(yard(), parse_kinds(["energy=level", "air=held"]))
    kinds = with_kinds(recording, {}, parse_kinds(["b/air = state", "*/v*=level"]))
    assert [one.kind for one in kinds["a"][:3]] == ["held", "", ""]
    assert kinds["b"][0].kind == "state"
    for rule, message in (("enrgy=total", "'energy'"), ("air=totl", "'total'"), ("air", "form")):
        with pytest.raises(InputError, match=message):
            with_kinds(recording, {}, parse_kinds([rule]))


def test_a_wide_node_s_angle_is_left_to_its_encoder():
    mast = yard().tracks["a"]
    wide = Track(tuple(map(str, range(36))), mast.times, np.tile(mast.values, 6))
    kinds = with_kinds(Recording({"a": wide}, PERIOD), {}, ())["a"]
    assert [one.kind for one in kinds[1:3]] == ["total", ""]


def test_what_only_looks_like_a_kind_is_a_level():
    rng = np.random.default_rng(0)
    running, slow = (rng.random(200) < 0.1).repeat(10), np.sin(np.arange(2000) / 50)
    for values in (
        running * rng.normal(355, 2, 2000).clip(max=360),  # a machine that seldom runs
        (21 + 3 * slow).round(),  # a coarse thermometer
        180 + 180 * slow,  # it fills a dial, and never goes round
        np.arange(15.0),  # too short to tell
        np.zeros(2000),
    ):
        assert infer_kind(values) == "level"


def test_a_rate_goes_through_gaps_and_resets():
    times, totals = HOUR * np.arange(1, 8), np.array([10, 12, np.nan, 18, 1, 3, 2.5])
    found, count = rates(times, totals, (0, 9.0))
    np.testing.assert_array_equal(found, [1, 2, np.nan, 3, np.nan, 2, -0.5])
    assert count == (7 * HOUR, 2.5)


@pytest.mark.parametrize(("unit", "turn"), [("°", 360), ("rad", math.tau)])
def test_angles_have_no_jump_anywhere_and_keep_their_differences(unit, turn):
    angles = (np.arange(720)[:, None] + np.array([0, 2, 45])) % 360 * turn / 360
    line = without_cut(angles, [Channel("vane", unit)] * 3) * 360 / turn
    assert np.abs(np.diff(line, axis=0)).max() == pytest.approx(1)
    np.testing.assert_allclose(line[:, 2] - line[:, 0], 45)
