"""The broker as a service, set up by the commands in docs/deploy.md under a root of our own."""

import getpass
import re
import subprocess
from contextlib import closing

from harness import ROOT, free_port, listens, program, wait_for
from oddmote.core.broker import Broker
from oddmote.core.link import Link
from oddmote.core.topics import Topics
from sites import SecureSite


def block(page, word):
    (found,) = (b for b in (ROOT / "docs" / page).read_text().split("```")[1::2] if word in b)
    return found.partition("\n")[2]


def passes(sender, receiver, topic):
    sender.send(topic, b"1")
    return topic in {message.topic for message in receiver.receive(0.05)}


def test_an_existing_broker_keeps_its_users_and_can_bridge_to_ours(processes, tmp_path):
    def moved(text):
        return re.sub(r"(?<![\w/])/(etc|var)/", rf"{tmp_path}/\1/", text)

    def start(config, port):
        config.write_text(f"{moved(config.read_text())}\nuser {getpass.getuser()}\n")
        processes.start(program("mosquitto"), "-c", config)
        wait_for(lambda: listens(port), config)

    site, port, etc = SecureSite(processes, tmp_path / "site", ["a"]), free_port(), tmp_path / "etc"
    site.mosquitto.kill()
    site.mosquitto.wait()
    for folder in ("etc/mosquitto/conf.d", "etc/systemd/system", "var/lib/oddmote-broker"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    passwords, theirs = etc / "mosquitto/passwd", etc / "mosquitto/mosquitto.conf"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, "z2m", "pw"], check=True)
    theirs.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\npassword_file /etc/mosquitto/passwd\n"
        "include_dir /etc/mosquitto/conf.d\n"
    )

    commands = block("deploy.md", "oddmote-broker.service") + block("alerts.md", "site/viewer/")
    script = moved(re.sub(r"sudo systemctl .*|sudo |-o mosquitto ", "", commands))
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)
    bridge = block("alerts.md", "connection oddmote")
    (etc / "mosquitto/conf.d/oddmote-bridge.conf").write_text(
        moved(bridge).replace("hub.local:8883", f"localhost:{site.port}")
    )
    unit = moved((etc / "systemd/system/oddmote-broker.service").read_text())
    start(tmp_path / re.search(r"ExecStart=.* -c (.*)", unit)[1], site.port)
    start(theirs, port)

    with (
        closing(Link(Broker("127.0.0.1", port, username="z2m", password="pw"), ["#"])) as user,
        closing(Link(Broker("127.0.0.1", port), ["#"])) as anyone,
        closing(Link(site.broker("gateway"), ["#"])) as gateway,
    ):
        wait_for(lambda: passes(user, anyone, "zigbee2mqtt/cellar"), "a user's message")
        wait_for(lambda: passes(anyone, user, "zigbee2mqtt/lamp/set"), "an anonymous one")
        topics = Topics("default")
        for topic in ("homeassistant/device/a/config", topics.node("a", "condition")):
            wait_for(lambda: passes(gateway, user, topic), "the bridge")  # noqa: B023
        wait_for(lambda: passes(gateway, user, topics.gateway_status), "the bridge")
        anyone.send(topics.member(None, "order"), b"{}")
        heard = []
        anyone.send("homeassistant/status", b"online")
        while b"online" not in [message.payload for message in heard]:
            heard += wait_for(lambda: gateway.receive(0.05), "Home Assistant's greeting")
        assert not [message for message in heard if message.topic.endswith("order")]
