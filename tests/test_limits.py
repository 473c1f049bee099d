"""Plain limits: on a node, in a gateway and in a backtest."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from harness import wait_for
from oddmote.cli.main import main
from oddmote.core.errors import InputError
from oddmote.core.limits import Breach, parse_limit
from oddmote.core.manifest import Channel, Limit
from oddmote.core.snapshot import freeze, thaw
from oddmote.core.times import MINUTE, SECOND, from_datetime, iso
from oddmote.gateway.rules import Rules
from oddmote.gateway.site import Site, SiteState
from oddmote.node.agent import LearningAgent
from sites import feed, running_gateway, start_node
from traffic import START


def play(site, first, values, channel=Channel("t")):  # noqa: B008
    times = START + MINUTE * (first + np.arange(len(values)))
    site.receive(
        "fridge", LearningAgent([channel]).feed(times, np.array(values, float)[:, None]), 0
    )
    return list(site.close().incidents.values())


def site_with(*limits, state=None):
    state = state and thaw(freeze(state), SiteState)
    return Site(None, state, math.inf, tick=MINUTE, rules=Rules.parse(limits))


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("t above 8 °C for 30 minutes", ("t", Limit("above", 8, 1800), "°C")),
        ("cold room/air temp: below -2.5°C", ("cold room/air temp", Limit("below", -2.5), "°C")),
        ("door above 0 for 1 hour", ("door", Limit("above", 0, 3600), "")),
        ("Air* above 1e2 Deg C for 90s", ("Air*", Limit("above", 100, 90), "Deg C")),
    ],
)
def test_limits_read_as_people_say_them(text, parts):
    assert parse_limit(text) == parts


@pytest.mark.parametrize(
    "text",
    [
        "above 8",
        "t over 8",
        "t above 8,5",
        "t above 8 for",
        "t above 8 for ever",
        "t above 8 °C 30min",
        "t above 8 and below 2",
    ],
)
def test_a_limit_that_is_unclear_is_refused(text):
    with pytest.raises(InputError):
        parse_limit(text)


def test_a_breach_agrees_with_a_plain_loop_in_any_batches():
    rng = np.random.default_rng(0)
    values = rng.choice([1, 9, 9, 9, np.nan], 500)
    times, wanted, since, raised = MINUTE * np.arange(500), [], None, False
    for row, value in enumerate(values):
        if value > 8:
            since = row if since is None else since
            wanted += [(row, False)] * (row - since >= 4 and not raised)
            raised |= row - since >= 4
        elif value <= 8:
            wanted += [(row, True)] * raised
            since, raised = None, False
    breach, found = Breach(Limit("above", 8, 240)), []
    for rows in np.split(np.arange(500), np.sort(rng.integers(500, size=150))):
        found += [(rows[one.row], one.over) for one in breach.follow(times[rows], values[rows])]
    assert found == wanted
    assert len(found) > 20


def test_each_limit_has_its_own_incident_through_restarts():
    limits = "t above 8 °C for 30min", "fri*/t above 15"
    site = site_with(*limits)
    assert not play(site, 0, [4, *[9] * 30, 4, *[9] * 20])
    (warm,) = play(site := site_with(*limits, state=site.state), 52, [9] * 11)
    (seen,) = warm.evidence
    assert (warm.kind, warm.severity, from_datetime(warm.opened)) == (
        "limit",
        "major",
        START + 62 * MINUTE,
    )
    assert (seen.limit, seen.unit, seen.actual) == (Limit("above", 8, 1800), "°C", 9)
    assert from_datetime(seen.since) == START + 32 * MINUTE
    (hot,) = play(site, 63, [16])
    assert hot.evidence[0].limit.value == 15

    forgetful = site_with(*limits)
    forgetful.adopt([warm, hot])
    for one in (site, forgetful):
        ended = {(it.id, from_datetime(it.closed)) for it in play(one, 64, [9] + [4] * 40)}
        assert ended == {(hot.id, START + 64 * MINUTE), (warm.id, START + 65 * MINUTE)}


def test_a_broken_sensor_breaks_no_limit():
    found = play(site_with("t above 8"), 0, [4, 999, 999], Channel("t", high=85))
    assert [one.kind for one in found] == ["out_of_range"]


def test_an_incident_ends_when_its_limit_is_lifted_or_accepted():
    play(site := site_with("t above 8"), 0, [9])
    (lifted,) = site_with(state=site.state).close().incidents.values()
    assert lifted.ending == "forgotten"
    site.accept(lifted.id)
    assert [one.ending for one in play(site, 1, [9, 9])] == ["accepted"]
    assert [one.closed for one in play(site, 3, [4, 9])] == [None]

    site, limited = site_with(), Channel("t", limits=(Limit("above", 8),))
    site.declare("fridge", (limited,))
    assert len(play(site, 0, [9])) == 1
    site.declare("fridge", (Channel("other"),))  # after a restart, it has not met `t` yet
    assert not site.close().incidents
    site.declare("fridge", (replace(limited, limits=()),))
    assert [one.ending for one in site.close().incidents.values()] == ["forgotten"]


def test_a_node_s_limit_runs_its_alarm_and_raises_an_incident(mosquitto, processes, tmp_path):
    rung, config = tmp_path / "rung", tmp_path / "node.toml"
    config.write_text('limit = ["t above 8 °C for 30s"]\nchannel_kind = ["n=total"]')
    command = f"sh -c 'echo $ODDMOTE_KIND $ODDMOTE_CHANNELS $ODDMOTE_LIMIT $ODDMOTE_TIME >> {rung}'"
    options = ["--id", "fridge", "--broker", mosquitto.url, "--state", tmp_path / "node"]
    with running_gateway(mosquitto.url, tmp_path / "gateway") as history:
        for seconds in (range(20), range(20, 40)):  # neither run is long enough by itself
            node = start_node(processes, *options, "--config", config, "--on-alarm", command)
            feed(node, *({"time": START // SECOND + s, "t": 9, "n": s} for s in seconds))
            node.stdin.close()
            assert node.wait(30) == 0
        (incident,) = wait_for(history.incidents, "the incident")
    assert (
        rung.read_text()
        == f"limit t above 8 °C for 30 s {iso(np.array([START + 30 * SECOND]))[0]}\n"
    )
    assert (incident.kind, incident.evidence[0].unit) == ("limit", "°C")
    assert from_datetime(incident.opened) == START + 30 * SECOND
    assert [one.kind for one in history.nodes()["fridge"][1].channels] == ["", "total"]


def test_backtest_takes_limits_with_no_model(tmp_path):
    rows = (f"2026-06-01 00:{minute:02},{4 if minute < 10 else 9}\n" for minute in range(60))
    (tmp_path / "fridge.csv").write_text("time,temperature\n" + "".join(rows))
    words = ["backtest", str(tmp_path / "fridge.csv"), "--out", str(tmp_path), "--limit"]
    done = CliRunner().invoke(
        main, [*words, "temp* above 8 °C for 30 minutes"], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    incident = json.loads((tmp_path / "incidents.jsonl").read_text())
    assert (incident["kind"], incident["opened"]) == ("limit", "2026-06-01T00:40:00Z")
    assert incident["evidence"][0]["limit"] == {"side": "above", "value": 8, "seconds": 1800}
    assert (
        "no channel 'temprature'" in CliRunner().invoke(main, [*words, "temprature above 8"]).output
    )
