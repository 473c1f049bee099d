"""From nothing to an incident and back, with only the commands that a user types, over TLS."""

import io
from contextlib import closing

import numpy as np
import pandas as pd

from harness import json_lines, oddmote, wait_for
from oddmote.core.bundle import Bundle
from oddmote.core.link import Link
from oddmote.core.messages import Incident, from_json
from oddmote.core.times import DAY, HOUR, iso
from oddmote.gateway.store import History, open_store
from oddmote.training.data.plant import generate_plant
from oddmote.training.faults import Fault, inject
from sites import SecureSite, feed, start_node, stored_times

SOURCE = """
[[source]]
type = "stdin"
channels.temperature = { unit = "°C", valid = [-40, 85] }
channels.humidity = { unit = "%" }
channels.pressure = {}
"""


def test_init_learn_train_deploy_detect_and_roll_back(processes, tmp_path):
    plant = generate_plant(nodes=3, days=4, seed=3)
    start, fault_at = plant.start, plant.start + 3 * DAY + 3 * HOUR
    faults = [
        Fault("offset", "room-1", "humidity", start + HOUR, start + 2 * HOUR, 30.0),
        Fault("offset", "room-2", "temperature", fault_at, fault_at + DAY, 8.0),
    ]
    plant = inject(plant, faults, np.random.default_rng(0))
    site = SecureSite(processes, tmp_path / "site", plant.tracks)
    state, model = site.folder / "gateway" / "state", tmp_path / "model.bundle"
    gateway = processes.oddmote("gateway", *site.config("gateway"), "--http", "off")
    nodes = {}
    for name in plant.tracks:
        with site.config(name)[1].open("a") as config:
            config.write(SOURCE)
        nodes[name] = start_node(processes, *site.config(name))
    wait_for(lambda: "has joined" in gateway.log.read_text(), "the gateway")
    history = History(open_store(state), "default")

    def play(first, last, expected_state):
        for name, node in nodes.items():
            feed(node, json_lines(plant.tracks[name].between(first, last)))

        def done(name):
            status = history.nodes().get(name, (0, None))[1]
            counted = len(stored_times(history, name)) == len(
                plant.tracks[name].between(start, last).times
            )
            return counted and status and status.channels and status.state == expected_state

        wait_for(lambda: all(map(done, nodes)), f"every node to be {expected_state}")

    play(start, start + 3 * DAY, "learning")
    excluded = "..".join(iso(np.array([start + HOUR, start + 2 * HOUR])))
    survey = oddmote("train", state, "--exclude", excluded, "--out", model).stdout
    assert "Nodes: 3," in survey
    bundle = Bundle.load(model)
    channel = bundle.manifest.nodes[0].channels[0]
    assert (channel.name, channel.unit, channel.low, channel.high) == ("temperature", "°C", -40, 85)

    operator = site.config("operator")
    assert oddmote("deploy", model, *operator).stdout.count(f"  {bundle.id}\n") == 4
    with closing(Link(site.broker("viewer"), ["oddmote/v1/default/incidents/+"])) as viewer:
        play(start + 3 * DAY, fault_at + HOUR, "ok")
        incident = from_json(
            wait_for(lambda: viewer.receive(0.1), "an incident")[0].payload, Incident
        )
    assert (incident.nodes, incident.channels, incident.scope) == (
        ("room-2",),
        ("temperature",),
        "sensor",
    )
    assert 0 <= incident.opened.timestamp() - fault_at / 1e6 < 600

    assert oddmote("deploy", "--rollback", *operator).stdout.count("  no model\n") == 4
    play(fault_at + HOUR, fault_at + 2 * HOUR, "learning")
    for node in nodes.values():
        node.stdin.close()
    assert [node.wait(60) for node in nodes.values()] == [0] * 3
    readings = pd.read_csv(io.StringIO(oddmote("history", "readings", "--state", state).stdout))
    for name, track in plant.between(start, fault_at + 2 * HOUR).tracks.items():
        own = readings[readings["node"] == name]
        np.testing.assert_allclose(own[list(track.channels)], track.values)
