"""Each poll is by a new notifier, as after a restart."""

import logging

import pytest

from harness import wait_for
from oddmote.core.times import DAY, HOUR
from oddmote.gateway.alerts import notifier, service
from oddmote.gateway.alerts.destination import Destination
from oddmote.gateway.incidents.cover import Cover
from oddmote.gateway.store.journal import wall_clock
from stored import cover, incident, on_sqlite, put


@pytest.fixture
def told(store, webhook, monkeypatch):
    """The titles of the alerts that go out at this time after the start."""
    history, start = put(store, "farm"), wall_clock()

    def at(time, digest=True):
        monkeypatch.setattr(notifier, "wall_clock", lambda: start + time)
        before = len(webhook.alerts)
        notifier.Notifier(history, Destination(webhook.url), digest).poll()
        return [alert["title"].removeprefix("[farm] ") for alert in webhook.alerts[before:]]

    at(0)
    return at


def minor(name, **others):
    return incident(name, name, severity="minor", **others)


def test_minor_incidents_wait_for_the_digest_or_until_they_are_major(store, told, webhook):
    put(store, "farm", minor("a"), minor("b", closed=True), minor("c"), minor("d"))
    assert told(0) == told(HOUR) == []
    put(store, "farm", incident("c", "c"))
    assert told(2 * HOUR) == ["c temperature: offset"]
    assert told(DAY - HOUR) == []
    assert told(DAY) == ["daily digest of minor incidents: 2 opened, 1 closed"]
    assert webhook.alerts[-1]["type"] == "info"
    put(store, "farm", incident("a", "a"), minor("d", closed=True))
    assert told(DAY + HOUR) == ["a temperature: offset"]
    put(store, "farm", incident("a", "a", closed=True))
    assert told(DAY + 2 * HOUR) == ["a temperature: offset is over"]
    assert told(2 * DAY + HOUR) == ["daily digest of minor incidents: 1 closed"]
    assert told(3 * DAY) == told(9 * DAY) == []


@on_sqlite
def test_the_setting_alerts_on_all_and_leaves_no_digest(store, told):
    put(store, "farm", minor("a"))
    assert told(0, digest=False) == ["a temperature: offset"]
    assert told(HOUR) == told(2 * DAY) == []


@on_sqlite
@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("recovered", "Recovered after 3 h:"),
        ("lapsed", "Lapsed after 3 h"),
        ("settled", "Settled at a new shared level"),
        ("replaced", "Replaced after 3 h by an incident for its dead channel"),
        ("accepted", "Accepted as normal"),
        ("forgotten", "Forgotten after"),
        (None, "Closed after 3 h:"),
    ],
)
def test_an_alert_says_why_an_incident_ended(store, told, webhook, ending, words):
    put(store, "farm", incident("a", "a", kind="unknown", closed=True, ending=ending))
    assert told(0)[0].endswith("is over") == (ending == "recovered")
    assert webhook.alerts[0]["message"].startswith(words)
    assert "The temperature on a was unusually high" in webhook.alerts[0]["message"]


def test_a_lasting_loss_of_cover_is_told_once_and_so_is_its_end(store, told, webhook):
    history, learning = put(store, "farm"), [Cover("t", "none", "learning")]
    cover(history, a=[Cover("", "partial", "wrong clock")], b=learning)
    assert told(HOUR // 2) == []
    assert told(2 * HOUR) == ["a: cover is lost"]
    assert "partly watched (wrong clock)" in webhook.alerts[0]["message"]
    assert told(3 * HOUR) == []
    cover(history, a=[Cover("", "none", "no readings")], b=learning)
    assert told(4 * HOUR) == []
    cover(history, a=[], b=learning)
    assert told(5 * HOUR) == ["a: cover is back"]
    assert told(6 * HOUR) == []


@on_sqlite
def test_a_failure_is_logged_with_its_frames_and_without_the_url(
    store, webhook, monkeypatch, caplog
):
    def broken(_self):
        raise ValueError(webhook.url)

    monkeypatch.setattr(service, "EVERY", 0.01)
    monkeypatch.setattr(notifier.Notifier, "poll", broken)
    history = put(store, "farm")
    with (
        caplog.at_level(logging.ERROR),
        service.alerting(history, [Destination(webhook.url)], None),
    ):
        wait_for(lambda: "in broken" in caplog.text, "the log")
    assert "s3cr3t" not in caplog.text
