"""`oddmote bridge` as a process, between Mosquitto and a gateway."""

import json
import re
import shlex
import signal
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from harness import ROOT, json_lines, oddmote, wait_for
from oddmote.core.bundle import Bundle
from oddmote.core.link import Link
from oddmote.core.times import DAY, iso
from oddmote.gateway.store import History, open_store
from oddmote.node import Detector
from oddmote.node.unloaded import UnloadedBundle
from oddmote.training.data.plant import generate_plant
from sites import SecureSite, running_gateway, stored_times


def start_bridge(processes, listener, *options, **more):
    """Returns once it is subscribed, as shown by its complaint about a broken message."""
    bridge = processes.oddmote(*options, **more)
    topic = "zigbee2mqtt/bridge/devices" if "zigbee2mqtt" in options else "plant/test"

    def complains():
        listener.client.publish(topic, "{")
        return "skipped" in bridge.log.read_text()

    wait_for(complains, "the bridge")
    return bridge


def stop(bridge):
    bridge.terminate()
    assert bridge.wait(60) == 0, bridge.log.read_text()


def test_an_outage_a_restart_and_a_deployment(
    processes, mosquitto, listener, plant, bundle, bundle_path, tmp_path
):
    tracks = {node: track.take(slice(30)) for node, track in plant[1].tracks.items()}
    tracks = {node: replace(one, times=one.times - 1000 * DAY) for node, one in tracks.items()}
    options = ["bridge", "--broker", mosquitto.url, "--state", tmp_path / "bridge"]
    options += ["--topic", "plant/+", "--max-devices", len(tracks)]

    def publish(rows):
        for node, track in tracks.items():
            for line in json_lines(track.take(rows)).splitlines():
                listener.client.publish(f"plant/{node}", line)

    def stored(count):
        return all(len(stored_times(history, node)) >= count for node in tracks)

    bridge = start_bridge(processes, listener, *options)
    publish(slice(10))  # with no gateway to take them
    listener.client.publish("plant/one too many", '{"x": 1}')
    wait_for(lambda: "refuses 'one too many'" in bridge.log.read_text(), "a refusal")
    stop(bridge)

    with running_gateway(mosquitto.url, tmp_path / "gateway") as history:
        bridge = start_bridge(processes, listener, *options)
        wait_for(lambda: stored(10), "the backlog")
        answer = oddmote("deploy", bundle_path, "--broker", mosquitto.url).stdout
        assert answer.count(f"  {bundle.id}\n") == 1 + len(tracks)
        publish(slice(10, 20))
        wait_for(lambda: stored(20), "scored readings")
        stop(bridge)
        start_bridge(processes, listener, *options)
        publish(slice(20, 30))
        wait_for(lambda: stored(30), "readings after a restart")

        assert set(history.nodes()) == set(tracks)
        for node, track in tracks.items():
            assert stored_times(history, node) == track.times.tolist()
            frames = [batch.reports.frames for _, batch in history.batches(node=node)]
            scores = [score for own in frames for score in own["score"]]
            alone = Detector(bundle, node).run(track.values[10:]).score
            np.testing.assert_allclose(scores[10:], alone, rtol=1e-4, atol=1e-5)


def test_a_model_that_is_loaded_for_each_use_scores_the_same(plant, bundle, bundle_path):
    readings = plant[1].tracks["room-1"].values[:5]
    kept, unloaded = (Detector(one, "room-1") for one in (bundle, UnloadedBundle.load(bundle_path)))
    assert [unloaded.step(row).score for row in readings] == [
        kept.step(row).score for row in readings
    ]


