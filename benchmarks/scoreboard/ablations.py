"""What each kind of evidence adds. It is silenced in the replay, and its budget goes unspent."""

from contextlib import nullcontext

import numpy as np

from oddmote.gateway.evidence.kinds import KINDS
from oddmote.sim.evaluation import match_faults
from oddmote.training.data import DataOptions, load
from oddmote.training.faults import inject, plan_faults

from ..incidents.common import heading, incidents, row, without
from . import injected, protocol, sets
from .bench import Bench


def run(bench: Bench) -> None:
    logan, batadal = sets.logan(bench.data), sets.batadal(bench.data)
    training, replay = sets.house(bench.data)
    har = load(["uci:har"], DataOptions(data_dir=bench.data / "uci"))
    bundles = {
        name: bench.bundle(name, own)
        for name, own in (
            ("Logan", logan.blanked),
            ("BATADAL", batadal.blanked),
            ("house", training),
            ("HAR", har.training_part()),
        )
    }
    house = [injected.every_other_day(training, replay, seed) for seed in range(2)]
    wide = [_as_inject_does(har.test_part(), bundles["HAR"], seed) for seed in range(5)]

    def caught(name, untouched, copies):
        false = incidents(untouched, bundles[name])
        found = (
            match_faults(faults, incidents(copy, bundles[name]), false) for copy, faults in copies
        )
        return f"{np.mean([bool(one.incident) for own in found for one in own]):.0%}"

    heading(
        "Without", "Logan: told", "Logan: F1", "BATADAL: S", "The house: caught", "UCI HAR: caught"
    )
    for name in ("nothing", *(kind.name for kind in KINDS)):
        with nullcontext() if name == "nothing" else without(name):
            river = protocol.score(logan.replay, incidents(logan.replay, bundles["Logan"]))
            s = protocol.batadal_s(batadal.replay, incidents(batadal.replay, bundles["BATADAL"]))
            shares = caught("house", replay, house), caught("HAR", har.test_part(), wide)
            row(name, river.told, f"{river.f1:.2f}", f"{s:.3f}", *shares)


def _as_inject_does(replay, bundle, seed):
    faults = plan_faults(replay, bundle.manifest, rng := np.random.default_rng(seed))
    return inject(replay, faults, rng), faults
