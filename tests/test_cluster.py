"""Workers that share PostgreSQL, on a cluster of brokers."""

import signal
import time
from contextlib import closing

import pytest

from chaos import Daemon, Node, audit, scored
from harness import wait_for
from oddmote.gateway.store import History, Journal, lease, open_store
from oddmote.gateway.store.lease import NotHeld
from servers import NatsCluster
from traffic import batch, seconds

SITES = ("north", "south")


def test_killing_a_broker_and_a_worker_under_load_loses_nothing(postgres, processes, tmp_path):
    url, cluster = postgres.new_database(), NatsCluster(processes, tmp_path)
    histories = [History(open_store(url, create=True), site) for site in SITES]

    def brokers(first):
        return [f"--broker={one}" for one in cluster.urls[first:] + cluster.urls[:first]]

    def worker(first):
        options = [*(f"--site={site}" for site in SITES), "--store", url, "--http", "off"]
        return Daemon(processes, "gateway", *options, *brokers(first))

    def logged(daemon, words):
        return daemon.process.log.read_text().count(words) >= len(SITES)

    def load_until(condition, what, value=None):
        def step():
            times = seconds(len(fed), len(fed) + 10).tolist()
            fed.extend(times)
            for node in nodes:
                reading = {"t": 1.0, "u": value if node.name.endswith("a") else 1.0}
                node.feed(dict.fromkeys(times, reading))
            return condition()

        wait_for(step, what, 120)

    def stored_past(count):
        return lambda: all(
            one.overview().counters and len(scored(one)) > count for one in histories
        )

    active, fed = worker(0), []
    wait_for(lambda: logged(active, "gateway of site"), "the first worker")
    standby = worker(1)
    nodes = [
        Node(processes, tmp_path, f"{site}-{letter}", "--site", site, *brokers(first))
        for site in SITES
        for first, letter in ((0, "a"), (2, "b"))
    ]
    wait_for(lambda: logged(standby, "standing by") and all(n.is_up() for n in nodes), "the rest")
    load_until(stored_past(0), "the first scores", 1.0)
    load_until(lambda: all(one.incidents() for one in histories), "a missing channel's incident")

    cluster.members[0].kill()
    active.stop(signal.SIGKILL)
    killed = time.monotonic()
    load_until(lambda: logged(standby, "gateway of site"), "the standby")
    assert time.monotonic() - killed < 15
    load_until(stored_past(2 * len(fed)), "new scores")
    load_until(lambda: all(one.incidents()[0].closed for one in histories), "the recovery", 1.0)
    for node in nodes:
        node.finish()
    for history, own in zip(histories, (nodes[:2], nodes[2:]), strict=True):
        found = audit(history, own)
        assert (found["stored"], found["lost"], found["doubled"]) == (2 * len(fed), 0, 0)
        wait_for(lambda one=history: len(scored(one)) == 2 * len(fed), "every score")
        assert set(scored(history).values()) == {1}
        assert [(one.kind, one.nodes) for one in history.incidents()] == [
            ("missing", (own[0].name,))
        ]
    standby.stop(signal.SIGTERM)


def test_a_hung_worker_loses_its_site_and_cannot_write_again(postgres, monkeypatch):
    monkeypatch.setattr(lease, "SILENCE", 1)
    store = open_store(postgres.new_database(), create=True)

    def take_over():
        try:
            return Journal(store, "north")
        except NotHeld:
            return None

    with closing(Journal(store, "north")) as hung:
        hung.record([("a", batch(0, 5))])
        assert take_over() is None
        hung.lease.expire_in_silence()
        with closing(wait_for(take_over, "the lock")) as standby:
            for one in (batch(0, 5), batch(5, 9), batch(5, 9)):  # not even a repeat is acknowledged
                with pytest.raises(NotHeld):
                    hung.record([("a", one)])
            standby.record([("a", batch(0, 7))])
    assert [(one.first, one.end) for _, one in History(store, "north").batches()] == [
        (0, 5),
        (5, 7),
    ]
