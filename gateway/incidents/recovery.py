"""What one more reading says of a fault: it is still there, it has gone, or there is no telling."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.times import DAY
from ..evidence.baselines import VIEWS
from .scene import Scene
from .state import HOLD, SETTLING, Calm, Departure, Fault, Observation

YOUNG = 8  # readings in which a fault is still showing its size
MOSTLY_BACK = 1 / 3  # of its peak
LAPSING = 2 * DAY  # for which a major fault that was not slight must stay so, before it lapses
WEAKENED = 1.5  # times as wide as at its start, from which a comparison may have lost sight of it
GONE = 0.5  # of the limit that another score had passed, below which that symptom is over


@dataclass(frozen=True)
class Standing:
    """Where a signal with a fault stands now, in its own unit."""

    residual: float
    departure: float  # the recent mean of that
    usual: float  # the usual daily peak of its departure, in the view that judges it
    reach: float  # what it has also reached while healthy, over as long as the fault has lasted
    limit: float  # from which a sound signal would have a symptom
    noise: float  # the usual peak of single readings' residuals
    spread: float


def view_for(departure: Departure, signal: int, scene: Scene) -> int:
    """A baseline that has learned nothing for longer than its span gives way to a slower one."""
    spans = scene.level(departure.compared).baseline_spans[: VIEWS - 1, signal]
    return max(departure.view, int(spans.searchsorted(departure.age)))


def standing(departure: Departure, signal: int, scene: Scene) -> Standing:
    level, limits = scene.level(departure.compared), scene.limits
    view = view_for(departure, signal, scene)
    row, first = scene.row(level, view), scene.row(level, 0)
    floor = float(level.floors()[signal])
    reached = float(limits.peaks.reached[first + departure.view : row + 1, signal].max())
    return Standing(
        float(level.residuals[view, signal]),
        float(level.departures[view, signal]),
        float(np.fmax(floor, limits.usual[row, signal])),
        max(floor, reached),
        float(limits.minor[row, signal]),
        float(np.fmax(floor, limits.usual[first, signal])),
        float(level.spread[view, signal]),
    )


def observe(fault: Fault, signal: int, scene: Scene, now: Standing, in_event: bool) -> Observation:
    """Take the signal's new reading into its fault's counts, and judge it."""
    departure = fault.departure
    assert departure
    elapsed = min(float(scene.tick.elapsed[signal]), 2 * float(scene.profile.period[signal]))
    departure.readings, departure.age = departure.readings + 1, departure.age + elapsed
    if any(scene.scores[row, signal] > GONE * limit for row, limit in departure.symptoms.items()):
        departure.calm, departure.slight_for = Calm(), 0
        return Observation.SYMPTOM
    if cannot_tell(departure, signal, scene, now, in_event):
        return Observation.NOTHING

    span = float(scene.level(departure.compared).recent_spans[departure.view, signal])
    near = max(MOSTLY_BACK * departure.peak, min(now.usual, departure.peak / 2))
    bound, noise = min(near, now.limit * now.spread), now.noise * now.spread
    if departure.calm.take(
        own_part(departure, now.residual), elapsed, bound, noise, min(span, departure.age)
    ):
        return Observation.LONG_CALM

    reach = now.reach * now.spread
    departure.slight_for = (departure.slight_for + elapsed) * (abs(now.departure) <= reach)
    needed = LAPSING if fault.major and departure.peak > reach else span
    if departure.slight_for >= max(needed, HOLD * elapsed):
        return Observation.LAPSE
    return Observation.CALM if departure.calm.readings else Observation.SYMPTOM


def own_part(departure: Departure, residual: float) -> float:
    """A later fault of a signal is over when the signal is back to where the earlier one had left
    it, or back altogether."""
    return min(residual - (departure.earlier or 0), residual, key=abs)


def cannot_tell(
    departure: Departure, signal: int, scene: Scene, now: Standing, in_event: bool
) -> bool:
    """A machine that has stopped says nothing of a fault that it had while running. Nor does a
    comparison that has lost so many neighbours that the fault would not show in it. The signals of
    an event are each other's lost neighbours, and have only their own past to go by. So have signals
    that have long had faults side by side, or each would wait for the others for ever."""
    if departure.compared and not scene.neighbours.comparing:
        return True
    if not departure.idle and scene.profile.is_idle(signal, float(scene.tick.values[signal])):
        return True
    weakened = now.spread > WEAKENED * departure.spread and not in_event
    hidden = weakened and (now.reach + now.noise) * now.spread > departure.peak / 2
    return hidden and not (departure.age > SETTLING and scene.neighbours.lost_to_faults(signal))


def grow(departure: Departure, residual: float) -> None:
    departure.peak = max(departure.peak, abs(own_part(departure, residual)))
    # Its size lags its peak by a third of its age, so a steady drift never outgrows it.
    rate = 1 if departure.readings <= YOUNG else 3 / departure.readings
    departure.size += rate * (math.copysign(departure.peak, departure.size) - departure.size)
