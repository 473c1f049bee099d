"""Cleaning, checked against the plant's values from before they were spoiled."""

import io
import runpy
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness import ROOT, oddmote, track_table, write_csv
from oddmote.core.errors import InputError
from oddmote.core.manifest import Channel
from oddmote.core.messages import Batch
from oddmote.core.times import HOUR, MINUTE, iso
from oddmote.gateway.cleaning.cleaner import clean, series_of
from oddmote.gateway.store import Journal, open_store
from oddmote.gateway.store.feedback import Change, Verdict, judge
from oddmote.gateway.web.server import Address, dashboard
from oddmote.node import Detector
from oddmote.sim import SensorNetwork
from oddmote.sim.cleaning.recordings import clean_recording, replayed
from oddmote.training import AGNN
from oddmote.training.fit import fault_names
from oddmote.training.replay import agents_for
from stored import ODD, ask, incident, put
from stories import Story


@pytest.fixture(scope="module")
def story(plant):
    story = Story(plant[1]).add("room-1", "temperature", 4, 3, 6)
    story.add("room-2", "temperature", 9, 8, 8.01)
    story.change("room-2", "humidity", lambda values: values[0], 10, 14)
    story.change("room-3", "pressure", lambda values: np.nan, 17, 19)
    story.unplug("room-4", 21, 24).fail_heater(27, 30)
    return story.change("room-5", "humidity", lambda v: v + np.linspace(0, 20, len(v)), 36, 44)


@pytest.fixture(scope="module")
def verdicts(story, bundle):
    return replayed(story.recording, bundle)


@pytest.fixture(scope="module")
def site(story, bundle, verdicts):
    cleaned = clean_recording(story.recording, bundle.manifest, verdicts)
    return {(one.node, one.channel.name): one for one in cleaned}


def truth(plant, series):
    track = plant[1].tracks[series.node]
    return track.values[:, track.channels.index(series.channel.name)]


def flagged(series):
    """The first minute that is not good, and the one after the last."""
    rows = np.flatnonzero(series.flags != 1)
    return (rows[0], rows[-1] + 1) if len(rows) else None


def test_each_fault_is_flagged_over_its_true_extent_and_an_event_is_not(site):
    stuck = site["room-2", "humidity"].values
    by_chance = int(stuck[14 * 60] == stuck[10 * 60])  # the first true value may be the stuck one
    found = {key: flagged(series) for key, series in site.items() if flagged(series)}
    assert found.pop(("room-5", "humidity")) == (pytest.approx(36 * 60, abs=30), 44 * 60)
    assert found == {
        ("room-1", "temperature"): (3 * 60, 6 * 60),
        ("room-2", "temperature"): (8 * 60, 8 * 60 + 1),
        ("room-2", "humidity"): (10 * 60 + 1, 14 * 60 + by_chance),
        ("room-3", "pressure"): (17 * 60, 19 * 60),
    } | {("room-4", name): (21 * 60, 24 * 60) for name in ("temperature", "humidity", "pressure")}
    assert any(reason.startswith("event") for one in site.values() for reason in one.wordings)


def test_estimates_beat_a_straight_line_and_their_intervals_hold_the_truth(site, plant):
    ours, lines, inside = [], [], []
    for one in (one for one in site.values() if flagged(one)):
        true, bad = truth(plant, one), ~one.trusted
        line = np.interp(one.times, one.times[~bad], one.values[~bad])
        ours += [*np.abs(one.estimates - true)[bad] / true.std()]
        lines += [*np.abs(line - true)[bad] / true.std()]
        inside += [*((one.low <= true) & (true <= one.high))[bad]]
        assert np.array_equal(one.estimates[~bad], one.values[~bad])
    assert np.mean(ours) < np.mean(lines) / 2
    assert 0.8 < np.mean(inside) < 0.99


