"""A replay on a virtual clock, with no broker: every report is on time."""

import math

from ..core.bundle import Bundle
from ..gateway.results import Results
from ..gateway.site import Site, try_out
from ..training.data import Recording
from ..training.replay import replay
from .runs import Player


def backtest(recording: Recording, bundle: Bundle | None, budget: float | None = None) -> Results:
    if bundle:
        try_out(bundle)
    site, results = Site(bundle, None, math.inf, budget, recording.period), Results()
    for stop, stretch in replay(recording, bundle, "Backtest"):
        for node, reports in stretch.items():
            site.receive(node, reports, 0)
        results.extend(site.close(stop))
    return results


def offline(bundle: Bundle | None, budget: float | None = None) -> Player:
    return lambda recording, _name: (backtest(recording, bundle, budget), None)
