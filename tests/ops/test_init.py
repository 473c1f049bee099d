"""What `init` writes, on a real Mosquitto."""

import re
import signal
import subprocess
import tomllib
from contextlib import ExitStack, closing
from typing import get_args

import pytest

from harness import ROOT, oddmote, program, wait_for
from oddmote.core.errors import OddmoteError
from oddmote.core.link import Link
from oddmote.core.topics import Leaf, Topics
from oddmote.ops.connection import Connection
from sites import SecureSite

TOPICS = Topics("default")


def test_the_acl_confines_each_member(processes, tmp_path):
    site = SecureSite(processes, tmp_path, ["a", "b"])
    topics = {TOPICS.member(who, leaf) for who in ("a", "b", None) for leaf in get_args(Leaf)}
    topics |= {TOPICS.model_part(who, "x", 0) for who in ("a", "b", None)}
    topics |= {TOPICS.incident("1"), "homeassistant/device/x/config", "homeassistant/status"}
    topics |= {Topics("other").node("a", "reports")}
    # Each says its last word on a topic that the gateway reads, and the broker keeps the order.
    last = {"a": TOPICS.node("a", "status"), "b": TOPICS.node("b", "status")}
    last |= {
        "viewer": "homeassistant/status",
        "operator": TOPICS.echo,
        "gateway": TOPICS.gateway_status,
    }
    heard = {who: set() for who in last}
    with ExitStack() as stack:
        links = {who: stack.enter_context(closing(Link(site.broker(who), ["#"]))) for who in last}
        wait_for(lambda: all(link.ready for link in links.values()), "the links")

        def hears(who, words):
            heard[who] |= {(one.topic, one.payload.decode()) for one in links[who].receive(0)}
            return any(said == words for _, said in heard[who])

        for who, link in links.items():
            for topic in topics:
                link.send(topic, who.encode())
            link.send(last[who], f"{who} is done".encode())
            wait_for(lambda: hears("gateway", f"{who} is done"), who)  # noqa: B023
        wait_for(lambda: hears("a", "gateway is done"), "the node")

    def wrote(who):
        return {
            topic.removeprefix(f"{TOPICS.root}/") for topic, said in heard["gateway"] if said == who
        }

    assert wrote("a") == {f"nodes/a/{leaf}" for leaf in ("reports", "status", "holding", "echo")}
    assert wrote("viewer") == {"homeassistant/status"}
    assert "homeassistant/device/x/config" in wrote("gateway")
    assert not [topic for topic in wrote("gateway") if "order" in topic or "model" in topic]
    assert not [topic for topic in wrote("operator") if "ack" in topic or "reports" in topic]
    readable = {TOPICS.node("a", leaf) for leaf in ("ack", "refill", "order", "model", "echo")}
    readable |= {TOPICS.model_part("a", "x", 0), TOPICS.gateway_status}
    assert {topic for topic, _ in heard["a"]} == readable
    assert not any(said == "b" for _, said in heard["a"])


def test_a_node_is_added_with_no_other_change_and_can_be_shut_out(processes, tmp_path):
    site, name = SecureSite(processes, tmp_path / "site", ["a"]), 'b/+ "#\\'
    before = {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}
    oddmote("init", site.folder, "--node", name)
    assert {path: path.read_bytes() for path in before} == before
    assert {path.stat().st_mode & 0o077 for path in site.folder.rglob("*.key")} == {0}
    spelled = "b%2F%2B%20%22%23%5C"
    assert tomllib.loads(site.config(spelled)[1].read_text())["id"] == name
    subprocess.run(
        [program("openssl"), "verify", "-x509_strict", "-CAfile", "ca.crt", "node.crt"],
        cwd=site.stem(spelled).parent,
        check=True,
    )
    Connection(site.broker(spelled), [], TOPICS.node(name, "echo"), 60).close()

    with (site.folder / "broker" / "acl").open("a") as acl:
        acl.write(f"user {spelled}\ntopic deny #\n")
    site.mosquitto.send_signal(signal.SIGHUP)
    wait_for(lambda: "Reloading" in site.mosquitto.log.read_text(), "the reload")
    Connection(site.broker("a"), [], TOPICS.node("a", "echo"), 60).close()
    with pytest.raises(OddmoteError):
        Connection(site.broker(spelled), [], TOPICS.node(name, "echo"), 1)


def test_the_broker_listens_beyond_loopback_only_for_a_host_that_is_named(tmp_path):
    oddmote("init", tmp_path / "local")
    oddmote("init", tmp_path / "lan", "--host", "hub.invalid")
    first = [
        (tmp_path / one / "broker/mosquitto.conf").read_text().split("\n")[0]
        for one in ("local", "lan")
    ]
    assert first == ["listener 8883 127.0.0.1", "listener 8883"]
    assert (
        "made with --host hub.invalid"
        in oddmote("init", tmp_path / "lan", "--host", "b", status=2).stderr
    )
    assert "only dots" in oddmote("init", tmp_path / "lan", "--node", "..", status=2).stderr


@pytest.mark.parametrize("role", ["node", "gateway", "broker"])
def test_systemd_accepts_the_units(role, tmp_path):
    unit = tmp_path / f"oddmote-{role}.service"
    text = (ROOT / "deploy" / unit.name).read_text()
    unit.write_text(re.sub(r"(Exec\w+=)\S+", rf"\1{program('true')}", text))
    done = subprocess.run(
        [program("systemd-analyze"), "verify", unit], capture_output=True, text=True
    )
    assert (done.returncode, unit.name in done.stdout + done.stderr) == (0, False), done.stderr
