"""A new fault in words and numbers: which channel, since when, how far off, and of what kind."""

from collections.abc import Collection
from statistics import median
from typing import Literal

import numpy as np
from msgspec.structs import replace

from ...core.bands import parse_band
from ...core.messages import Evidence
from ...core.times import EARLIEST, to_datetime
from ..evidence.baselines import Level
from ..evidence.kinds import KIND_OF_ROW, ROWS
from ..evidence.step import Step
from ..ingest.alignment import Part
from .recovery import view_for
from .scene import Scene
from .state import Departure, Fault

SUDDEN = 0.8  # the share of a departure that must have come in one step
LONGEST = 0.75  # of a departure that the longest view must show too, to have a say in its recovery
GRADUAL = 4  # readings over which a departure must have built up, to be a drift


def diagnose(
    scene: Scene,
    signal: int,
    row: int,
    earlier: float | None = None,
    below: Departure | None = None,
) -> Fault:
    """The fault of a signal that has crossed its limit in this row. If it has a fault already,
    that is `below` this one, and had left it `earlier` from its expected value."""
    kind, compared = KIND_OF_ROW[row], below.compared if below else scene.can_compare(signal)
    level, of_level = scene.level(compared), issubclass(kind, Level)
    began = max(EARLIEST, min(int(scene.memory.quiet_at[row, signal]), scene.time))
    pace, step = float(scene.profile.pace[signal]), float(scene.tick.steps[signal])
    # Its expected value must come from a baseline that remembers the time before it.
    view = int((level.baseline_spans[:-1, signal] < 4 * (scene.time - began)).sum())
    view = max(view, row - ROWS[kind].start if of_level else 0)
    view = max(view, int((level.baselines.weight[:, signal] > 0).argmax()))
    view = view_for(below, signal, scene) if below else view
    residual, value = float(level.residuals[view, signal]), float(scene.tick.values[signal])
    own = residual - (earlier or 0)
    sudden = abs(step) > SUDDEN * abs(own) and scene.ratios[ROWS[Step].start, signal] > 0.5
    began = scene.time if sudden else min(scene.time, began + round(scene.profile.period[signal]))

    node, name = scene.signals.keys[signal]
    idle = scene.profile.is_idle(signal, value - (residual if compared else step))
    spread = float(level.spread[view, signal])
    departure = Departure(name, compared, view, own, abs(own), bool(sudden), idle, spread, earlier)
    departure.in_longest = bool(level.residuals[-1, signal] * residual > LONGEST * residual**2)
    if below and earlier is None and kind is Step:  # the move before is no part of this fault
        departure.size, departure.peak, departure.sudden, departure.spread = (
            step,
            abs(step),
            True,
            1,
        )
        residual, began = step, scene.time
    if not of_level and kind is not Step:
        departure.symptoms[row] = float(scene.limits.minor[row, signal])
    evidence = Evidence(node, None, to_datetime(began), raised_by=kind.name)
    if not scene.signals.coded[signal]:
        unit, company = scene.signals.channel((node, name)).unit, _company(scene, signal, view)
        evidence = replace(evidence, channel=name, unit=unit, neighbours=company)
        evidence = as_it_is_now(evidence, scene, signal, residual)
    gradual = of_level and scene.time - began > GRADUAL * pace
    return Fault(evidence, "drift" if gradual else kind.fault, scene.time, departure, major=False)


def as_it_is_now(evidence: Evidence, scene: Scene, signal: int, residual: float) -> Evidence:
    """With its present values and their time, as a fault may be told later than found."""
    if not evidence.channel:
        return evidence
    value = float(scene.tick.values[signal])
    actual, expected = value if np.isfinite(value) else None, rounded(value, value - residual)[1]
    return replace(evidence, actual=actual, expected=expected, read=to_datetime(scene.time))


def worst_channel(
    scene: Scene, fault: Fault, parts: list[Part], row: int, named: Collection[str | None]
) -> Evidence:
    """For a node that sends only codes: the channel that it found least usual in this tick, among
    those that are not `named` already."""
    old = fault.evidence
    for part in (part for part in parts if part.node == old.node):
        misfits = part.reports.misfits
        if scene.signals.runs_the_bundle(part):
            channels = scene.signals.specs[old.node].channels
            own = misfits[part.rows[misfits["row"]] == row].tolist()
            worst = [(channels[int(index)], *rounded(*values)) for _, index, *values in own]
            spectrum = tuple(
                (channel.name, round(actual, 1), round(usual, 1))
                for channel, actual, usual in worst
                if parse_band(channel.name) and actual is not None and usual is not None
            )
            for channel, actual, usual in worst:
                if channel.name not in named:
                    return replace(
                        old,
                        channel=channel.name,
                        actual=actual,
                        expected=usual,
                        unit=channel.unit,
                        read=to_datetime(scene.time),
                        spectrum=spectrum,
                    )
    return old


def rounded(actual: float, expected: float) -> tuple[float | None, float | None]:
    """Rounded, so that a gateway and a backtest give equal incidents. They keep six digits, or as
    many more as it takes to keep three of their difference."""
    ratio = abs(actual) / abs(actual - expected) if actual != expected else 1e12
    digits = min(15, 4 + int(np.log10(ratio))) if 100 < ratio < np.inf else 6
    first, second = (
        float(f"{v:.{digits}g}") if np.isfinite(v) else None for v in (actual, expected)
    )
    return first, second


def _company(scene: Scene, signal: int, view: int) -> Literal["steady", "moved too"] | None:
    """What other nodes' signals that should move with this one did, if any has a recent value."""
    relations, moves = scene.neighbours.relations, scene.evidence.own_past.residuals[view]
    if relations is None or not scene.can_compare(signal) or not moves[signal]:
        return None
    shares = [
        likeness * moves[other] / relations.scale[other] / (moves[signal] / relations.scale[signal])
        for other in relations.neighbours[signal].tolist()
        if scene.signals.owner[other] != scene.signals.owner[signal]
        and scene.neighbours.present[other]
        and (likeness := scene.likeness(signal, other))
    ]
    return None if not shares else "moved too" if median(shares) > 0.5 else "steady"
