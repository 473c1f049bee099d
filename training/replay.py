"""Plays a recording to the nodes' own agents, a stretch of time after another."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.bundle import Bundle
from ..core.errors import InputError, suggestion
from ..core.manifest import Manifest
from ..core.reports import Reports
from ..core.times import LATEST, spoken, start_of_tick
from ..node.agent import Agent, LearningAgent, ScoringAgent
from .data.recording import Recording
from .prepare.channels import as_declared
from .progress import track

log = logging.getLogger(__name__)

CELLS = 1 << 21  # readings × channels in a stretch, over the whole site


def conform(recording: Recording, manifest: Manifest) -> Recording:
    """Put each node's channels in the bundle's order, or say why data and bundle do not match."""
    specs, tracks = {spec.name: spec for spec in manifest.nodes}, dict(recording.tracks)
    if len(specs) == len(tracks) == 1:  # a lone file's name says nothing
        tracks = dict(zip(specs, tracks.values(), strict=True))
    if not specs.keys() & tracks.keys():
        node = next(iter(tracks))
        raise InputError(
            f"the bundle has none of the data's nodes, such as {node!r}. {suggestion(node, specs)}"
        )
    if not 0.75 < recording.period / manifest.period < 1.33:
        log.warning(
            "the data has a reading every %s, but the bundle was trained on one every %s",
            *map(spoken, (recording.period, manifest.period)),
        )
    for node, own in tracks.items():
        if node not in specs:
            log.warning("the bundle has no node %r, so it is watched without a model", node)
            continue
        names = tuple(channel.name for channel in specs[node].channels)
        if not set(names) & set(own.channels):
            raise InputError(
                f"node {node!r} has no channel {names[0]!r}. {suggestion(names[0], own.channels)}"
            )
        if names != own.channels:
            for name in sorted(set(names) ^ set(own.channels)):
                fate = (
                    "the data lacks it, so it is missing"
                    if name in names
                    else "the bundle lacks it, so it is ignored"
                )
                log.warning("channel %r of node %r: %s", name, node, fate)
            padded = np.column_stack([own.values, np.full(len(own.times), np.nan)])
            columns = [own.channels.index(name) if name in own.channels else -1 for name in names]
            tracks[node] = replace(own, channels=names, values=padded[:, columns])
    return replace(recording, tracks=tracks)


def agents_for(recording: Recording, bundle: Bundle | None) -> dict[str, Agent]:
    known = {spec.name for spec in bundle.manifest.nodes} if bundle else set[str]()
    return {
        node: ScoringAgent(bundle, node)
        if bundle and node in known
        else LearningAgent(as_declared(own, {}))
        for node, own in recording.tracks.items()
    }


def replay(
    recording: Recording, bundle: Bundle | None, description: str, ticks: int = 4096
) -> Iterator[tuple[int, dict[str, Reports]]]:
    """Yield the end of each stretch of up to `ticks` ticks, and the nodes' reports in it."""
    tick, frame = (bundle.manifest.tick, bundle.manifest.frame) if bundle else (recording.period, 1)
    tracks, agents = recording.tracks, agents_for(recording, bundle)
    readings = max(
        1, min(ticks * frame, CELLS // sum(len(own.channels) for own in tracks.values()))
    )
    densest = max((own.times for own in tracks.values()), key=len)
    borders = sorted({start_of_tick(time, tick) for time in densest[readings::readings].tolist()})
    start = recording.start
    for stop in track([*borders, LATEST], description):
        parts = {node: own.between(start, stop) for node, own in tracks.items()}
        fed = {
            node: agents[node].feed(p.times, p.values) for node, p in parts.items() if len(p.times)
        }
        yield stop, {node: reports for node, reports in fed.items() if reports}
        start = stop
