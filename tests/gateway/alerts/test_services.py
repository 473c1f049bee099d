"""Apprise's real clients, against servers on loopback that keep each service's limits."""

import json
from contextlib import closing, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.discord import NotifyDiscord

from harness import free_port
from oddmote.gateway.alerts.destination import Destination, Undelivered
from oddmote.gateway.alerts.notifier import Notifier
from stored import incident, on_sqlite, put

pytestmark = on_sqlite


class Service(HTTPServer):
    """Keeps one field of the JSON that is posted to it, and answers 400 to one that it dislikes."""

    def __init__(self, field, takes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.field, self.takes, self.texts = field, takes, []
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["content-length"])))[self.server.field]
        if taken := self.server.takes(text):
            self.server.texts.append(text)
        self.send_response(200 if taken else 400)
        self.end_headers()

    def log_message(self, *_):
        pass


def storm(store, name):
    nodes = (f"{name}-{number}" for number in range(12))
    return put(store, "farm", *(incident(f"i{n}", node) for n, node in enumerate(nodes)))


def counted(text):
    return text.count("Open: ") + int(text.splitlines()[-1].split()[1])


@pytest.mark.parametrize("name", ["north_greenhouse_bench_by_the_boiler_room" * 2, "🌡" * 120])
def test_a_storm_fits_discord_and_counts_every_incident(store, name, monkeypatch):
    with closing(Service("content", lambda text: len(text.encode("utf-16-le")) <= 4000)) as server:
        monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://127.0.0.1:{server.server_port}")
        Notifier(storm(store, name), Destination(f"discord://{'1' * 18}/{'a' * 68}")).poll(0)
    assert list(map(counted, server.texts)) == [12]


def test_a_storm_fits_ntfy_and_so_does_one_long_incident(store):
    with closing(Service("message", lambda text: len(text.encode()) <= 4096)) as server:
        url = f"ntfy://127.0.0.1:{server.server_port}/plant?mode=private"
        sender = Notifier(storm(store, "温室" * 60), Destination(url))
        sender.poll(0)
        put(store, "farm", incident("long", "n", channel="温" * 2000))
        sender.poll(100)
    assert counted(server.texts[0]) == 12
    assert server.texts[1].startswith("Open: The 温温")


def test_a_message_that_is_refused_for_good_holds_up_no_other(store):
    with closing(Service("message", lambda text: "casino" not in text)) as server:
        history = put(store, "farm", incident("a", "casino"))
        sender = Notifier(history, Destination(f"json://127.0.0.1:{server.server_port}"))
        with pytest.raises(Undelivered, match="400"):
            sender.poll(0)
        sender.poll(2)
        put(store, "farm", incident("b", "cellar"))
        sender.poll(6)
    assert "The full alert was refused" in server.texts[0]
    assert "temperature on cellar" in server.texts[1]


class Mailbox(list):
    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address.startswith("gone"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


def test_mail_keeps_names_as_text_and_a_dead_address_hides_no_news(store):
    server = Controller(mails := Mailbox(), "127.0.0.1", free_port(), server_hostname="localhost")
    server.start()
    url = f"mailto://127.0.0.1:{server.port}?smtp=127.0.0.1&from=pi@farm.test&to=me@farm.test"
    try:
        history = put(store, "farm", incident("a", "Kühl<b>\r\nBcc: x"))
        Notifier(history, Destination(url)).poll(0)
        (mail,) = mails
        assert mail["subject"].startswith("[farm] Kühl<")
        assert (mail["to"], mail["bcc"]) == ("me@farm.test", None)
        assert "25 °C" in mail.get_body(["plain"]).get_content()

        sender = Notifier(storm(store, "n"), Destination(f"{url},gone@farm.test"))
        for now in (0, 100):
            with suppress(Undelivered):
                sender.poll(now)
            put(store, "farm", incident("z", "newest"))
        assert any("newest" in mail.get_body(["plain"]).get_content() for mail in mails)
    finally:
        server.stop()
