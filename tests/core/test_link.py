import getpass
import subprocess
from contextlib import closing

import pytest

from harness import Mosquitto, free_port, listens, oddmote, program, wait_for
from oddmote.core import link as module
from oddmote.core.broker import Broker
from oddmote.core.errors import InputError, OddmoteError
from oddmote.core.link import Link
from oddmote.core.messages import MAX_MESSAGE, Batch
from oddmote.ops.connection import Connection
from sites import SecureSite


def echoes(link):
    link.send("echo", b"hello")
    return [message.payload for message in link.receive(0.1)] == [b"hello"]


@pytest.mark.parametrize(
    ("url", "spelled"),
    [
        ("pi.local", "mqtt://pi.local:1883"),
        ("mqtts://me@[::1]", "mqtts://[::1]:8883"),
        ("mqtt://a:1, mqtt://b:2", "mqtt://a:1,mqtt://b:2"),
    ],
)
def test_addresses(url, spelled):
    assert str(Broker.parse(url)) == spelled


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://me:hunter2@a",
        "mqtt://me:hunter2@a:x",
        "http://a",
        "mqtt://a,mqtts://b",
        "a,",
        "a..b",
    ],
)
def test_a_bad_address_is_refused_and_never_repeated(url):
    with pytest.raises(InputError) as caught:
        Broker.parse(url)
    assert "hunter2" not in str(caught.value)


def test_it_fails_over_and_subscribes_again(processes, mosquitto, tmp_path):
    (tmp_path / "spare").mkdir()
    spare = Mosquitto(processes, tmp_path / "spare")
    broker = Broker.parse(f"mqtt://127.0.0.1:{free_port()},{mosquitto.url},{spare.url}")
    with closing(Link(broker, ["echo"])) as link:
        wait_for(lambda: echoes(link), "the second address")
        mosquitto.kill()
        wait_for(lambda: link.connections == 2 and echoes(link), "the third")


def test_the_inbox_is_bounded_in_bytes(mosquitto, listener, monkeypatch):
    monkeypatch.setattr(module, "INBOX_BYTES", 1_000_000)
    with closing(Link(Broker.parse(mosquitto.url), ["echo"])) as link:
        wait_for(lambda: link.ready, "the link")
        for _ in range(20):
            listener.client.publish("echo", bytes(99_000))
        wait_for(lambda: link.dropped == 10, "the flood")
        assert len(link.receive(0)) == 10
        wait_for(lambda: echoes(link), "room again")


def test_an_oversized_message_is_cut_short_and_refused(mosquitto, listener):
    with closing(Link(Broker.parse(mosquitto.url), ["echo"])) as link:
        wait_for(lambda: link.ready, "the link")
        listener.client.publish("echo", bytes(MAX_MESSAGE + 1_000_000))
        (message,) = wait_for(lambda: link.receive(0.1), "the message")
    assert len(message.payload) == MAX_MESSAGE + 1
    with pytest.raises(InputError, match="bytes allowed"):
        Batch.decode(message.payload)


def test_a_password_comes_from_a_file_and_is_never_shown(processes, tmp_path, caplog):
    port, passwords, config = free_port(), tmp_path / "passwords", tmp_path / "mosquitto.conf"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "me", "hunter 2"], check=True
    )
    config.write_text(
        f"listener {port} 127.0.0.1\npassword_file {passwords}\nuser {getpass.getuser()}\n"
    )
    processes.start(program("mosquitto"), "-c", config)
    wait_for(lambda: listens(port), "Mosquitto")

    def connect(password):
        (tmp_path / "secret").write_text(f"{password}\n")
        broker = Broker.parse(f"mqtt://me@127.0.0.1:{port}", password_file=tmp_path / "secret")
        assert "hunter" not in f"{broker} {broker!r}"
        return closing(Link(broker, ["echo"]))

    with connect("hunter 2") as link:
        wait_for(lambda: echoes(link), "the link")
    with connect("hunter 3") as link:
        assert "check the credentials" in next(iter(wait_for(lambda: link.troubles, "a refusal")))
    assert "hunter" not in caplog.text


def test_each_certificate_failure_names_its_cause(processes, tmp_path):
    site, other = SecureSite(processes, tmp_path / "site", ["a"]), tmp_path / "other"
    oddmote("init", other, "--node", "a", "--host", "elsewhere.invalid")
    url, ours, theirs = f"mqtts://localhost:{site.port}", site.stem("a").parent, other / "nodes/a"
    cases = [
        (Broker.parse(url), "certificate is not trusted .* check --ca-file"),
        (Broker.parse(url, theirs / "ca.crt"), "certificate is not trusted"),
        (site.broker("a", host="127.1"), "certificate is not trusted .*mismatch"),
        (Broker.parse(url, ours / "ca.crt"), "--cert-file"),
        (
            Broker.parse(url, ours / "ca.crt", theirs / "node.crt", theirs / "node.key"),
            "--cert-file",
        ),
        (Broker.parse(f"localhost:{site.port}"), "write mqtts://"),
    ]
    for broker, cause in cases:
        with pytest.raises(OddmoteError, match=cause):
            Connection(broker, [], "echo", 60)
    with pytest.raises(InputError, match="must be a pair"):
        Broker.parse(url, ours / "ca.crt", ours / "node.crt", theirs / "node.key")