def test_the_acl_keeps_it_from_speaking_as_another_node(processes, mosquitto, listener, tmp_path):
    site = SecureSite(processes, tmp_path / "site", ["attic"])
    acl, config = site.folder / "broker" / "acl", site.folder / "bridges/zigbee/bridge.toml"
    acl.write_text(acl.read_text() + "user lost\ntopic deny #\n")
    assert "SIGHUP" in oddmote("init", site.folder, "--bridge", "zigbee").stdout
    assert (
        re.search(r"```acl\n(.*?)```", (ROOT / "docs/bridge.md").read_text(), re.S)[1]
        in acl.read_text()
    )
    (site.folder / "nodes" / "attic").rename(tmp_path / "attic")  # as if moved to its machine
    assert "SIGHUP" in oddmote("init", site.folder, "--node", "shed/1").stdout
    assert "SIGHUP" not in oddmote("init", site.folder).stdout
    assert "user lost\ntopic deny #\n" in acl.read_text()
    site.mosquitto.send_signal(signal.SIGHUP)
    wait_for(lambda: "Reloading" in site.mosquitto.log.read_text(), "the new ACL")
    config.write_text(config.read_text().replace('devices = "zigbee2mqtt"', ""))
    options = ["bridge", "--config", config]
    with closing(Link(site.broker("operator"), ["oddmote/v1/default/nodes/#"])) as operator:
        wait_for(lambda: operator.ready, "the operator's link")
        bridge = start_bridge(
            processes, listener, *options, "--from", mosquitto.url, "--topic", "plant/#"
        )
        for node in ("attic", "shed/1", "cellar"):
            listener.client.publish(f"plant/{node}", '{"x": 1}')
        heard = []

        def reported():
            heard.extend(message.topic.split("/")[-2:] for message in operator.receive(0.1))
            return ["cellar", "reports"] in heard

        wait_for(reported, "a report")
    assert all(f"found '{node}'" in bridge.log.read_text() for node in ("attic", "shed/1"))
    assert {node for node, _ in heard} == {"cellar"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either --devices"),
        ("--devices ttn --topic a/+", "either --devices"),
        ("--topic a/#/b", "not an MQTT filter"),
        ("--devices ttn --base-topic +", "wildcard"),
    ],
)
def test_wrong_options(tmp_path, options, message):
    command = ["bridge", "--broker", "mqtt://127.0.0.1", "--state", tmp_path, *options.split()]
    assert message in oddmote(*command, status=2).stderr


def test_the_road_for_sensors_that_are_already_on_mqtt(processes, mosquitto, listener, tmp_path):
    page = (ROOT / "docs/getting-started.md").read_text()
    road = page.split("## My sensors are already on MQTT")[1].split("\n## ")[0]
    lines = re.findall(r"^oddmote (.*)", road.replace("mqtt://hub.local", mosquitto.url), re.M)
    gateway, bridge, train, deploy, status = map(shlex.split, lines)

    names = {"room-1": "Room 1", "room-2": "Room 2"}
    tracks, rows = generate_plant(nodes=2, days=2, seed=3).tracks, ["entity_id,state,last_changed"]
    for node, track in tracks.items():
        for channel, values in zip(track.channels[:2], track.values[::7].T, strict=False):
            entity = f"sensor.{node.replace('-', '_')}_{channel}"
            rows += map(f"{entity},{{:.1f}},{{}}".format, values, iso(track.times[::7]))
    (tmp_path / "history.csv").write_text("\n".join(rows))

    processes.oddmote(*gateway, "--http", "off", cwd=tmp_path)
    start_bridge(processes, listener, *bridge, cwd=tmp_path)
    devices = [{"ieee_address": node, "friendly_name": name} for node, name in names.items()]
    listener.client.publish("zigbee2mqtt/bridge/devices", json.dumps(devices))
    state = {"temperature": 21.5, "humidity": 50, "battery": 10, "voltage": 2700, "linkquality": 9}
    for name in names.values():
        listener.client.publish(f"zigbee2mqtt/{name}", json.dumps(state))

    oddmote(*train, cwd=tmp_path)
    bundle = Bundle.load(tmp_path / "model.bundle")
    assert oddmote(*deploy, cwd=tmp_path).stdout.count(f"  {bundle.id}\n") == 3
    history = History(open_store(tmp_path / "gateway"), "default")
    wait_for(lambda: [one.state for _, one in history.nodes().values()] == ["ok"] * 2, "both nodes")
    shown = oddmote(*status, cwd=tmp_path).stdout
    assert re.search(r"room_2 +ok", shown)
    assert "its battery is low (10%)" in shown
    (_, batch), *_ = history.batches(node="room_1")
    assert batch.reports.channels == ("temperature", "humidity")
    assert batch.reports.readings["values"][0].tolist() == [21.5, 50]
