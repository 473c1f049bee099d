"""Real anomalies on two real networks of motes."""

from pathlib import Path

import numpy as np

from oddmote.core.times import DAY, SECOND
from oddmote.training.data import DataOptions, Recording, Track, load
from oddmote.training.pipeline import train
from oddmote.training.settings import Settings

from .common import heading, incidents, row
from .generator import Injected


def run(data: Path, seeds: range) -> None:
    heading("Network", "Seed", "Motes rightly named first", "Other incidents")
    for name, (training, replay, events) in (
        ("Suthaharan", suthaharan(data)),
        ("Intel Lab", intel(data)),
    ):
        for seed in seeds:
            found = incidents(replay, train(training, Settings(seed=seed)).bundle())
            firsts = [event.first_incident(found, []) for event in events]
            if name == "Suthaharan":
                others = [one for one in found if one not in firsts]
            else:  # a mote glitches several times
                others = [one for one in found if one.nodes[:1] not in [e.nodes for e in events]]
            row(name, seed, f"{sum(map(bool, firsts))} of {len(events)}", len(others))


def suthaharan(data: Path):
    """Training ends at the first labelled row of any mote."""
    files = sorted(map(str, (data / "wsn/suthaharan").glob("*.txt")))
    options = DataOptions(
        period=5 * SECOND, node_column="Mote-ID", ignore=("Reading#",), truth="Label"
    )
    motes = load(files, options)
    labelled = {node: own.times[own.truth] for node, own in motes.tracks.items() if own.truth.any()}
    events = [Injected("", (node,), times[0], times[-1] + 1) for node, times in labelled.items()]
    return *motes.split(min(event.start for event in events)), events


def intel(data: Path):
    """Training is the first day. A glitch is a reading under 5 °C on the second."""
    degrees = np.loadtxt(data / "wsn/intel/subsfin.txt")
    times = 30 * SECOND * np.arange(len(degrees))
    tracks = {f"{i + 1:02}": Track(("T",), times, degrees[:, [i]]) for i in range(degrees.shape[1])}
    training, replay = Recording(tracks, 30 * SECOND).split(DAY)
    glitchy = [node for node, track in replay.tracks.items() if (track.values < 5).any()]
    return training, replay, [Injected("", (node,), replay.start, replay.stop) for node in glitchy]
