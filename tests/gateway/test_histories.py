"""Random histories of overlapping troubles. Whatever has happened, the promises hold at the end."""

import math

import numpy as np
import pytest

from oddmote.core.snapshot import freeze, thaw
from oddmote.core.times import DAY, MINUTE
from oddmote.gateway.results import Results
from oddmote.gateway.site import Site, SiteState
from oddmote.node.agent import ScoringAgent
from sites import variant
from stories import Story

HOURS, PROBE, STEP = 14, 13.5, 30  # the history's length, the probe's hour, and minutes a step
SIZES = {"temperature": 6, "humidity": 25, "pressure": 8}


class History:
    def __init__(self, seed, healthy, bundle):
        self.rng = rng = np.random.default_rng(seed)
        self.story = story = Story(healthy, HOURS)
        self.bundle, nodes = bundle, list(healthy.tracks)
        signals = [(node, channel) for node in nodes for channel in SIZES]
        *troubled, self.probed = (signals[i] for i in rng.permutation(len(signals))[:6])
        self.lasting, self.dead = set(), set()
        for number, (node, channel) in enumerate(troubled):
            since = 0.7 + number + rng.uniform(0, 0.5)
            until = rng.choice([since + rng.uniform(0.5, 4), 1e6])
            kind = rng.choice(["offset", "stuck", "noise", "missing"])
            change = {
                "offset": lambda v, size=SIZES[channel]: v + size * rng.choice([-1, 1]),
                "stuck": lambda v: v[0] + 0.001,
                "noise": lambda v, size=SIZES[channel]: v + rng.normal(0, size / 3, len(v)),
                "missing": lambda v: v + np.nan,
            }[kind]
            story.change(node, channel, change, since, until)
            if until > HOURS:
                (self.dead if kind == "missing" else self.lasting).add((node, channel))
        if rng.random() < 0.6:
            story.fail_heater(start := rng.uniform(6, 12), start + rng.uniform(1, 5))
        story.add(*self.probed, 5 * SIZES[self.probed[1]], PROBE)
        others = rng.permutation([node for node in nodes if node != self.probed[0]])
        self.away = {
            str(node): rng.choice([rng.uniform(9, 12), 1e6]) for node in others[: rng.integers(3)]
        }
        for node, back in self.away.items():
            story.unplug(node, rng.uniform(7, 8), back)
        self.skewed = str(rng.choice([*nodes, ""]))
        self.accepted = set()

    def play(self):
        rng, results, bundle = self.rng, Results(), self.bundle
        site, agents, sent = Site(bundle, grace=math.inf), {}, self.story.start
        for minute in range(STEP, 60 * HOURS + 1, STEP):
            stop = self.story.start + minute * MINUTE - MINUTE // 2
            for node, track in self.story.recording.between(sent, stop).tracks.items():
                agent = agents.setdefault(node, ScoringAgent(bundle, node))
                skewed = node == self.skewed and minute > 6 * 60
                site.hear(node, 0, skewed=skewed)
                site.receive(node, agent.feed(track.times - DAY * skewed, track.values), 0)
            results.extend(site.close(sent := stop))
            still_open = [one for one in results.incidents.values() if not one.closed]
            match rng.choice(["restart", "deploy", "accept", ""], p=[0.2, 0.07, 0.07, 0.66]):
                case "restart":
                    site = Site(bundle, thaw(freeze(site.state), SiteState), math.inf)
                case "deploy":
                    bundle, agents = variant(bundle), {}
                    site = Site(bundle, site.state, math.inf)
                case "accept" if still_open and minute < 60 * PROBE:
                    chosen = still_open[rng.integers(len(still_open))]
                    site.accept(chosen.id)
                    self.accepted |= {(e.node, e.channel) for e in chosen.evidence if not e.until}
        site.hear(self.skewed, 0, skewed=True)
        return site, list(results.incidents.values())


@pytest.mark.parametrize("seed", range(24))
def test_the_promises_hold_after_any_history(plant, bundle, seed):
    history = History(seed, plant[1], bundle)
    site, incidents = history.play()
    live = [one for one in incidents if not one.closed]
    named = {(e.node, e.channel) for one in live for e in one.evidence if not e.until}

    # One trouble hides no other.
    (probe,) = (
        one
        for one in incidents
        if history.story.hours(one.opened) >= PROBE - 0.02
        and any((e.node, e.channel) == history.probed for e in one.evidence)
        and one.scope == "sensor"
    )
    assert not probe.closed

    # What is still wrong is still open, unless a person has accepted it.
    assert (history.lasting | history.dead) - history.accepted <= named
    for one in incidents:
        assert bool(one.closed) == bool(one.ending) == (set(one.left) == set(one.nodes))

    # Cover is visible.
    cover = {(node, c.channel): c for node, own in site.cover(0).items() for c in own}
    gone = {node for node, back in history.away.items() if back > HOURS}
    for node in gone:
        assert cover[node, ""].extent == "none"
    for node, channel in (one for one in history.dead if one[0] not in gone):
        assert cover[node, channel].extent == "none"
    if history.skewed and history.skewed not in gone:
        assert cover[history.skewed, ""].reason == "wrong clock"
