import math
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from harness import wait_for
from oddmote.core.link import Broker, Link
from oddmote.core.messages import Ack, to_json
from oddmote.core.topics import Topics
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.site import Site
from oddmote.gateway.store import History
from oddmote.gateway.store.lease import NotHeld
from traffic import reports_of, troubled


@pytest.fixture(scope="session")
def story(plant, bundle):
    """Each node's reports of twelve troubled hours, and what a site makes of them all at once."""
    reports, site = reports_of(troubled(plant[1]), bundle), Site(bundle, grace=math.inf)
    for node, own in reports.items():
        site.receive(node, own, 0)
    results = site.close()
    blamed = {incident.nodes[0] for incident in results.incidents.values()}
    assert blamed >= {"room-1", "room-3", "room-4"}
    return SimpleNamespace(reports=reports, results=results)


class Rig:
    """A gateway in this process on a real broker and store, and a link that speaks for any node."""

    topics = Topics("home")

    def __init__(self, mosquitto, store):
        self.broker, self.store = Broker.parse(mosquitto.url), store
        self.link = Link(self.broker, [f"{self.topics.root}/#"])
        self.history, self.gateway, self.heard = History(store, "home"), None, []

    def start(self, bundle=None, grace=math.inf):
        def take_site():
            with suppress(NotHeld):  # PostgreSQL frees it a moment after a crash
                return Gateway(self.broker, self.store, "home", bundle, grace)

        self.gateway = wait_for(take_site, "the site")
        wait_for(lambda: self.link.ready and self.gateway.link.ready, "the broker")

    def stop(self):
        self.gateway.close()
        self.gateway = None

    def crash(self):
        self.gateway.link.close()
        self.gateway.journal.close()
        self.gateway = None

    def run_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            self.gateway.poll(0.005)
            self.heard += self.link.receive(0)

    def say(self, node, payload, leaf="reports"):
        self.link.send(self.topics.node(node, leaf), payload)

    def acknowledged(self, node, batch):
        return (self.topics.node(node, "ack"), to_json(Ack(batch.boot, batch.end))) in {
            message[:2] for message in self.heard
        }

    def deliver(self, node, batch):
        """Until the gateway has stored it, and taken all that was said before."""
        self.heard = [message for message in self.heard if not message.topic.endswith("/ack")]
        self.say(node, batch.encode())
        self.run_until(lambda: self.acknowledged(node, batch))

    def incidents(self):
        return {incident.id: incident for incident in self.history.incidents()}

    def close(self):
        if self.gateway:
            self.crash()
        self.link.close()


@pytest.fixture
def rig(mosquitto, store):
    with closing(Rig(mosquitto, store)) as rig:
        yield rig
