import dataclasses
import json
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from playwright.sync_api import expect
from screens import drawn

from harness import oddmote, wait_for, write_csv
from oddmote.core.bundle import Bundle
from oddmote.core.reports import records
from oddmote.core.times import DAY, HOUR, MINUTE, SECOND, from_datetime
from oddmote.gateway.results import Results, Scores, by_node, score_record
from oddmote.sim.backtest import backtest
from oddmote.sim.commands import run_backtest
from oddmote.sim.demo import fail_heater
from oddmote.sim.evaluation import summarise
from oddmote.sim.report import Origin, compare, write_report
from oddmote.sim.runs import Trial, play
from oddmote.training.data import Recording
from oddmote.training.data.recording import Track
from oddmote.training.faults import Fault, inject, plan_faults
from stored import ODD, START, ask, incident


def row(page, heading):
    return (
        page.locator("#comparison tr", has_text=heading).first.locator("td").all_inner_texts()[1:]
    )


def test_a_backtest_beside_a_deaf_bundle(plant, bundle, bundle_path, page, tmp_path):
    nodes = tuple(
        replace(spec, channels=tuple(replace(one, matters=1e6) for one in spec.channels))
        for spec in bundle.manifest.nodes
    )
    deaf = Bundle(replace(bundle.manifest, nodes=nodes), bundle._files)
    deaf.save(tmp_path / "deaf")
    data = write_csv(plant[1].between(0, plant[1].start + DAY), tmp_path / "data.csv")
    options = ["--bundle", bundle_path, "--compare", tmp_path / "deaf", "--inject"]
    oddmote("backtest", data, *options, "--out", tmp_path)

    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("link", name="The replay with faults").click()
    for file in (data, bundle_path, tmp_path / "deaf"):
        expect(page.locator("#origin")).to_contain_text(str(file))
    names = [f"Bundle {bundle.id}", f"Bundle {deaf.id}", "Rolling z-score", "Fleet median"]
    names += ["Three rules"]
    expect(page.locator("#comparison tr").first.locator("th + th")).to_have_text(names)
    folders = tmp_path / "injected", tmp_path / "injected" / "compared"
    ours, theirs = (json.loads((one / "summary.json").read_text())["faults"] for one in folders)
    assert ours["injected"] == theirs["injected"]
    assert ours["caught"] > theirs["caught"]
    for cell, tally in zip(row(page, "All"), (ours, theirs), strict=False):
        assert cell.startswith(f"{tally['caught']} of {tally['injected']}")
    expect(page.locator("#sides .item").first).to_contain_text("where")

    for column, tally in ((4, ours), (5, theirs)):
        cells = page.locator(f"#faults td:nth-child({column})").all_inner_texts()
        assert sum("missed" not in cell for cell in cells) == tally["caught"]

    page.locator("#faults a").last.click()
    expect(page.locator("details:target .scatterlayer .trace").first).to_be_attached()


def test_a_bad_replay_says_so_and_why_and_leaves_no_earlier_one(plant, bundle, page, tmp_path):
    nodes = tuple(
        replace(spec, channels=tuple(replace(one, matters=1e6) for one in spec.channels))
        for spec in bundle.manifest.nodes
    )
    deaf = Bundle(replace(bundle.manifest, nodes=nodes), bundle._files)
    hours = plant[1].between(0, plant[1].start + 6 * HOUR)
    hours = dataclasses.replace(hours, tracks=hours.tracks | {"shed": hours.tracks["room-1"]})
    with Origin(["site.csv"], Path("deaf.bundle")).listening() as origin:
        run_backtest(hours, deaf, tmp_path, True, 0, origin=origin)

    page.goto((tmp_path / "injected" / "report.html").as_uri())
    expect(page.locator("#origin")).to_contain_text(
        f"site.csv, with bundle {deaf.id} (deaf.bundle)"
    )
    expect(page.locator("#verdict h2")).to_have_text("Do not deploy this yet")
    expect(page.locator("#verdict li").first).to_contain_text("too few to rely on")
    expect(page.locator("#verdict .warning")).to_contain_text("the bundle has no node 'shed'")
    faults = json.loads((tmp_path / "injected" / "summary.json").read_text())["faults"]
    expect(page.locator("#misses .plot")).to_have_count(faults["injected"] - faults["caught"])
    expect(page.locator("#misses summary").first).to_contain_text("too small to matter")
    assert drawn(page, "#misses")
    links = page.locator("a[href]").evaluate_all("all => all.map(one => one.getAttribute('href'))")
    assert all(page.locator(f"[id='{link.removeprefix('#')}']").count() for link in links)

    (tmp_path / "compared").mkdir()
    for name in ("scores.csv", "my notes.txt"):
        (tmp_path / "compared" / name).touch()
    run_backtest(hours.between(0, hours.start + HOUR), bundle, tmp_path, False, 0)
    assert [one.name for one in tmp_path.glob("*/*")] == ["my notes.txt"]
    assert not (tmp_path / "injected").exists()


