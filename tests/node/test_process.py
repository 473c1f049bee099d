"""The node as a process, on Mosquitto."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from harness import json_lines, oddmote, wait_for
from oddmote.core.manifest import Channel
from oddmote.core.times import DAY, HOUR, SECOND
from oddmote.node.outbox import Outbox
from sites import feed, running_gateway, start_node, stored_times


@pytest.fixture
def options(mosquitto, tmp_path):
    return ["--id", "room-1", "--broker", mosquitto.url, "--state", tmp_path / "node"]


def lines(start, stop):
    return [{"time": second, "t": second % 7} for second in range(start, stop)]


def warnings(listener):
    return " ".join(text for one in listener.json("room-1/status") for text in one["warnings"])


def patched(code):
    """oddmote, after some sabotage."""
    return [sys.executable, "-P", "-c", f"{code}\nfrom oddmote.cli.main import main\nmain()"]


def test_nothing_is_lost_to_an_outage_a_stop_or_a_kill(options, mosquitto, processes, tmp_path):
    mosquitto.kill()
    node = start_node(processes, *options)
    feed(node, *lines(0, 100), "oops\n")
    wait_for(lambda: "skipped line 101" in node.log.read_text(), "the input to be read")
    node.terminate()
    assert node.wait(30) == 0
    assert "cut off" not in node.log.read_text()

    node = start_node(processes, *options)
    wait_for(lambda: "cannot reach" in node.log.read_text(), "the node")
    feed(node, *lines(100, 101))

    def on_disk():
        copy = shutil.copytree(
            tmp_path / "node", tempfile.mkdtemp(dir=tmp_path), dirs_exist_ok=True
        )
        with closing(Outbox(Path(copy, "outbox.db"))) as outbox:
            return len(outbox)

    wait_for(lambda: on_disk() == 101, "a write")
    node.kill()
    node.wait()

    mosquitto.start()
    with running_gateway(mosquitto.url, tmp_path / "gateway") as history:
        oddmote("node", *options, input="")
        assert stored_times(history, "room-1") == list(range(0, 101 * SECOND, SECOND))
        wait_for(lambda: "cut off" in str(history.nodes().get("room-1")), "the kill to be shown")


def test_the_alarm_command_needs_no_gateway(options, processes, bundle_path, plant, tmp_path):
    track = deepcopy(plant[1].tracks["room-1"].take(slice(60)))
    track.values[40:, 0] += 30
    out = tmp_path / "a b; $(c)"
    command = f"""sh -c 'echo $ODDMOTE_NODE $ODDMOTE_KIND $ODDMOTE_TIME >> "$0"' '{out}'"""
    node = start_node(processes, *options, "--bundle", bundle_path, "--on-alarm", command)
    feed(node, json_lines(track))
    wait_for(lambda: out.exists() and out.read_text(), "the alarm")
    node.terminate()
    assert node.wait(30) == 0
    moment = np.datetime64(int(track.times[40]), "us").astype("datetime64[s]")
    assert out.read_text() == f"room-1 unusual {moment}Z\n"


def test_refill_reaches_the_guard(options, processes, bundle_path, listener):
    node = start_node(processes, *options, "--bundle", bundle_path)
    wait_for(lambda: listener.json("room-1/status"), "the node")
    listener.client.publish("oddmote/v1/default/nodes/room-1/refill", "{}")
    wait_for(lambda: "new normal" in node.log.read_text(), "the refill")


def test_a_clock_that_steps_is_shown_and_loses_nothing(
    options, mosquitto, listener, processes, tmp_path
):
    offset, config = tmp_path / "offset", tmp_path / "node.toml"
    offset.symlink_to("0")
    config.write_text("""
        period = "100ms"
        [[source]]
        type = "python"
        function = "time:monotonic"
        channels.t = { unit = "K" }
    """)
    code = f"""import os, time
