"""Nodes that are switched off at times, and mutes that recur."""

import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from harness import wait_for
from oddmote.core.errors import InputError
from oddmote.core.schedules import Schedule, joined
from oddmote.core.times import DAY, HOUR, MINUTE, SECOND, WEEK, from_datetime, to_datetime
from oddmote.gateway.rules import Rules
from oddmote.gateway.runtime.muting import RecurringMutes
from oddmote.gateway.site import Site
from oddmote.gateway.store import History, Journal, open_store
from oddmote.gateway.store.feedback import Mutes, mute
from traffic import readings

PARIS = ZoneInfo("Europe/Paris")
FRIDAY = from_datetime(datetime(2026, 10, 23, tzinfo=PARIS))  # the clocks go back that Sunday
CLOSED = Rules.parse([], ["pump*=18:00-06:00", "pump*=sat,sun"], [], "Europe/Paris")
STEP = 10 * MINUTE


def paris(day, hour, minute=0):
    return from_datetime(datetime(2026, 10, day, hour, minute, tzinfo=PARIS))


def at_work(time):
    local = to_datetime(time).astimezone(PARIS)
    return local.weekday() < 5 and 6 <= local.hour < 18


def test_windows_follow_the_clock_on_the_wall():
    times = FRIDAY + STEP * np.arange(WEEK // STEP)
    windows = joined(CLOSED.switched_off, FRIDAY, FRIDAY + WEEK)
    off = [any(start <= time < stop for start, stop in windows) for time in times]
    assert off == [not at_work(time) for time in times]
    assert windows[1] == (paris(23, 18), paris(23, 18) + 61 * HOUR)
    assert Schedule.parse("Fri - Monday, wed 0:00-24:00", PARIS).days == {0, 2, 4, 5, 6}


@pytest.mark.parametrize("text", ["", "pump=", "25:00-06:00", "18-6", "s", "mon-", "weekend"])
def test_an_unclear_schedule_is_refused(text):
    with pytest.raises(InputError, match="not a schedule"):
        Schedule.parse(text, PARIS)


@pytest.mark.parametrize("batch", [7 * STEP, WEEK])
@pytest.mark.parametrize(
    ("last", "noticed"),
    [(paris(30, 0), None), (paris(23, 18), (26, 7, 20)), (paris(27, 12), (27, 13, 10))],
)
def test_a_node_is_offline_only_when_it_should_be_on(last, noticed, batch):
    """It may miss eight readings in the time that it should be on, less a quarter of an hour."""
    site, found = Site(None, grace=math.inf, tick=STEP, rules=CLOSED), {}
    times = FRIDAY + 8 * HOUR + STEP * np.arange(6 * DAY // STEP)
    reports = {
        "hall": readings(times),
        "pump1": readings(times[[at_work(t) and t < last for t in times]]),
    }
    for start in range(times[0], times[-1] + 1, batch):
        for node, own in reports.items():
            if (inside := (start <= own.times) & (own.times < start + batch)).any():
                site.receive(node, own.take(inside), 0)
        found |= site.close(start + batch - STEP // 2).incidents
    offline = [from_datetime(one.opened) for one in found.values() if one.kind == "offline"]
    assert offline == pytest.approx([paris(*noticed)] if noticed else [], abs=2 * STEP, rel=0)


def test_a_whole_site_may_be_off_but_must_come_back():
    site = Site(None, grace=30, tick=STEP, rules=CLOSED)
    site.receive("pump1", readings(np.arange(paris(23, 6), paris(23, 18), STEP)), 0)
    site.advance(0)
    site.close()

    def kinds_at(time):
        return [
            one.kind for one in site.advance((time - paris(23, 18)) / SECOND).incidents.values()
        ]

    assert not [kind for time in (paris(23, 19), paris(26, 7)) for kind in kinds_at(time)]
    assert kinds_at(paris(26, 8)) == ["offline"]


def test_a_mute_recurs_and_shortens_none(store):
    Journal(store, "home").close()
    history, rules = History(store, "home"), Rules.parse([], [], ["p*=22:00-06:00"], "Europe/Paris")
    recurring, nodes = RecurringMutes(history, rules.mutes), ["p1", "p2", "hall"]

    def until(now):
        recurring.apply(nodes, now)
        return [Mutes(history, now).until(node) for node in nodes]

    mute(history, ["p2"], later := paris(24, 12))
    assert until(paris(23, 21)) == [None, later, None]
    assert until(paris(23, 22)) == [paris(24, 6), later, None]
    mute(history, ["p1"], None)
    assert until(paris(23, 23)) == [None, later, None]
    assert until(paris(24, 23)) == [paris(25, 6), paris(25, 6), None]


def test_a_gateway_takes_its_mutes_and_its_zone_from_its_config(mosquitto, processes, tmp_path):
    now = datetime.now(UTC).astimezone(ZoneInfo("Asia/Tokyo")).replace(second=0, microsecond=0)
    start, end = now - timedelta(hours=1), now + timedelta(hours=1)
    config = tmp_path / "gateway.toml"
    config.write_text(
        f'timezone = "Asia/Tokyo"\nmute = ["{start:%H:%M}-{end:%H:%M}"]\nhttp = "off"'
    )
    gateway = processes.oddmote(
        "gateway", "--broker", mosquitto.url, "--state", tmp_path / "state", "--config", config
    )
    wait_for(lambda: "gateway of site" in gateway.log.read_text(), "the gateway")
    history = History.of(open_store(tmp_path / "state"), None)
    assert wait_for(
        lambda: Mutes(history, from_datetime(now)).until(), "the mute"
    ) == from_datetime(end)