def test_an_incidents_value_is_the_reading_at_the_time_that_it_gives(plant, bundle):
    start = plant[1].start
    cold = Fault("event", "room-1", "temperature", start + HOUR, start + 3 * HOUR, -6)
    recording = fail_heater(plant[1].between(0, start + 3 * HOUR), cold)
    meter = 1_235_110.001 + np.arange(len(times := START + MINUTE * np.arange(3000))) / 100
    meter[2900:] += 5
    metered = Recording({"meter": Track(("energy",), times, meter[:, None])}, MINUTE)
    for data, model in ((recording, bundle), (metered, None)):
        results = backtest(data, model)
        evidence = [seen for one in results.incidents.values() for seen in one.evidence]
        assert evidence
        for seen in evidence:
            track = data.tracks[seen.node]
            (row,) = track.values[track.times == from_datetime(seen.read)]
            assert seen.actual == row[track.channels.index(seen.channel)] != seen.expected
    assert by_node(results.scores)[0].rows["actual"].ravel().tolist() == meter.tolist()


def test_time_in_two_incidents_at_once_counts_once():
    times = START + MINUTE * np.arange(600)
    recording = Recording({"n": Track(("t",), times, np.zeros((600, 1)))}, MINUTE)
    both = {str(at): incident(str(at), "n", closed=True, at=START + at * HOUR) for at in (1, 2)}
    assert summarise(recording, "", Results(incidents=both)).share_of_time_in_incident == 0.4


def test_no_fault_is_injected_into_a_dead_channel(plant, bundle):
    tracks = {
        node: own.take(np.ones(len(own.times), bool)) for node, own in plant[1].tracks.items()
    }
    for track in tracks.values():
        track.values[:, 1:] = np.nan
    faults = plan_faults(
        dataclasses.replace(plant[1], tracks=tracks), bundle.manifest, np.random.default_rng(0)
    )
    assert {fault.channel for fault in faults} == {tracks["room-1"].channels[0]}


def test_a_long_replay_stays_small_and_keeps_its_spike_and_its_names(bundle, page, tmp_path):
    times = START + SECOND * np.arange(300_000)
    values = np.random.default_rng(0).normal(21, 0.1, (len(times), 1))
    values[123_456] = 85
    recording = Recording({ODD: Track((ODD,), times, values)}, SECOND)
    rows = records(score_record(1), times, 0, 0, 0, values, 21)
    found = incident("a", ODD, channel=ODD, closed=True, at=int(times[123_456]))
    results = Results([Scores(ODD, (ODD,), rows)], [], {"a": found})
    run = play(lambda *_: (results, None), "", recording, bundle)
    write_report(tmp_path / "report.html", run, compare(Trial(run)))

    assert (tmp_path / "report.html").stat().st_size < 5_500_000  # Plotly is nearly all of it
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#nodes .annotation-text").first).to_have_text(ODD)
    lines = page.evaluate("document.querySelector('#nodes .plot').data")
    assert max(next(line["y"] for line in lines if line["name"] == "actual")) == 85
    expect(page.locator("#nodes figcaption")).to_contain_text("Thinned to the lowest and highest")
    assert page.locator("img").count() == 0
    assert row(page, "Raised of") == ["1", "1", "1"]


def test_a_simulation_keeps_running_to_be_acted_on(plant, bundle_path, processes, tmp_path):
    start = plant[1].start
    fault = Fault("offset", "room-2", "temperature", start + 3 * HOUR, start + DAY, 5.0)
    recording = inject(plant[1].between(0, start + 5 * HOUR), [fault], np.random.default_rng(0))
    options = ["--bundle", bundle_path, "--http", "127.0.0.1:0", "--keep-running"]
    sim = processes.oddmote(
        "sim", write_csv(recording, tmp_path / "d.csv"), *options, "--out", tmp_path
    )
    wait_for(lambda: "Ctrl-C" in sim.log.read_text(), "the end of the replay", 120)
    url = sim.log.read_text().split("Dashboard: ")[1].split()[0]

    (found,) = ask(f"{url}api/incidents?open=true").json
    address = f"{url}api/incidents/{found['incident']['id']}"
    ask(address, {"accepted": True})
    wait_for(lambda: ask(address).json["incident"]["closed"], "the incident to close")
    wait_for(lambda: ask(f"{url}api/sites").json[0]["nodes"]["ok"] == 5, "the nodes")
    sim.terminate()
    assert sim.wait(30) == 0
