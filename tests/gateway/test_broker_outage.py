"""A gateway whose broker dies, and one that is killed."""

import subprocess
import time

from harness import program
from oddmote.core.messages import Batch
from oddmote.core.times import HOUR
from oddmote.gateway.alerts import notifier
from oddmote.gateway.alerts.destination import Destination
from oddmote.gateway.display import overview
from oddmote.gateway.store.journal import wall_clock
from oddmote.gateway.web.server import Address, dashboard
from stored import ask, on_sqlite

GRACE = 0.25  # seconds


@on_sqlite
def test_a_dead_broker_is_named_and_no_node_is_blamed(rig, mosquitto, story, webhook, monkeypatch):
    monkeypatch.setattr(notifier, "BROKER_OUTAGE", 0)
    sender = notifier.Notifier(rig.history, Destination(webhook.url))
    rig.start(grace=GRACE)
    rig.deliver("room-1", Batch(1, 0, story.reports["room-1"].between(0, 5)))
    rig.gateway.finish(int(story.reports["room-1"].times[5]))
    mosquitto.kill()
    with dashboard(rig.store, Address.parse("127.0.0.1:0")) as url:
        end = time.monotonic() + 4 * GRACE
        rig.run_until(lambda: time.monotonic() > end and ask(f"{url}healthz").status == 503)
        assert ask(f"{url}healthz").json == {"status": "the gateway cannot reach the broker"}
        assert rig.incidents() == {}
        assert "The gateway cannot reach the broker, so no node is heard." in ask(url).text
        metrics = ask(f"{url}metrics").text
        assert 'oddmote_broker_up{site="home"} 0' in metrics
        subprocess.run(
            [program("promtool"), "check", "metrics"], input=metrics.encode(), check=True
        )
        with monkeypatch.context() as patch:  # an hour on, with the gateway still at work
            patch.setattr(overview, "running", lambda *_: True)
            view = overview.survey(rig.history, wall_clock() + HOUR)
        assert [(node.state, node.warnings[0]) for node in view.nodes] == [
            ("learning", "the gateway cannot reach the broker")
        ]
        assert view.counters.keys() == {"reports"}
        for now in (0, 100):
            sender.poll(now)

        mosquitto.start()
        rig.run_until(lambda: ask(f"{url}healthz").status == 200)
        sender.poll(200)
    assert [alert["title"] for alert in webhook.alerts] == [
        "[home] the broker cannot be reached",
        "[home] the broker is back",
    ]
    rig.run_until(rig.incidents)  # with the broker back, the silence is the node's own
    assert [one.kind for one in rig.incidents().values()] == ["offline"]


def test_the_count_of_reports_survives_a_kill(rig, story):
    reports = story.reports["room-1"]
    for first in (0, 20):
        rig.start()
        rig.deliver("room-1", Batch(1, first, reports.between(first, first + 20)))
        rig.crash()
    rig.start()
    rig.stop()
    assert rig.history.overview().counters["reports"] == 40
