"""Injected faults in a real house, as winter turns to spring."""

import numpy as np

from oddmote.core.manifest import BUDGET
from oddmote.core.times import HOUR, from_datetime
from oddmote.sim.baselines import allowance, run_fairly
from oddmote.sim.evaluation import match_faults

from ..incidents.common import heading, incidents, row, without
from . import injected, protocol, sets
from .bench import Bench
from .peers import PEERS

SEEDS = range(5)
SIZES = {"full": 1, "half": 0.5, "quarter": 0.25}


def run(bench: Bench) -> None:
    training, replay = sets.house(bench.data)
    bundle = bench.bundle("house", training)
    false, weeks = incidents(replay, bundle), protocol.node_weeks(replay)

    def caught(copies):
        return [
            c
            for copy, faults in copies
            for c in match_faults(faults, incidents(copy, bundle), false)
        ]

    copies = {
        name: [injected.every_other_day(training, replay, seed, size=size) for seed in SEEDS]
        for name, size in SIZES.items()
    }
    heading("Detector", *SIZES, *injected.KINDS, "False per node-week")
    ours = {name: caught(own) for name, own in copies.items()}
    _show("oddmote", ours, len(false) / weeks)
    everything = [copy for own in copies.values() for copy, _ in own]
    allowed = allowance(len(false), BUDGET, weeks)
    for peer, make in PEERS.items():
        if detector := make(training):
            untouched, *found = run_fairly(detector, replay, everything, allowed, replay.period)
            each = iter(found)
            catches = {
                name: [c for _, faults in own for c in match_faults(faults, next(each), untouched)]
                for name, own in copies.items()
            }
            _show(peer, catches, len(untouched) / weeks)

    heading("Faults", "Injected", "Caught", "Held open until repaired")
    for name, make in (
        ("Drift of 2σ over a month", injected.slow_drifts),
        ("Offset over an hour", injected.eased_offsets),
    ):
        catches = caught(make(training, replay, seed) for seed in SEEDS)
        row(name, len(catches), _share(catches), f"{np.mean([_held(one) for one in catches]):.0%}")

    heading("Named rightly", "With the GTN", "Without it", "`unknown`")
    unseen = [
        injected.every_other_day(training, replay, seed, injected.UNSEEN) for seed in SEEDS[:2]
    ]
    for name, own in (
        ("The six kinds", copies["full"][:2]),
        ("Shapes that it was not trained on", unseen),
    ):
        with without("GTN"):
            plain = caught(own)
        catches = caught(own)
        unknown = np.mean([one.incident.kind == "unknown" for one in catches if one.incident])
        row(name, _named(catches), _named(plain), f"{unknown:.0%}")


def _show(name: str, by_size: dict, false_rate: float) -> None:
    by_kind = (
        [one for one in by_size["full"] if one.fault.kind == kind] for kind in injected.KINDS
    )
    row(name, *map(_share, by_size.values()), *map(_share, by_kind), f"{false_rate:.2f}")


def _share(catches: list) -> str:
    return f"{np.mean([bool(one.incident) for one in catches]):.0%}"


def _named(catches: list) -> str:
    kinds = [(one.fault.kind, one.incident.kind) for one in catches if one.incident]
    return f"{np.mean([injected.NAMES.get(true, true) == given for true, given in kinds]):.0%}"


def _held(catch) -> bool:
    closed = catch.incident and catch.incident.closed
    return bool(catch.incident) and (not closed or from_datetime(closed) >= catch.fault.stop - HOUR)
