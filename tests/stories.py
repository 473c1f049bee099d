"""Things that happen to a recording, and what a site then says."""

import math
from dataclasses import replace

import numpy as np

from oddmote.core.times import HOUR, from_datetime
from oddmote.gateway.results import Results
from oddmote.gateway.site import Site
from oddmote.node.agent import ScoringAgent
from oddmote.sim.backtest import backtest
from oddmote.sim.demo import fail_heater
from oddmote.training.faults import Fault
from oddmote.training.replay import agents_for


class Story:
    """A recording, changed step by step. Times are hours from its start."""

    def __init__(self, recording, hours=None):
        self.start = recording.start
        self.recording = recording.split(self.at(hours))[0] if hours else recording

    def at(self, hours):
        return self.start + round(hours * HOUR)

    def hours(self, moment):
        return (from_datetime(moment) - self.start) / HOUR

    def change(self, node, channel, change, since, until=1e6):
        track = self.recording.tracks[node]
        rows = slice(*track.times.searchsorted([self.at(since), self.at(until)]))
        values, column = track.values.copy(), track.channels.index(channel)
        values[rows, column] = change(values[rows, column])
        return self._with(node, replace(track, values=values))

    def add(self, node, channel, size, since, until=1e6):
        return self.change(node, channel, lambda values: values + size, since, until)

    def drift(self, node, channel, size, since, until):
        """It reaches its size at `until`, and keeps it."""
        self.change(node, channel, lambda v: v + np.linspace(0, size, len(v)), since, until)
        return self.add(node, channel, size, until)

    def unplug(self, node, since, until=1e6):
        times = self.recording.tracks[node].times
        return self.keep(node, (times < self.at(since)) | (times >= self.at(until)))

    def keep(self, node, rows):
        return self._with(node, self.recording.tracks[node].take(rows))

    def fail_heater(self, since, until, size=-7):
        event = Fault("event", "", "temperature", self.at(since), self.at(until), size)
        self.recording = fail_heater(self.recording, event)
        return self

    def incidents(self, bundle):
        return in_order(backtest(self.recording, bundle).incidents)

    def _with(self, node, track):
        self.recording = replace(self.recording, tracks=self.recording.tracks | {node: track})
        return self


class Playing:
    """A story told to a site bit by bit, so that people and deployments can come between."""

    def __init__(self, story, bundle):
        self.story, self.results, self._done = story, Results(), story.start
        self.site = Site(bundle, grace=math.inf, tick=story.recording.period)
        self.agents = agents_for(story.recording, bundle)

    def until(self, hours):
        stop = self.story.at(hours) - self.story.recording.period // 2
        for node, track in self.story.recording.between(self._done, stop).tracks.items():
            self.site.receive(node, self.agents[node].feed(track.times, track.values), 0)
        self.results.extend(self.site.close(stop))
        self._done = stop
        return in_order(self.results.incidents)

    def deploy(self, bundle):
        self.site = Site(bundle, self.site.state, math.inf)
        self.agents = {node: ScoringAgent(bundle, node) for node in self.agents}


def in_order(incidents):
    return sorted(incidents.values(), key=lambda one: (one.opened, one.nodes))


def gist(incidents):
    """Each incident's place, and how it ended or None."""
    return [
        ("event" if one.scope == "event" else one.nodes[0], *one.channels, one.ending)
        for one in incidents
    ]
