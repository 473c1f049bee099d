"""Sites put straight into a store, and the clients with which people see them."""

import json
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from harness import wait_for
from oddmote.core.messages import Evidence, Incident, NodeStatus
from oddmote.core.times import HOUR, to_datetime
from oddmote.gateway.results import Results
from oddmote.gateway.store import History, Journal
from oddmote.gateway.store.cover import CoverRecorder
from oddmote.gateway.store.journal import wall_clock
from oddmote.gateway.store.lease import NotHeld
from oddmote.training.data.plant import START

# Markup for a page, a formula for a spreadsheet, and quotes and a backslash for the rest.
ODD = '=<img src=x onerror=alert(1)></script>"/..\\&@everyone'

# For tests to which the kind of database is nothing.
on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def incident(name, *nodes, kind="offset", channel="temperature", closed=False, at=START, **others):
    opened, scope = to_datetime(at), "event" if len(nodes) > 1 else "sensor"
    evidence = [Evidence(node, channel, opened, 25.0, 21.5, "°C", "steady") for node in nodes]
    end = to_datetime(at + 3 * HOUR) if closed else None
    ended = {"ending": "recovered"} if closed else {}
    return Incident(
        name, opened, end, nodes, (channel,), scope, kind, 0.9, tuple(evidence), **(ended | others)
    )


def put(store, site, *incidents, nodes=(), scores=(), bundle=None, states=(), alive=True):
    """`nodes` are names, or a mapping of them to (when heard, status)."""
    if not isinstance(nodes, dict):
        nodes = dict.fromkeys(nodes, (wall_clock(), NodeStatus("ok")))

    def take_site():
        with suppress(NotHeld):  # PostgreSQL frees it a moment after the last writer has left
            return Journal(store, site)

    with closing(wait_for(take_site, "the site")) as journal:
        if bundle:
            journal.keep_bundle(bundle, activate=True)
        journal.save(Results(list(scores), list(states), {one.id: one for one in incidents}), None)
        journal.report_in(nodes, {"reports": 7}, alive=alive)
    return History(store, site)


def cover(history, **nodes):
    """Store these nodes' cover, as of now."""
    with closing(Journal(history.store, history.site)) as journal:
        CoverRecorder(journal, history).record(nodes, nodes, wall_clock())


def ask(url, body=None, **headers):
    """GET, or POST a body as JSON. A header's `_` is sent as `-`."""
    parts = urlsplit(url)
    sent = {"content-type": "application/json"} if body is not None else {}
    sent |= {name.replace("_", "-"): value for name, value in headers.items()}
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        method, payload = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, f"{parts.path}?{parts.query}", payload, sent)
        reply = connection.getresponse()
        text = reply.read().decode()
    data = json.loads(text) if reply.headers["content-type"] == "application/json" else None
    return SimpleNamespace(status=reply.status, headers=reply.headers, text=text, json=data)


class Webhook(ThreadingHTTPServer):
    """Keeps the JSON that is posted to it, unless it is `down`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.alerts, self.down, self.calls = [], False, 0
        self.url = f"json://127.0.0.1:{self.server_port}/hook/s3cr3t-t0ken"
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.calls += 1
        if not self.server.down:
            self.server.alerts.append(alert)
        self.send_response(503 if self.server.down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass
