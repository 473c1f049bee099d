from contextlib import suppress

import pytest
from msgspec.structs import replace

from harness import oddmote
from oddmote.core.errors import InputError
from oddmote.core.manifest import Limit
from oddmote.core.messages import Evidence
from oddmote.core.times import DAY, HOUR, to_datetime
from oddmote.gateway.alerts.destination import Destination, Undelivered
from oddmote.gateway.alerts.notifier import Notifier
from oddmote.gateway.store.feedback import Change, judge, mute
from oddmote.gateway.store.journal import wall_clock
from oddmote.gateway.store.requests import set_timezone
from stored import START, incident, on_sqlite, put


def notifier(history, webhook):
    return Notifier(history, Destination(webhook.url))


def titles(webhook):
    return [alert["title"] for alert in webhook.alerts]


def test_once_on_opening_and_once_on_closing_across_restarts(store, webhook):
    history = put(store, "farm", incident("past", "n0", closed=True), incident("a", "n1"))
    for closed in (False, False, True, True):
        put(store, "farm", incident("a", "n1", closed=closed))
        notifier(history, webhook).poll(0)
    assert titles(webhook) == [
        "[farm] n1 temperature: offset",
        "[farm] n1 temperature: offset is over",
    ]
    assert [alert["type"] for alert in webhook.alerts] == ["failure", "success"]
    assert "it read 25 °C where 21.5 °C was expected" in webhook.alerts[0]["message"]


def test_an_outage_delays_an_alert_and_is_not_hammered(store, webhook):
    history = put(store, "farm")
    before, webhook.down = notifier(history, webhook), True
    put(store, "farm", incident("a", "n1", closed=True))
    for second in range(0, 600, 2):
        with suppress(Undelivered):
            before.poll(second)
    assert 3 < webhook.calls < 20  # nine attempts, and a summary after all but the first
    webhook.down = False
    notifier(history, webhook).poll(0)
    assert titles(webhook) == ["[farm] n1 temperature: offset is over"]


def test_a_storm_is_a_few_messages_that_count_every_incident(store, webhook):
    sender = notifier(put(store, "farm"), webhook)
    for second in range(100):
        put(store, "farm", incident(f"i{second}", f"n{second}"))
        sender.poll(second)
    sender.poll(400)
    assert len(webhook.alerts) <= 7
    counts = [int(t.split()[-2]) if t.endswith("opened") else 1 for t in titles(webhook)]
    assert sum(counts) == 100
    assert max(len(alert["message"].splitlines()) for alert in webhook.alerts) == 11


def test_a_mute_holds_back_only_what_is_over_by_its_end(store, webhook):
    history = put(store, "farm")
    sender = notifier(history, webhook)
    mute(history, ["n1", "n2"], wall_clock() + HOUR)
    mute(history, ["n3"], wall_clock() - 1)
    news = incident("a", "n1"), incident("b", "n2", closed=True), incident("c", "n2", "n3")
    put(store, "farm", *news, incident("d", "n4"))
    judge(history, "d", Change(false=True))
    sender.poll(0)
    assert titles(webhook) == ["[farm] 2 nodes: event"]
    mute(history, ["n1", "n2"], None)
    sender.poll(1000)
    assert titles(webhook)[1:] == ["[farm] n1 temperature: offset"]


@on_sqlite
def test_an_end_is_told_after_the_mute_and_the_sites_mute_leaves_a_nodes_own(store, webhook):
    sender = notifier(history := put(store, "farm", incident("a", "n1")), webhook)
    sender.poll(0)
    mute(history, ["n2"], wall_clock() + 7 * DAY)
    mute(history, [], wall_clock() + HOUR)
    put(store, "farm", incident("a", "n1", closed=True), incident("b", "n2"))
    sender.poll(1000)
    assert len(webhook.alerts) == 1
    mute(history, [], None)
    sender.poll(2000)
    assert titles(webhook)[1:] == ["[farm] n1 temperature: offset is over"]


def test_a_kind_is_corrected_once_across_restarts(store, webhook):
    for kind in ("spike", "offset", "offset"):
        notifier(put(store, "farm", incident("a", "n1", kind=kind)), webhook).poll(0)
    assert titles(webhook) == [
        "[farm] n1 temperature: spike",
        "[farm] n1 temperature: offset (corrected)",
    ]
    assert webhook.alerts[1]["message"].startswith("Still open, and first told as spike: ")


@on_sqlite
def test_each_value_has_its_own_time_in_the_sites_zone_and_there_is_advice(store, webhook):
    slow = incident("a", "n1", kind="drift", at=START + 3 * DAY)
    seen = replace(slow.evidence[0], since=to_datetime(START), read=to_datetime(START + 2 * DAY))
    set_timezone(history := put(store, "farm", replace(slow, evidence=(seen,))), "Asia/Kolkata")
    notifier(history, webhook).poll(0)
    assert webhook.alerts[0]["message"] == (
        "Open: The temperature on n1 drifted from 4 Jan 2027 at 05:30 IST. On 6 Jan 2027 at 05:30 "
        "IST, it read 25 °C where 21.5 °C was expected, while its neighbours stayed steady. "
        "Compare it with a reference, and clean, recalibrate or replace it. (major incident a)"
    )
    with pytest.raises(InputError, match="Did you mean 'Europe/Berlin'"):
        set_timezone(history, "Europe/Berlinn")


@on_sqlite
def test_a_limit_is_quoted_and_its_value_is_dated_by_the_opening(store, webhook):
    limit = Limit("above", 8, 3600)
    seen = Evidence("n1", "temperature", to_datetime(START), 9.5, unit="°C", limit=limit)
    warm = replace(incident("a", "n1", kind="limit", at=START + HOUR), evidence=(seen,))
    notifier(put(store, "farm", warm), webhook).poll(0)
    assert webhook.alerts[0]["message"].startswith(
        "Open: The temperature on n1 broke its limit, above 8 °C for 60 min, from 4 Jan 2027 at "
        "00:00 UTC. At 01:00 UTC, it read 9.5 °C."
    )


def test_a_name_calls_nobody_and_breaks_no_line(store, webhook):
    history = put(store, "farm", incident("a", "@everyone", channel="<!channel>\r\nBcc: x"))
    notifier(history, webhook).poll(0)
    (alert,) = webhook.alerts
    for text in (alert["title"], alert["message"]):
        assert "everyone" in text
        assert not any(live in text for live in ("@everyone", "<!channel", "\n", "\r"))


def test_the_test_command_tells_which_url_failed_but_not_its_secret(webhook):
    assert "Sent to alert URL number 1" in oddmote("test-alert", "--alert", webhook.url).stdout
    assert titles(webhook) == ["oddmote: a test"]
    webhook.down = True
    failed = oddmote("test-alert", "--alert", webhook.url, status=1)
    assert "503" in failed.stderr
    assert "s3cr3t" not in failed.stdout + failed.stderr


def test_an_unknown_url_is_refused_without_being_repeated():
    with pytest.raises(InputError, match="number 1") as refusal:
        Destination.each(["nosuch://user:s3cr3t@host"])
    assert "s3cr3t" not in str(refusal.value)