@pytest.mark.parametrize("key", [("room-1", "temperature"), ("room-5", "humidity")])
def test_an_offset_and_a_drift_keep_their_detail(site, plant, key):
    one = site[key]
    true, rows = truth(plant, one), slice(*flagged(one))
    assert np.corrcoef(np.diff(one.estimates[rows]), np.diff(true[rows]))[0, 1] > 0.99
    assert np.abs(one.estimates - true)[rows].mean() < np.abs(one.values - true)[rows].mean() / 10


def test_verdicts_outlast_a_replay(story, bundle, verdicts):
    offset = verdicts[0].incident
    short = story.recording.split(story.at(8))[0]
    for said, flag in (({"false": True}, 1), ({"kind": "drift"}, 4)):
        judged = replace(short, verdicts=(Verdict(offset, **said),))
        site = clean_recording(judged, bundle.manifest, replayed(judged, bundle))
        (one,) = (s for s in site if (s.node, s.channel.name) == ("room-1", "temperature"))
        assert set(one.flags[180:360]) == {flag}
        assert offset.id in list(one.wordings)[one.reasons[200]]


def lone(values, kind=""):
    times, values = HOUR * np.arange(len(values)), np.array(values, float)[:, None]
    (series,) = series_of("n", [Channel("c", kind=kind)], HOUR, times, values, (0, times[-1] + 1))
    clean([series], [])
    return series


def test_kinds_of_channel_and_hopeless_gaps():
    gap = np.nan
    total = lone([1, 2, gap, 6, gap, 0], "total")
    assert (total.low[2], total.estimates[2], total.high[2]) == (2, 4, 6)
    assert np.isnan(total.estimates[4])  # it was reset
    assert np.isnan(lone([0, 1, 1, gap, 0] * 9, "state").estimates[3])
    turning = (300.0 + 2 * np.arange(60)) % 360
    turning[31] = gap
    assert lone(turning, "angle").estimates[31] == pytest.approx(2, abs=0.5)
    assert lone([5] * 20 + [gap] + [5] * 20).estimates[20] == pytest.approx(5)
    assert np.isnan(lone([gap, gap, gap]).estimates).all()
    walk = np.random.default_rng(0).normal(size=300).cumsum()
    dead = lone([*walk, *[gap] * 3000])
    assert dead.low[300] < walk[-1] < dead.high[300]
    assert np.isnan(dead.estimates[-1])
    assert np.isnan(lone([*range(40), *[gap] * 3000]).estimates[80:]).all()


def test_the_command_keeps_values_and_names_as_they_are(story, tmp_path, page):
    short = story.recording.between(story.at(20), story.at(25))
    short = replace(short, tracks={ODD: short.tracks["room-4"], "b": short.tracks["room-5"]})
    data = write_csv(short, tmp_path / "data.csv")
    out, series, report = (tmp_path / name for name in ("out.csv", "s.parquet", "report.html"))
    oddmote("clean", data, "--out", out, "--series", series, "--report", report)
    table = pd.read_csv(out)
    assert ",".join(table) == "time,node,channel,value,flag,reason,estimate,low,high"
    assert table["flag"].value_counts().to_dict() == {2: 3 * (300 + 120), 9: 3 * 180}
    own = table[(table["node"] == f"'{ODD}") & (table["channel"] == "temperature")]
    assert own["value"].dropna().tolist() == short.tracks[ODD].values[:, 0].tolist()
    assert own["reason"].iloc[100].startswith("offline, incident ")
    assert set(pd.read_parquet(series)) == set(pd.read_csv(data))
    page.goto(report.as_uri())
    assert ODD in page.inner_text("table")
    assert "60.00%" in page.inner_text("table")
    page.wait_for_selector(".plot >> text=After")
    assert "would overwrite" in oddmote("clean", data, "--out", data, status=2).stderr


