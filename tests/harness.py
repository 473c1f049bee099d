"""Real parts for tests: processes, a Mosquitto and an MQTT client that listens in."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

ROOT = Path(__file__).parents[1]
ODDMOTE = [sys.executable, "-P", "-m", "oddmote.cli"]


def need(present, reason):
    """Skip on a user's machine; in CI nothing may skip."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return present


def program(name):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"])
    return need(shutil.which(name, path=path), f"{name} is not installed")


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def oddmote(*args, status=0, **options):
    """Run a command to its end, and check its exit status."""
    command = [*ODDMOTE, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Processes:
    """Starts programs in the background, and ends whichever are left when the test is over."""

    def __init__(self, folder):
        self._folder, self._started = folder, []

    def start(self, *command, **options):
        """The process's `log` is the file that holds its output."""
        log = self._folder / f"process-{len(self._started)}.log"
        with log.open("wb") as out:
            process = subprocess.Popen([*map(str, command)], stdout=out, stderr=out, **options)
        process.log = log
        self._started.append(process)
        return process

    def oddmote(self, *args, **options):
        return self.start(*ODDMOTE, *args, **options)

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()


class Mosquitto:
    """On loopback, with its defaults."""

    def __init__(self, processes, folder):
        self.port, self._processes = free_port(), processes
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        self._config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n")
        self.start()

    def start(self):
        self.process = self._processes.start(program("mosquitto"), "-c", self._config)
        wait_for(lambda: listens(self.port), "Mosquitto")

    def kill(self):
        self.process.kill()
        self.process.wait()


class Listener:
    """Keeps every (topic, payload) that passes the broker."""

    def __init__(self, port):
        self.messages, subscribed = [], []
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _c, _d, m: self.messages.append((m.topic, m.payload))
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_for(lambda: subscribed, "a subscription")

    def json(self, part):
        """The JSON of the messages with this in their topic."""
        return [json.loads(body) for topic, body in list(self.messages) if part in topic and body]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def track_table(track):
    table = pd.DataFrame(track.values, columns=track.channels)
    table.insert(0, "time", pd.to_datetime(track.times, unit="us", utc=True))
    return table


def write_csv(recording, path):
    tables = [track_table(track).assign(node=node) for node, track in recording.tracks.items()]
    pd.concat(tables).to_csv(path, index=False)
    return path


def json_lines(track):
    """A track as a node's standard input."""
    return track_table(track).to_json(
        orient="records", lines=True, date_format="iso", date_unit="us", double_precision=15
    )
