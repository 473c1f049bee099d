"""Rollouts to two node processes and a gateway."""

import re
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from harness import json_lines, oddmote, wait_for
from oddmote.core.broker import Broker
from oddmote.core.bundle import PREDICTOR, encoder_file
from oddmote.core.errors import InputError, OddmoteError
from oddmote.core.messages import GatewayStatus, NodeStatus, to_json
from oddmote.core.rollout import Order
from oddmote.core.topics import Topics
from oddmote.node.clock import wall_clock
from oddmote.ops.connection import IN_FLIGHT, Connection
from oddmote.ops.deploy import deploy, roll_back, show
from oddmote.ops.fleet import Fleet
from oddmote.training.data import load
from sites import SecureSite, feed, running_gateway, start_node, stored_times, variant
from stored import incident

MEMBERS = (None, "room-1", "room-2")


@pytest.fixture
def site(mosquitto, processes, bundle, bundle_path, tmp_path):
    def start(node, *more):
        return start_node(
            processes, "--id", node, "--broker", mosquitto.url, "--state", tmp_path / node, *more
        )

    def running():
        return [(holding := fleet.holding(one)) and holding.running for one in MEMBERS]

    def until(condition):
        assert fleet._connection.wait(condition), running()

    nodes = {node: start(node, "--bundle", bundle_path) for node in MEMBERS[1:]}
    with (
        running_gateway(mosquitto.url, tmp_path / "gateway", bundle) as history,
        closing(Fleet(Broker.parse(mosquitto.url), "default", [], 60)) as fleet,
    ):
        until(lambda: running() == [bundle.id] * 3 and not any(map(fleet.is_off, MEMBERS)))
        yield SimpleNamespace(
            fleet=fleet, history=history, nodes=nodes, start=start, running=running, until=until
        )


def test_one_node_then_all_with_one_offline_then_back(site, bundle, bundle_path, plant, capsys):
    old, new, fleet = bundle.id, variant(bundle), site.fleet
    with pytest.raises(InputError, match="no deployment to undo"):
        roll_back(fleet, [])
    deploy(fleet, new, ["room-1"])
    assert site.running() == [old, new.id, old]
    for name, node in site.nodes.items():
        feed(node, json_lines(plant[1].tracks[name].take(slice(30))))
    site.nodes["room-2"].stdin.close()
    assert site.nodes["room-2"].wait(60) == 0

    def scored():
        rows = [block.rows["network_score"] for block in site.history.scores()]
        return rows and np.isfinite(np.concatenate(rows)).sum() == 60

    wait_for(scored, "scores under both bundles")
    assert {batch.reports.bundle for _, batch in site.history.batches()} == {old, new.id}

    site.until(lambda: fleet.is_off("room-2"))
    capsys.readouterr()
    deploy(fleet, new, [])
    assert site.running() == [new.id, new.id, old]
    assert f"{old}  offline; takes {new.id} when it returns" in capsys.readouterr().out
    site.start("room-2", "--bundle", bundle_path)
    site.until(lambda: site.running() == [new.id] * 3 and not fleet.is_off("room-2"))

    roll_back(fleet, [])
    assert site.running() == [old] * 3
    assert site.history.overview().bundle == old
    roll_back(fleet, ["room-2"])
    assert site.running() == [old, old, new.id]


def test_a_new_node_is_recorded_beside_those_with_a_model(site, bundle, plant, tmp_path):
    track = plant[1].tracks["room-1"].take(slice(30))
    for node in (site.nodes["room-1"], site.start("garage")):
        feed(node, json_lines(track))
    for name in ("room-1", "garage"):
        wait_for(lambda: stored_times(site.history, name) == track.times.tolist(), name)  # noqa: B023
    deploy(site.fleet, variant(bundle), [])
    site.until(lambda: site.fleet.holding("garage"))
    assert site.fleet.holding("garage").running == ""
    recording = load([tmp_path / "gateway"])
    np.testing.assert_allclose(recording.tracks["garage"].values, track.values)


