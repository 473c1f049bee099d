import json

import numpy as np
from msgspec.structs import replace
from playwright.sync_api import expect

from harness import oddmote, wait_for, write_csv
from oddmote.core.bundle import Bundle
from oddmote.core.reports import records
from oddmote.core.times import DAY, HOUR, SECOND
from oddmote.gateway.results import Results, Scores, score_record
from oddmote.sim.report import compare, write_report
from oddmote.sim.runs import Trial, play
from oddmote.training.data import Recording
from oddmote.training.data.recording import Track
from oddmote.training.faults import Fault, inject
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

    page.locator("#faults a").last.click()
    expect(page.locator("details:target .scatterlayer .trace").first).to_be_attached()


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
