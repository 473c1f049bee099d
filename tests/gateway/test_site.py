"""The gateway's state machine on a virtual clock."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddmote.core.snapshot import freeze, thaw
from oddmote.core.times import DAY, HOUR, MINUTE, SECOND
from oddmote.gateway.ingest import alignment
from oddmote.gateway.results import Results
from oddmote.gateway.site import Site, SiteState
from traffic import START, assert_same_scores, readings, score_table, seconds


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), longest=st.sampled_from([8, 60, 700]))
def test_batching_interleaving_and_restarts_change_nothing(bundle, story, seed, longest):
    rng = np.random.default_rng(seed)
    site, results = Site(bundle, grace=math.inf), Results()
    left = dict(story.reports)
    while left:
        node, count = str(rng.choice(list(left))), rng.integers(1, longest)
        reports = left.pop(node)
        assert site.receive(node, reports.between(0, count), 0) is None
        if count < len(reports):
            left[node] = reports.between(count, len(reports))
        if rng.random() < 0.5:
            results.extend(site.advance(0))
        if rng.random() < longest / 1000:
            site = Site(bundle, thaw(freeze(site.state), SiteState), math.inf)
    results.extend(site.advance(0))
    assert_same_scores(results.scores, story.results.scores)
    assert results.incidents == story.results.incidents


class Live:
    """Nodes with no model that report once a second, each by its own clock."""

    def __init__(self, nodes):
        self.site, self.results, self.now = Site(None, grace=10), Results(), 0
        self.offsets, self.late = dict.fromkeys(nodes, 0), dict.fromkeys(nodes, 0)
        self.sent = 0
        for node in nodes:
            self.site.hear(node, 0)

    def run(self, count, absent=""):
        for _ in range(count):
            for node in (node for node in self.offsets if node not in absent):
                time = START + self.now * SECOND + self.offsets[node]
                self.send(node, [time])
            self.results.extend(self.site.advance(self.now))
            self.now += 1

    def send(self, node, times):
        self.sent += len(times)
        self.late[node] += times[0] < self.site.state.waiting.closed
        late = self.site.receive(node, replace(readings(times), period=SECOND), self.now)
        self.sent -= len(late or ())
        self.results.extend(self.site.advance(self.now))

    @property
    def lag(self):
        """Seconds by which the site's time trails the true one."""
        return self.now - (self.site.state.waiting.closed - START) / SECOND

    @property
    def incidents(self):
        return [(i.kind, set(i.nodes), bool(i.closed)) for i in self.results.incidents.values()]


@pytest.mark.parametrize("nodes", ["ab", "abc", "bcad"])
@pytest.mark.parametrize("steps", [(-HOUR, 14 * DAY), (2 * MINUTE, 0)], ids=["wild", "fast"])
def test_one_wrong_clock_leaves_the_others_alone(nodes, steps):
    live = Live(nodes)
    for offset in (0, *steps):
        live.offsets["a"] = offset
        live.run(150)
        assert 0 < live.lag < 1
    live.offsets["a"] = 0
    live.run(250)
    assert [live.late[node] for node in nodes if node != "a"] == [0] * (len(nodes) - 1)
    assert live.incidents == []
    assert sum(len(block.rows) for block in live.results.scores) == live.sent


@pytest.mark.parametrize("nodes", ["a", "abc"])
def test_the_site_follows_when_every_clock_steps(nodes):
    live = Live(nodes)
    for offset in (0, 14 * DAY, -HOUR):
        live.offsets = dict.fromkeys(nodes, offset)
        live.run(60)
        assert 0 < live.lag + offset / SECOND < 1
    assert live.incidents == []


def test_a_site_led_astray_by_a_lone_node_comes_back():
    live = Live("abc")
    live.run(20)
    live.offsets["a"] = 14 * DAY
    live.run(30, absent="bc")
    assert live.lag < -13 * DAY / SECOND
    live.run(40)
    assert 0 < live.lag < 1


def test_slow_nodes_may_report_at_any_moment_of_a_tick(bundle, story):
    site, results = Site(bundle, grace=15), Results()
    for now in range(0, 3600, 12):
        node = f"room-{now % 60 // 12 + 1}"
        for other in story.reports:
            site.hear(other, now)
        assert (
            site.receive(node, story.reports[node].between(now // 60, now // 60 + 1), now) is None
        )
        results.extend(site.advance(now))
    assert [len(table) for table in score_table(results.scores).values()] == [60] * 5


def test_a_dead_node_holds_ticks_for_the_grace_and_is_one_incident():
    live = Live("abc")
    live.run(20)
    live.run(5, absent="c")
    assert live.lag > 5
    live.run(100, absent="c")
    assert live.lag < 1
    assert live.incidents == [("offline", {"c"}, False)]
    live.run(60)
    assert live.incidents == [("offline", {"c"}, True)]


def test_a_forgotten_node_stops_being_offline():
    live = Live("abc")
    live.run(20)
    live.run(100, absent="c")
    live.site.forget({"c"})
    live.run(200, absent="c")
    assert live.incidents == [("offline", {"c"}, True)]


@pytest.mark.parametrize("stagger", [0, 4])
def test_an_outage_of_the_whole_site_is_one_incident(stagger):
    live = Live("abc")
    live.run(20)
    live.run(300, absent="abc")
    assert live.incidents == [("offline", set("abc"), False)]
    for back, node in enumerate("abc"):
        live.send(node, seconds(20, live.now))
        live.run(stagger, absent="abc"[back + 1 :])
    live.run(60)
    assert live.incidents == [("offline", set("abc"), True)]
    assert live.late == dict.fromkeys("abc", 0)
    assert [len(rows) for rows in score_table(live.results.scores).values()] == [live.now] * 3


def test_the_last_reports_of_a_site_that_stops_are_scored():
    live = Live("abc")
    live.run(5)
    live.send("a", seconds(5, 500))
    live.run(15, absent="abc")
    assert len(score_table(live.results.scores)["a"]) == 500


def test_a_node_far_ahead_of_the_rest_must_wait(monkeypatch):
    monkeypatch.setattr(alignment, "MAX_WAITING", 100_000)
    live = Live("ab")
    live.run(5)
    live.send("a", seconds(5, 5000))
    assert [live.site.aligner.is_full(node) for node in "ab"] == [True, False]
    live.send("b", seconds(5, 5000))
    assert not live.site.aligner.is_full("a")
