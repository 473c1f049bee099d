"""Incidents on real recordings that have no labels, for several budgets and one bundle each."""

from ..incidents.common import heading, incidents, row
from . import protocol, sets
from .bench import Bench

BUDGETS = 0.1, 0.25, 0.5, 1.0


def run(bench: Bench) -> None:
    heading("Incidents per node-week (major ones)", *(f"Budget {budget:g}" for budget in BUDGETS))
    for name, read in (("house", sets.house), ("smart home", sets.smart_home)):
        training, replay = read(bench.data)
        bundle, weeks = bench.bundle(name, training), protocol.node_weeks(replay)
        runs = (protocol.counted(incidents(replay, bundle, budget)) for budget in BUDGETS)
        rates = ((len(own), sum(one.severity == "major" for one in own)) for own in runs)
        row(
            f"The {name}", *(f"{count / weeks:.2f} ({major / weeks:.2f})" for count, major in rates)
        )
