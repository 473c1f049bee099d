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
    slight: float  # what it has reached on several days while healthy
    reach: float  # what it has also reached while healthy, over as long as the fault has lasted
    limit: float  # from which a sound signal would have a symptom
    noise: float  # the usual peak of single readings' residuals
    spread: float
    strayed: float  # the part of `departure` that the relation as it was trained does not see


def view_for(departure: Departure, signal: int, scene: Scene) -> int:
    """A baseline that has learned nothing for longer than its span gives way to a slower one."""
    spans = scene.level(departure.compared).baseline_spans[: VIEWS - 1, signal]
    return max(departure.view, int(spans.searchsorted(departure.age)))


def standing(departure: Departure, signal: int, scene: Scene) -> Standing:
    level, limits = scene.level(departure.compared), scene.limits
    view = aged = view_for(departure, signal, scene)
    # A short baseline that learns nothing soon goes astray, so the longest may speak for it.
    if departure.in_longest and abs(level.residuals[-1, signal]) < abs(
        level.residuals[view, signal]
    ):
        view = VIEWS - 1
    row, first = scene.row(level, view), scene.row(level, 0)
    floor = float(level.floors()[signal])
    # Its very highest peak may have been a glitch, so that counts only up to a point.
    extremes = limits.peaks.extremes[:, first + departure.view : first + aged + 1, signal].max(
        axis=1
    )
    # Those peaks were measured from a baseline that learns. From one that does not, a healthy
    # signal strays further and further, as in a random walk.
    outlived = math.sqrt(1 + 2 * departure.age / level.baseline_spans[aged, signal])
    reached = float(min(extremes[-1], 2 * extremes[0])) * outlived
    strayed = 0.0
    if (
        departure.compared
        and departure.age > level.baseline_spans[-2, signal]
        and view == VIEWS - 1
    ):
        # The neighbours' baselines go on learning, and after weeks it may be they that have moved.
        strayed = -float(scene.neighbours.strayed(np.array([signal]))[0])
        strayed *= bool(
            abs(level.departures[view, signal] - strayed) < abs(level.departures[view, signal])
        )
    return Standing(
        float(level.residuals[view, signal]),
        float(level.departures[view, signal]),
        float(np.fmax(floor, limits.usual[row, signal])),
        max(floor, float(extremes[0])),
        max(floor, reached),
        float(limits.minor[row, signal]),
        float(np.fmax(floor, limits.usual[first, signal])),
        float(level.spread[view, signal]),
        strayed,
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
    blind = cannot_tell(departure, signal, scene, now, in_event)
    lost = now.spread > WEAKENED * departure.spread and scene.neighbours.lost_to_faults(signal)
    departure.among_faults = (departure.among_faults + elapsed) * lost
    if blind:
        return Observation.NOTHING

    span = float(scene.level(departure.compared).recent_spans[departure.view, signal])
    near = max(MOSTLY_BACK * departure.peak, min(now.usual, departure.peak / 2))
    bound, noise = min(near, now.limit * now.spread), now.noise * now.spread
    if departure.calm.take(
        own_part(departure, now.residual), elapsed, bound, noise, min(span, departure.age)
    ):
        return Observation.LONG_CALM

    reach = now.reach * now.spread
    value, low, high = (
        float(one[signal]) for one in (scene.tick.values, scene.profile.low, scene.profile.high)
    )
    unheard_of = not low - noise <= value <= high + noise and low <= value - now.residual <= high
    within = (
        abs(now.departure - now.strayed) <= reach
        and abs(now.residual - now.strayed) <= reach + 2 * noise
        and not unheard_of
    )
    slight = within or departure.weather
    departure.slight_for = (departure.slight_for + elapsed) * slight
    grave = (
        fault.major
        and departure.peak > now.slight * now.spread
        and not in_event
        and not departure.weather
    )
    needed = LAPSING if grave else span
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
    return hidden and departure.among_faults < SETTLING


def grow(departure: Departure, residual: float) -> None:
    departure.peak = max(departure.peak, abs(own_part(departure, residual)))
    # Its size lags its peak by a third of its age, so a steady drift never outgrows it.
    rate = 1 if departure.readings <= YOUNG else 3 / departure.readings
    departure.size += rate * (math.copysign(departure.peak, departure.size) - departure.size)
