import subprocess
import sys
from dataclasses import asdict

import click
import pytest
from click.testing import CliRunner

from oddmote.cli.data_options import data_options
from oddmote.training.data import DataOptions


@click.command()
@data_options
@click.option("--out")
def command(data, out):
    recording = data()
    click.echo(f"{out} {recording.period} {recording.tracks['pump'].channels}")


@pytest.mark.parametrize(
    ("text", "period"), [("10s", 10**7), ("5min", 3 * 10**8), ("1.28", 1_280_000), ("40ms", 40_000)]
)
def test_hands_over_a_loader(tmp_path, text, period):
    (path := tmp_path / "log.csv").write_text("a,b,c\n1,2,3\n")
    options = f"--period {text} --node pump --ignore a --ignore c --out here".split()
    assert CliRunner().invoke(command, [str(path), *options]).output == f"here {period} ('b',)\n"


@pytest.mark.parametrize("text", ["0", "-5", "5m", "soon"])
def test_a_bad_period(text):
    result = CliRunner().invoke(command, ["log.csv", "--period", text])
    assert result.exit_code == 2
    assert "not a duration" in result.output


def test_every_field_has_an_option_with_its_default():
    given = command.make_context("command", ["log.csv"]).params
    assert given == asdict(DataOptions()) | {"data": ("log.csv",), "out": None}


def test_importing_it_is_light():
    code = "import sys, oddmote.cli.data_options; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "torch"} & set(modules)
