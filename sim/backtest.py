"""A replay on a virtual clock, with no broker: every report is on time."""

import math

from ..core.bundle import Bundle
from ..core.errors import InputError, suggestion
from ..gateway.results import Results
from ..gateway.rules import NO_RULES, Rules
from ..gateway.site import Site, try_out
from ..training.data import Recording
from ..training.prepare.channels import as_declared, check_pattern
from ..training.replay import replay
from .runs import Player


def backtest(
    recording: Recording,
    bundle: Bundle | None,
    budget: float | None = None,
    rules: Rules = NO_RULES,
) -> Results:
    if bundle:
        try_out(bundle)
    site, results = Site(bundle, None, math.inf, budget, recording.period, rules), Results()
    for node, track in recording.tracks.items():
        site.declare(node, tuple(as_declared(track, {})))
    for stop, stretch in replay(recording, bundle, "Backtest"):
        for node, reports in stretch.items():
            site.receive(node, reports, 0)
        results.extend(site.close(stop))
    return results


def check_rules(rules: Rules, recording: Recording) -> None:
    """A rule that names nothing in the recording is a slip, and would pass for a quiet one."""
    for rule in rules.limits:
        check_pattern(rule.pattern, recording)
    for schedule in rules.switched_off:
        if not any(map(schedule.names, recording.tracks)):
            advice = suggestion(schedule.nodes, recording.tracks)
            raise InputError(f"the data has no node {schedule.nodes!r}. {advice}")


def offline(bundle: Bundle | None, budget: float | None = None, rules: Rules = NO_RULES) -> Player:
    return lambda recording, _name: (backtest(recording, bundle, budget, rules), None)