def test_a_store_is_cleaned_alike_by_the_command_and_the_dashboard(story, bundle, tmp_path):
    short, store = story.recording.split(story.at(8))[0], open_store(tmp_path / "s", create=True)
    agents = agents_for(short, bundle)
    with closing(Journal(store, "default")) as journal:
        fed = {node: agents[node].feed(t.times, t.values) for node, t in short.tracks.items()}
        journal.record([(node, Batch(1, 0, reports)) for node, reports in fed.items()])
    told = (
        incident(name, node, closed=True, at=story.at(3) + 2 * MINUTE)
        for name, node in (("real", "room-1"), ("wrong", "room-2"))
    )
    history = put(store, "default", *told, nodes=list(short.tracks), bundle=bundle)
    judge(history, "wrong", Change(false=True))
    oddmote("clean", tmp_path / "s", "--out", tmp_path / "out.parquet")
    whole = pd.read_parquet(tmp_path / "out.parquet")
    failed = whole[whole["flag"] != 1].groupby(["node", "channel", "flag", "reason"]).size()
    assert failed.to_dict() == {("room-1", "temperature", 4, "offset, incident real"): 180}
    with dashboard(store, Address(port=0)) as url:
        assert "api/cleaned.csv?site=default&amp;node=room-1" in ask(f"{url}node?name=room-1").text
        until = iso(np.array([story.at(8)]))[0]
        download = pd.read_csv(
            io.StringIO(ask(f"{url}api/cleaned.csv?node=room-1&until={until}").text)
        )
        assert ask(f"{url}api/cleaned.csv?node=nobody").status == 404
    columns = ["value", "flag", "estimate"]
    assert np.allclose(download[columns], whole.loc[whole["node"] == "room-1", columns], atol=0.01)


def test_data_frames_of_each_shape_give_the_same_and_come_back_in_it(story, bundle_path, tmp_path):
    tracks = story.recording.between(story.at(2), story.at(7)).tracks
    rows = pd.concat(track_table(track).assign(node=node) for node, track in tracks.items())
    long = rows.melt(["time", "node"], var_name="channel")
    wide = long.pivot(index="time", columns=["node", "channel"], values="value")
    SensorNetwork.load(bundle_path).save(tmp_path / "copy")
    network = SensorNetwork.load(tmp_path / "copy")
    assert network.incidents(rows)[["nodes", "kind"]].values.tolist() == [[("room-1",), "offset"]]
    cleaned = network.cleaned_series(wide.tz_convert("Asia/Tokyo").tz_localize(None))
    assert cleaned.index.equals(wide.tz_convert("Asia/Tokyo").tz_localize(None).index)
    assert cleaned.columns.equals(wide.columns)
    change = (wide - cleaned.set_axis(wide.index)).abs().max()
    assert change[change > 0].to_dict() == {("room-1", "temperature"): pytest.approx(4, abs=0.2)}
    as_long = network.cleaned_series(long)
    assert list(as_long) == list(long)
    as_wide = as_long.pivot(index="time", columns=["node", "channel"], values="value")
    assert np.allclose(as_wide[wide.columns], cleaned, atol=0.01)
    with pytest.raises(InputError, match="the data frame"):
        network.clean(rows.assign(time="never"))


def test_the_other_classes_take_a_data_frame_or_say_what_is_wrong(plant, bundle):
    track = plant[1].tracks["room-1"].take(slice(50))
    table, scores = track_table(track), Detector(bundle, "room-1").run(track.values).score
    assert np.array_equal(Detector(bundle, "room-1").run(table.iloc[:, ::-1]).score, scores)
    with pytest.raises(InputError, match="no column 'humidity'"):
        Detector(bundle, "room-1").run(table.drop(columns="humidity"))
    with pytest.raises(ValueError, match="'time' does not hold numbers"):
        AGNN().fit(table)


def test_the_example_runs(monkeypatch):
    monkeypatch.setattr(fault_names, "STEPS", 20)  # the names of faults are not at stake
    monkeypatch.setattr(fault_names, "CASES", 200)
    example = runpy.run_path(str(ROOT / "examples" / "data_frames.py"))
    assert example["error"].abs().max(axis=None) < 0.5
