"""oddmote and its peers on faults that other people labelled."""

from functools import partial

import numpy as np

from oddmote.core.manifest import BUDGET
from oddmote.sim.baselines import allowance, run_fairly

from ..incidents.common import heading, incidents, row
from . import protocol, sets
from .bench import Bench
from .peers import PEERS

SETS = {
    "Logan": sets.logan,
    "Bogong": sets.bogong,
    "BATADAL": sets.batadal,
    "Sandy": partial(sets.oddwater, river="sandy"),
    "Pioneer": partial(sets.oddwater, river="pioneer"),
    "GECCO": sets.gecco,
}
PROBES = 100


def run(bench: Bench) -> None:
    heading(
        "Set", "Detector", "Faults told", "Unlabelled", "Healthy time", "F1", "S", "Probes told"
    )
    for name, read in SETS.items():
        data = read(bench.data)
        bundle = bench.bundle(name, data.blanked)
        found = incidents(data.replay, bundle)
        probed, probes = protocol.with_probes(data.blanked, data.replay, found, PROBES, seed=0)
        answers = incidents(probed, bundle)
        told = sum(protocol.probe_told(probe, answers) for probe in probes)
        _show(name, "oddmote", data, found, f"{told} of {len(probes)}")
        if any(track.truth.any() for track in data.recorded.tracks.values()):
            as_recorded = bench.bundle(f"{name} as recorded", data.recorded)
            _show(name, "oddmote, trained as recorded", data, incidents(data.replay, as_recorded))
        allowed, free = allowance(0, BUDGET, protocol.node_weeks(data.replay)), _near_labels(data)
        for peer, make in PEERS.items():
            if detector := make(data.blanked):
                (alarms,) = run_fairly(
                    detector, data.replay, [], allowed, data.replay.period, free=free
                )
                _show(name, peer, data, alarms)


def _near_labels(data: sets.Labelled) -> dict[str, np.ndarray]:
    """The readings at which an incident is no false one, and so costs a peer nothing."""
    near = {node: np.zeros(len(own.times), bool) for node, own in data.replay.tracks.items()}
    for node, first, last in protocol.faults_of(data.replay):
        span = first - protocol.SLACK, last + protocol.SLACK + 1
        near[node][slice(*data.replay.tracks[node].times.searchsorted(span))] = True
    return near


def _show(name: str, detector: str, data: sets.Labelled, found: list, probes: str = "") -> None:
    score = protocol.score(data.replay, found)
    told, f1, s = f"{score.told} of {score.faults}", f"{score.f1:.2f}", ""
    if name == "BATADAL":  # its labels name no node
        told, f1, s = "", "", f"{protocol.batadal_s(data.replay, found):.3f}"
    row(name, detector, told, f"{score.unlabelled:.2f}", f"{score.healthy_time:.1%}", f1, s, probes)
