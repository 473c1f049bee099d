"""Nodes and a gateway, as processes on Mosquitto, against a backtest of the same readings."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd

from harness import json_lines, oddmote, wait_for, write_csv
from oddmote.core.times import HOUR
from oddmote.training.faults import Fault, inject


def table(text):
    return pd.read_csv(io.StringIO(text)).sort_values(["time", "node"], ignore_index=True)


def with_faults(healthy):
    at = [healthy.start + hours * HOUR for hours in range(48)]
    faults = [
        Fault("offset", "room-1", "temperature", at[3], at[6], 4.0),
        Fault("stuck", "room-2", "humidity", at[10], at[14], 0.0),
        Fault("missing", "room-3", "pressure", at[20], at[22], 0.0),
        Fault("offset", "room-5", "pressure", at[44], healthy.stop, -5.0),
    ]
    spoiled = inject(healthy, faults, np.random.default_rng(0))
    away = spoiled.tracks["room-4"]
    away = away.take((away.times < at[30]) | (away.times >= at[33]))
    return replace(spoiled, tracks=spoiled.tracks | {"room-4": away})


def test_same_scores_and_incidents(plant, bundle_path, mosquitto, listener, processes, tmp_path):
    recording = with_faults(plant[1])
    data = write_csv(recording, tmp_path / "data.csv")
    oddmote("backtest", data, "--bundle", bundle_path, "--out", tmp_path / "backtest")
    lines = (tmp_path / "backtest" / "incidents.jsonl").read_text().splitlines()
    expected = {incident["id"]: incident for incident in map(json.loads, lines)}
    assert [(i["nodes"], i["kind"], i["closed"] is None) for i in expected.values()] == [
        (["room-1"], "offset", False),
        (["room-2"], "stuck", False),
        (["room-3"], "missing", False),
        (["room-4"], "offline", False),
        (["room-5"], "offset", True),
    ]

    common, state = ["--broker", mosquitto.url, "--bundle", bundle_path], tmp_path / "gateway"
    gateway = processes.oddmote("gateway", *common, "--state", state, "--http", "off")
    nodes = []
    for name, track in recording.tracks.items():
        (tmp_path / f"{name}.jsonl").write_text(json_lines(track))
        with (tmp_path / f"{name}.jsonl").open() as lines:
            options = ["--id", name, "--state", tmp_path / name, "--source", "stdin"]
            nodes.append(processes.oddmote("node", *common, *options, stdin=lines))
    assert [node.wait(120) for node in nodes] == [0] * 5
    wait_for(lambda: {i["id"]: i for i in listener.json("/incidents/")} == expected, "incidents")
    gateway.terminate()
    assert gateway.wait(30) == 0

    live = table(oddmote("history", "scores", "--state", state).stdout)
    offline = table((tmp_path / "backtest" / "scores.csv").read_text())
    assert len(live) == sum(len(track.times) for track in recording.tracks.values())
    assert live[["node_score", "network_score"]].notna().all().all()
    pd.testing.assert_frame_equal(live, offline, rtol=1e-5, atol=1e-5)

    stored = pd.read_csv(io.StringIO(oddmote("history", "incidents", "--state", state).stdout))
    assert list(stored["id"]) == list(expected)

    readings = table(oddmote("history", "readings", "--state", state).stdout)
    given = table(data.read_text())
    pd.testing.assert_frame_equal(readings.iloc[:, 2:], given[readings.columns[2:]])
