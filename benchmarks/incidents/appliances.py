"""Day-long faults in a real house, as winter turns to spring. Training sees the first 28 days."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from river.anomaly import HalfSpaceTrees

from oddmote.core.times import DAY, WEEK, from_datetime
from oddmote.sim.baselines import BASELINES, allowance, run_fairly
from oddmote.training.data import DataOptions, Recording, load
from oddmote.training.pipeline import train
from oddmote.training.settings import Settings

from .common import heading, incidents, row, variants
from .generator import KINDS, every_other_day


def half_space_trees(training: Recording):
    """One forest a node, with River's defaults, warmed on the end of the training data."""

    def score(node, track):
        known = training.tracks[node].values
        low, high = known.min(axis=0), known.max(axis=0)
        # Twice the known range, so that the spring's readings still fall inside the trees.
        limits = dict(enumerate(zip(1.5 * low - high / 2, 1.5 * high - low / 2, strict=True)))
        forest, scores = HalfSpaceTrees(limits=limits, seed=0), []
        for reading in np.vstack([known[-500:], track.values]).tolist():
            scores.append(forest.score_one(features := dict(enumerate(reading))))
            forest.learn_one(features)
        return np.array(scores[500:])

    return lambda recording: {node: score(node, track) for node, track in recording.tracks.items()}


def run(data: Path, seeds: range) -> None:
    options = DataOptions(wide=r"(?P<channel>T|RH)_?(?P<node>\d)")
    house = load([str(data / "wsn/appliances/energydata_complete.csv.zip")], options)
    training, replay = house.split(house.start + 28 * DAY)
    node_time = len(replay.tracks) * (replay.stop - replay.start)
    spoiled = [every_other_day(training, replay, seed) for seed in seeds]

    outcomes = defaultdict(list)  # by detector: for each seed, its untouched and spoiled incidents
    for seed, (recording, _) in zip(seeds, spoiled, strict=True):
        for name, bundle in variants(train(training, Settings(seed=seed))).items():
            outcomes[name].append((incidents(replay, bundle), incidents(recording, bundle)))
    ours = max(len(false) for false, _ in outcomes["oddmote"])
    allowed = allowance(ours, Settings().budget, node_time / WEEK)
    for name, make in (BASELINES | {"Half-Space Trees": half_space_trees}).items():
        copies = [recording for recording, _ in spoiled]
        false, *found = run_fairly(make(training), replay, copies, allowed, house.period)
        outcomes[name] = [(false, one) for one in found]

    heading(
        "Detector", "Caught", *KINDS, "Kind right", "False per node-week", "Time in an incident"
    )
    for name, runs in outcomes.items():
        each = [
            [(fault.kind, fault.first_incident(found, false)) for fault in faults]
            for (false, found), (_, faults) in zip(runs, spoiled, strict=True)
        ]
        shares = [np.mean([one is not None for _, one in pairs]) for pairs in each]
        pairs = [pair for pairs in each for pair in pairs]
        by_kind = (np.mean([one is not None for k, one in pairs if k == kind]) for kind in KINDS)
        right = np.mean([one.kind == kind for kind, one in pairs if one])
        false = [one for untouched, _ in runs for one in untouched]
        ends = (from_datetime(one.closed) if one.closed else replay.stop for one in false)
        lasted = sum(
            len(one.nodes) * (end - from_datetime(one.opened))
            for one, end in zip(false, ends, strict=True)
        )
        row(
            name,
            f"{np.mean(shares):.1%} ± {100 * np.std(shares):.1f}",
            *(f"{share:.0%}" for share in by_kind),
            f"{right:.0%}" if right else "",
            f"{len(false) / len(runs) * WEEK / node_time:.2f}",
            f"{lasted / len(runs) / node_time:.1%}",
        )
