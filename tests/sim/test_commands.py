"""`demo` and `sim`, as a user runs them."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

from harness import oddmote, write_csv
from oddmote.cli.main import main
from oddmote.core.bundle import Bundle
from oddmote.core.times import DAY, HOUR, SECOND
from traffic import troubled

RESULTS = {"scores.csv", "incidents.jsonl", "summary.json", "report.html"}
SPAN = 12 * HOUR  # of the troubled plant


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def scores(folder):
    return pd.read_csv(folder / "scores.csv").sort_values(["time", "node"], ignore_index=True)


def test_the_demo_finds_its_faults_and_writes_its_results(tmp_path):
    printed = oddmote("demo", "--seconds", 1, "--http", "off", cwd=tmp_path).stdout
    out = tmp_path / "demo"
    assert {path.name for path in out.iterdir()} >= RESULTS
    assert "Report: demo/report.html" in printed

    table, summary = scores(out), json.loads((out / "summary.json").read_text())
    assert list(table.columns) == ["time", "node", "node_score", "network_score"]
    assert table.notna().all().all()
    assert len(table) == summary["reports"] == 8 * 2 * 24 * 60
    assert table["time"].str.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z").all()
    assert summary["bundle"] == Bundle.load(out / "model.bundle").id

    incidents = {one["id"]: one for one in lines(out / "incidents.jsonl")}
    fields = {"id", "opened", "closed", "nodes", "channels", "scope", "kind"}
    assert all(fields <= one.keys() for one in incidents.values())
    *faults, event = lines(out / "faults.jsonl")
    assert len(faults) == 6
    for fault in faults:
        found, place = incidents[fault["incident"]], f"{fault['node']} {fault['channel']}"
        assert (found["nodes"][0], found["channels"][0]) == (fault["node"], fault["channel"])
        assert re.search(f"{fault['kind']} +{place} +{found['kind']} +{place}", printed)
    assert incidents[event["incident"]]["scope"] == "event"
    assert "7 of 7 faults caught" in printed
    assert len(incidents) <= 8


@pytest.fixture(scope="module")
def replay(plant, bundle_path, tmp_path_factory):
    """Runs a command on the troubled plant, and gives the folder with its results."""
    data = write_csv(troubled(plant[1]), tmp_path_factory.mktemp("data") / "data.csv")

    def run(command, *options):
        out = tmp_path_factory.mktemp(command)
        oddmote(command, data, "--bundle", bundle_path, "--inject", "--out", out, *options)
        return out

    return run


@pytest.fixture(scope="module")
def expected(replay):
    return replay("backtest")


@pytest.mark.parametrize("speed", ["max", SPAN / SECOND / 1.5])
@pytest.mark.parametrize("broker", ["embedded", "mosquitto"])
def test_a_simulation_equals_a_backtest(replay, expected, broker, speed, request):
    options = [] if broker == "embedded" else ["--broker", request.getfixturevalue(broker).url]
    out = replay("sim", "--speed", speed, "--http", "off", *options)
    for part in (".", "injected"):
        live, offline = out / part, expected / part
        assert {path.name for path in live.iterdir()} >= RESULTS
        pd.testing.assert_frame_equal(scores(live), scores(offline), rtol=1e-5, atol=1e-5)
        assert lines(live / "incidents.jsonl") == lines(offline / "incidents.jsonl") != []
    assert lines(out / "injected/faults.jsonl") == lines(expected / "injected/faults.jsonl") != []
    assert not scores(out).equals(scores(out / "injected"))


@pytest.mark.parametrize("command", ["demo", "sim data.csv --out run"])
def test_a_missing_broker_names_its_extra_before_any_work(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "amqtt", None)
    result = CliRunner().invoke(main, command.split())
    assert result.exit_code == 1
    assert "needs the extra oddmote[sim], as amqtt is missing" in result.stderr
    assert not any(tmp_path.iterdir())


def test_a_backtest_does_not_wait_for_imports_that_it_has_no_use_for():
    script = "import sys, oddmote.sim.commands; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split()
    assert not {"torch", "scipy", "sklearn", "uvicorn"} & set(modules)


def test_a_backtest_with_no_bundle_catches_faults_after_its_first_day(plant, tmp_path):
    room = plant[0].between(0, plant[0].start + 3 * DAY)
    data = write_csv(replace(room, tracks={"room-1": room.tracks["room-1"]}), tmp_path / "data.csv")
    oddmote("backtest", data, "--inject", "--budget", 0.5, "--out", tmp_path)
    summary = json.loads((tmp_path / "injected" / "summary.json").read_text())
    assert summary["bundle"] == ""
    assert summary["faults_by_kind"]["spike"]["caught"] >= 1
    assert "the budget is 0.5" in (tmp_path / "report.html").read_text(encoding="utf-8")
