"""Every command of a node and a gateway, run by the Python that ODDMOTE_TEST_PYTHON names.

`.ci/versions` runs this file on the oldest libraries and on the newest Python that we allow.
The tests themselves, and the training of their bundle, stay in the usual environment.
"""

import getpass
import json
import os
import re
import subprocess

import numpy as np
import pytest

import harness
from harness import free_port, json_lines, listens, oddmote, program, wait_for
from oddmote.core.times import HOUR
from oddmote.training.faults import Fault, inject
from sites import SecureSite, feed, start_node
from stored import ask


@pytest.fixture(autouse=True)
def other_python(monkeypatch):
    monkeypatch.setattr(
        harness, "ODDMOTE", [os.environ["ODDMOTE_TEST_PYTHON"], *harness.ODDMOTE[1:]]
    )


def test_from_init_to_an_alert(processes, plant, bundle, bundle_path, webhook, postgres, tmp_path):
    start = plant[1].start
    fault = Fault("offset", "room-2", "temperature", start + 3 * HOUR, start + 9 * HOUR, 8.0)
    recording = inject(plant[1], [fault], np.random.default_rng(0)).between(start, start + 5 * HOUR)
    site, url = SecureSite(processes, tmp_path, recording.tracks), f"127.0.0.1:{free_port()}"
    own, operator = site.config("gateway"), site.config("operator")
    outlets = ["--http", url, "--alert", webhook.url, "--home-assistant"]
    gateway = processes.oddmote("gateway", *own, *outlets)
    nodes = {name: start_node(processes, *site.config(name)) for name in recording.tracks}
    wait_for(lambda: gateway.log.read_text().count("has joined") == len(nodes), "the nodes")

    assert oddmote("deploy", bundle_path, *operator).stdout.count(f"  {bundle.id}\n") == 6
    for name, node in nodes.items():
        feed(node, json_lines(recording.tracks[name]))
    wait_for(lambda: "temperature on room-2" in str(webhook.alerts), "an alert")
    incident = json.loads(oddmote("status", "--json", *operator).stdout)["incidents"][0]["incident"]
    home = ask(f"http://{url}/").text
    links = {link for link in re.findall(r'(?:href|src)="([^"#]+)"', home) if ":" not in link}
    assert any(incident["id"] in link for link in links)
    for page in (*links, "metrics", "healthz", "api/site", "api/scores?node=room-2"):
        assert ask(f"http://{url}/{page.replace('&amp;', '&').lstrip('./')}").status == 200, page
    doctor = oddmote("doctor", *site.config("room-1"), "--outbox-size=1")
    assert f"bundle {bundle.id} runs on this node" in doctor.stdout

    for process in (*nodes.values(), gateway):
        process.terminate()
        assert process.wait(60) == 0, process.log.read_text()
        assert "Traceback" not in process.log.read_text()
    store = postgres.new_database()
    oddmote("store", "move", "--state", tmp_path / "gateway/state", "--store", store)
    assert incident["id"] in oddmote("history", "incidents", "--store", store).stdout


def test_an_authority_from_mosquittos_manual_is_trusted_but_still_checked(processes, tmp_path):
    """As in mosquitto-tls(7): no key usage, and the host only as the common name."""
    new = "req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for command in (
        f"{new} -x509 -days 365 -extensions v3_ca -keyout ca.key -out ca.crt -subj /CN=ca",
        f"{new} -x509 -days 365 -extensions v3_ca -keyout other.key -out other.crt -subj /CN=ca",
        f"{new} -keyout server.key -out server.csr -subj /CN=localhost",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        subprocess.run([program("openssl"), *command.split()], cwd=tmp_path, check=True)
    (tmp_path / "mosquitto.conf").write_text(
        f"listener {(port := free_port())} 127.0.0.1\ncafile ca.crt\ncertfile server.crt\n"
        f"keyfile server.key\nallow_anonymous true\nuser {getpass.getuser()}\n"
    )
    processes.start(program("mosquitto"), "-c", "mosquitto.conf", cwd=tmp_path)
    wait_for(lambda: listens(port), "Mosquitto")

    def show(host, ca, status):
        broker = ["--broker", f"mqtts://{host}:{port}", "--ca-file", tmp_path / ca]
        return oddmote("deploy", *broker, status=status)

    assert "the gateway" in show("localhost", "ca.crt", 0).stdout
    assert "mismatch" in show("127.0.0.1", "ca.crt", 1).stderr
    assert "not trusted" in show("localhost", "other.crt", 1).stderr
