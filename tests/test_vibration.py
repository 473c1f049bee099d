"""A generated machine, from a WAV file to an incident's page, and on a live node."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from harness import wait_for
from machines import Machine
from oddmote.core.bands import parse_band
from oddmote.core.messages import Evidence
from oddmote.core.reports import join
from oddmote.gateway.display.spectrum import changes
from oddmote.gateway.display.wording import sentence
from oddmote.gateway.store import open_store
from oddmote.gateway.store.latest import last_values
from oddmote.gateway.web.server import Address, dashboard
from oddmote.node.agent import ScoringAgent
from oddmote.sim.backtest import backtest
from oddmote.training.data import load
from oddmote.training.settings import Settings
from sites import running_gateway
from stored import ask, put
from trained import quickly

MACHINE = Machine(100, rate=2000)
BEGINS = 300  # seconds into a run with a fault


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """Makes a recording of the machine, with a thermometer beside it."""
    path = tmp_path_factory.mktemp("machine") / "a.wav"

    def record(seconds, seed, fault=None, warmer=0):
        late = np.arange(seconds) >= BEGINS
        recording = load([MACHINE.save(path, seconds, seed, fault, 1.0 * late, stay=60)])
        track, noise = recording.tracks["node"], np.random.default_rng(seed).normal(size=seconds)
        values = np.column_stack([track.values, 40 + 0.1 * noise + warmer * late])
        track = replace(track, channels=(*track.channels, "temperature"), values=values)
        return replace(recording, tracks={"node": track})

    return record


@pytest.fixture(scope="module")
def model(record):
    return quickly(record(2400, 1), Settings())


def incidents(recording, model):
    return list(backtest(recording, model).incidents.values())


def test_known_speeds_and_rest_raise_nothing(record, model):
    assert incidents(record(900, 2), model) == []


def test_a_bearing_is_one_incident_that_names_its_rate_and_draws_its_spectrum(
    record, model, tmp_path
):
    (found,) = incidents(record(390, 3, "bearing"), model)
    assert found.opened.timestamp() >= BEGINS
    name, actual, usual = max(found.evidence[0].spectrum, key=lambda one: one[1] - one[2])
    band, rates = parse_band(name), np.outer([1, 2], MACHINE.speeds * MACHINE.impacts)
    assert band.envelope
    assert np.abs(rates / band.centre - 1).min() < 0.15
    assert f"its envelope rose by {actual - usual:.1f} dB at {band.centre} Hz" in sentence(found)

    put(store := open_store(tmp_path, create=True), "default", found, nodes=["node"], bundle=model)
    with dashboard(store, Address(port=0)) as url:
        page = ask(f"{url}incident?id={found.id}").text
    assert "Spectrum of the envelope of ch1" in page
    assert page.count("<polyline") == 4


def test_a_slow_channel_is_judged_by_its_own_values(record, model):
    ((seen,),) = (one.evidence for one in incidents(record(400, 4, warmer=5), model))
    assert seen.channel == "temperature"
    assert (seen.actual, seen.expected) == pytest.approx((45, 40), abs=0.5)


def test_reports_are_the_same_in_any_batches(record, model):
    track, agent = record(340, 3, "looseness").tracks["node"], ScoringAgent(model, "node")
    whole = ScoringAgent(model, "node").feed(track.times, track.values)
    rows = np.array_split(np.arange(340), 70)
    parts = join([agent.feed(track.times[own], track.values[own]) for own in rows])
    assert parts.frames["code"] == pytest.approx(whole.frames["code"], abs=1e-3)
    assert len(parts.misfits) == len(whole.misfits)


def test_a_tone_is_named_once_and_a_fall_only_if_nothing_rose():
    rises = {20: 0.5, 25: 8, 30: 5, 36: 0, 43: -3, 51: 1}
    spectrum = tuple((f"x {centre} Hz", rise - 60, -60) for centre, rise in rises.items())
    words = changes(Evidence("pump", "x 30 Hz", None, spectrum=spectrum))
    assert words == "it rose by 8.0 dB at 25 Hz"
    words = changes(Evidence("pump", "x 43 Hz", None, spectrum=spectrum[3:]))
    assert words == "it fell by 3.0 dB at 43 Hz"


def test_a_node_reads_standard_input_beside_a_thermometer(model, mosquitto, processes, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "node.toml").write_text(
        "id = 'node'\nstate = 'node'\nbundle = 'model'\n"
        "[[source]]\ntype = 'samples'\nrate = 2000\nchannels.ch1 = {}\n"
        "[[source]]\ntype = 'command'\nrun = ['echo', '40.1']\nchannels.temperature = {}\n"
    )
    samples = np.rint(32767 * MACHINE.run(1, 5)).astype("<i2")
    with running_gateway(mosquitto.url, tmp_path / "gateway", model) as history:
        options = "--config", tmp_path / "node.toml", "--broker", mosquitto.url
        node = processes.oddmote("node", *options, stdin=subprocess.PIPE, bufsize=0)
        node.stdin.write(samples.tobytes())
        _, rms = wait_for(lambda: last_values(history, "node").get("ch1 rms"), "a level")
        assert rms == pytest.approx(samples.std() / 32768)
        assert last_values(history, "node")["temperature"][1] == pytest.approx(40.1)