def test_a_bundle_that_anyone_refuses_is_run_by_nobody(site, bundle, plant, capsys):
    first, *rest = bundle.manifest.nodes
    renamed = replace(first, channels=(replace(first.channels[0], name="co2"), *first.channels[1:]))
    feed(site.nodes["room-1"], json_lines(plant[1].tracks["room-1"].take(slice(5))))
    wait_for(lambda: stored_times(site.history, "room-1"), "readings")
    cases = [
        (variant(bundle, {encoder_file(1): b"junk"}), "room-2 refused it: onnxruntime cannot load"),
        (variant(bundle, {PREDICTOR: b"junk"}), "the gateway refused it"),
        (variant(bundle, nodes=(renamed, *rest)), "room-1 refused it: the bundle wants 'co2'"),
    ]
    for bad, reason in cases:
        with pytest.raises(OddmoteError, match=f"nothing was switched:\n  {reason}"):
            deploy(site.fleet, bad, [])
        assert site.running() == [bundle.id] * 3

    # Damage on the way, and a swap for another bundle, to a node that is told to switch at once.
    new = variant(bundle)
    for content in (new.part("room-1").to_bytes()[:-200], bundle.part("room-1").to_bytes()):
        site.fleet.give({"room-1": Order(run=site.fleet.upload("room-1", new.id, content))})
        show(site.fleet)
        assert f"{bundle.id}  refused {new.id}" in capsys.readouterr().out
    deploy(site.fleet, new, [])
    assert site.running() == [new.id] * 3
    roll_back(site.fleet, [])
    assert site.running() == [bundle.id] * 3


def test_more_orders_than_are_in_flight_at_once_are_all_kept(mosquitto):
    broker, nodes = Broker.parse(mosquitto.url), [f"n{i}" for i in range(3 * IN_FLIGHT)]
    with closing(Fleet(broker, "default", nodes, 60)) as fleet:
        orders = {node: Order(run=fleet.upload(node, "a" * 12, b"model")) for node in nodes}
        fleet.give(orders)
    with closing(Fleet(broker, "default", nodes, 60)) as later:
        assert all(later.order(node).run == orders[node].run for node in nodes)


def test_nothing_is_sent_without_a_gateway(mosquitto, listener, bundle):
    with closing(Fleet(Broker.parse(mosquitto.url), "default", [], 60)) as fleet:
        with pytest.raises(OddmoteError, match="no gateway"):
            deploy(fleet, bundle, [])
        with pytest.raises(InputError, match="Did you mean 'room-"):
            deploy(fleet, bundle, ["room1"])
    assert all(topic.endswith("/echo") for topic, _ in listener.messages)


def test_another_sites_bundle_switches_nothing(mosquitto, listener, bundle, tmp_path):
    status = Topics("default").node("attic", "status")
    listener.client.publish(status, to_json(NodeStatus("ok")), 1, retain=True).wait_for_publish()
    with (
        running_gateway(mosquitto.url, tmp_path) as history,
        closing(Fleet(Broker.parse(mosquitto.url), "default", ["room-1"], 60)) as fleet,
    ):
        assert fleet._connection.wait(lambda: not fleet.is_off(None))
        with pytest.raises(OddmoteError, match=r"is for 'room-1', .* nodes are 'attic'"):
            deploy(fleet, bundle, [])
        assert history.overview().bundle is None
    assert not [topic for topic, _ in listener.messages if topic.endswith("/order")]


def test_status_needs_only_the_operators_file(processes, tmp_path):
    site, topics = SecureSite(processes, tmp_path, ["a"]), Topics("default")
    said = {
        "a": {topics.node("a", "status"): NodeStatus("ok", backlog=12, clock=wall_clock())},
        "gateway": {
            topics.gateway_status: GatewayStatus("online", "abc"),
            topics.incident("new"): incident("new", "a"),
            topics.incident("old"): incident("old", "a", closed=True),
        },
    }
    for who, echo in (("a", topics.node("a", "echo")), ("gateway", "homeassistant/echo")):
        with closing(Connection(site.broker(who), [], echo, 60)) as connection:
            for topic, message in said[who].items():
                connection.retain(topic, to_json(message))
            connection.confirm()
    text = " ".join(oddmote("status", *site.config("operator")).stdout.split())
    assert "gateway online, bundle abc Open incidents: 1 new a temperature: offset" in text
    assert re.search(r"a alarm \d+ s ago 12 0", text)