real = time.time_ns
time.time_ns = lambda: real() + 1000 * int(os.readlink({str(offset)!r}))"""
    with running_gateway(mosquitto.url, tmp_path / "gateway") as history:
        node = processes.start(*patched(code), "node", *options, "--config", config)
        began = time.time() * SECOND
        for step in (0, -HOUR, 14 * DAY):
            (tmp_path / "next").symlink_to(str(step))
            (tmp_path / "next").replace(offset)

            def arrived(step=step):
                times = stored_times(history, "room-1")
                return sum(abs(one - began - step) < HOUR / 2 for one in times) > 3

            wait_for(arrived, "readings by the new clock")
        node.terminate()
        assert node.wait(30) == 0
        assert history.incidents() == []
    assert "its clock was set back by 60 min" in node.log.read_text()
    wait_for(lambda: "its clock was set forward by 14 days" in warnings(listener), "the warning")
    last = listener.json("room-1/status")[-1]
    assert (last["dropped"], last["channels"][0]["unit"]) == (0, "K")


def test_channels_are_declared_rarely_and_a_late_gateway_still_learns_them(
    options, mosquitto, listener, processes, tmp_path
):
    def two_bare_heartbeats():
        return [one["channels"] for one in listener.json("room-1/status")][-2:] == [[], []]

    config = tmp_path / "node.toml"
    config.write_text("""
        [[source]]
        type = "python"
        function = "time:monotonic"
        channels.t = { unit = "K" }
    """)
    code = "from oddmote.node import uplink; uplink.HEARTBEAT = 0.1"
    processes.start(*patched(code), "node", *options, "--config", config, "--period", "100ms")
    wait_for(two_bare_heartbeats, "heartbeats with no channels")
    with running_gateway(mosquitto.url, tmp_path / "gateway") as history:
        wait_for(lambda: "room-1" in history.nodes(), "the gateway's first save")
        assert two_bare_heartbeats()
    assert history.nodes()["room-1"][1].channels == (Channel("t", "K"),)


@pytest.mark.parametrize("command", ["node", "gateway"])
def test_a_daemon_feeds_the_watchdog_and_dies_with_its_link(
    command, mosquitto, listener, processes, tmp_path
):
    code = """from oddmote.core.link import Link
take = Link._on_message
Link._on_message = lambda *args: 1 / 0 if args[-1].payload == b"die" else take(*args)"""
    own = ["--id", "room-1"] if command == "node" else ["--http", "off"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0oddmote-test-{mosquitto.port}")
        systemd.settimeout(60)
        daemon = processes.start(
            *patched(code),
            *(command, *own, "--broker", mosquitto.url, "--state", tmp_path / "state"),
            stdin=subprocess.PIPE,
            env=os.environ | {"NOTIFY_SOCKET": f"@oddmote-test-{mosquitto.port}"},
        )
        assert systemd.recv(100).split() == [b"READY=1", b"WATCHDOG=1"]
    wait_for(lambda: listener.json("/status"), "the daemon")
    for leaf in ("ack", "reports"):
        listener.client.publish(f"oddmote/v1/default/nodes/room-1/{leaf}", "die")
    assert daemon.wait(60) == 1
    assert "died of ZeroDivisionError" in daemon.log.read_text()


def test_a_node_is_small_and_imports_no_source_that_it_does_not_use(
    options, bundle_path, mosquitto, plant, tmp_path
):
    code = """import atexit, json, re, sys
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
atexit.register(lambda: print(json.dumps([peak(), *sys.modules])))"""
    command = [*patched(code), "node", *options, "--bundle", bundle_path]
    text = json_lines(plant[1].tracks["room-1"].take(slice(50)))
    with running_gateway(mosquitto.url, tmp_path / "gateway"):
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    kilobytes, *modules = json.loads(done.stdout)
    assert kilobytes < 80 << 10
    assert not {"serial", "pymodbus", "cryptography", "pandas", "scipy", "torch"} & set(modules)
