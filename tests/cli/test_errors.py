"""Bad input ends in the right exit status and one line that names the cause."""

import os
import re
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from harness import oddmote, write_csv
from oddmote.cli.main import main
from oddmote.core.times import HOUR
from sites import variant
from traffic import troubled


@pytest.fixture
def table(plant, bundle_path, tmp_path, monkeypatch):
    """Two hours of the plant. They are in the working folder as data.csv, beside a model."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(bundle_path, "model")
    return pd.read_csv(write_csv(plant[1].between(0, plant[1].start + 2 * HOUR), "data.csv"))


def error(command, status=2):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    (line,) = result.stderr.strip().splitlines()
    assert line.startswith("Error: ")
    return line


@pytest.mark.parametrize("command", ["backtest", "sim"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(node="x" + t["node"]), "such as 'xroom-1'. Did you mean 'room-1'?"),
        (lambda t: t.rename(columns=str.title), "no channel 'temperature'. Did you mean 'Temp"),
        (lambda t: t.drop(columns="time"), "has no time column"),
    ],
    ids=["nodes", "channels", "time"],
)
def test_data_that_does_not_fit_the_bundle(table, command, spoil, message, tmp_path):
    spoil(table).to_csv("data.csv", index=False)
    assert message in error(f"{command} data.csv --bundle model --out run")
    assert not (tmp_path / "run").exists()


def test_data_at_another_period_is_replayed_with_a_warning(table):
    table[::10].to_csv("data.csv", index=False)
    result = CliRunner().invoke(main, "backtest data.csv --bundle model --out run")
    assert result.exit_code == 0
    assert "a reading every 10 min, but the bundle was trained on one every 60 s" in result.stderr


@pytest.mark.parametrize("command", ["train", "sim"])
def test_too_few_rows_to_train_on(table, command):
    table.groupby("node").head(10).to_csv("data.csv", index=False)
    assert "readings, and training needs 48" in error(f"{command} data.csv --out run")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("backtest data.csv --bundle data.csv --out run", "data.csv: not an oddmote bundle"),
        ("backtest lost.csv --bundle model --out run", "lost.csv does not exist"),
        ("backtest model --bundle model --out run", "model is not utf-8 text"),
        ("backtest uci:dsaa --bundle model --out run", "Did you mean 'uci:dsa'?"),
        ("export model --out again", "model is not a checkpoint"),
        ("export data.csv --out again", "data.csv is not a checkpoint"),
        ("train data.csv --out new --valid temprature=0:50", "Did you mean 'temperature'?"),
        ("history scores --state .", "is not a gateway's state folder"),
    ],
)
def test_the_wrong_file_or_name(table, command, message):
    assert message in error(command)


@pytest.mark.parametrize("command", ["train", "backtest --bundle model", "sim --bundle model"])
def test_an_unwritable_out_fails_before_the_work(table, command, monkeypatch):
    monkeypatch.delattr("oddmote.training.commands.train")
    monkeypatch.delattr("oddmote.sim.commands.play")
    line = error(f"{command} data.csv --out data.csv/runs/1", status=1)
    assert re.fullmatch(r"Error: data.csv/runs(/1)?: Not a directory", line)


def test_names_beyond_ascii_in_an_ascii_locale(plant, bundle, tmp_path):
    first, *rest = bundle.manifest.nodes
    variant(bundle, nodes=(replace(first, name="Küche-温室"), *rest)).save(tmp_path / "model")
    recording = troubled(plant[1])
    recording.tracks["Küche-温室"] = recording.tracks.pop(first.name)
    data = write_csv(recording, tmp_path / "données.csv")
    # Left to itself, Python takes the C locale for UTF-8.
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    done = oddmote("backtest", data, "--bundle", tmp_path / "model", "--out", tmp_path, env=env)
    assert r"K\xfcche-\u6e29\u5ba4" in done.stdout
    for name in ("scores.csv", "incidents.jsonl", "report.html"):
        assert "Küche-温室" in (tmp_path / name).read_text(encoding="utf-8")
