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
CLEAR = 4  # times the noise; a smaller fault must be calm for a quarter of its age
LAPSING = 2 * DAY  # for which a major fault that came on abruptly must stay slight before it lapses
WEAKENED = 1.5  # times as wide as at its start, from which a comparison may have lost sight of it
GONE = 0.5  # of the limit that another score had passed, below which that symptom is over
LONGEST = VIEWS - 1


@dataclass(frozen=True)
class Standing:
    """Where a signal with a fault stands now, in the view that judges it and in its own unit."""

    view: int
    residual: float
    mean: float  # the view's recent mean of that
    outlived: float  # how much further it may stray, for a baseline that has stood still so long
    spread: float  # of the comparison; the rest are already widened by it
    noise: float  # the usual daily peak of single readings' residuals
    usual: float  # the usual daily peak of the mean
    seen: float  # what the mean has reached on several days while healthy
    reach: float  # the most that it may reach while healthy, over as long as the fault has lasted
    limit: float  # from which a sound signal would have a symptom


def view_for(departure: Departure, signal: int, scene: Scene) -> int:
    """A baseline that has learned nothing for longer than its span gives way to a slower one."""
    spans = scene.level(departure.compared).baseline_spans[:LONGEST, signal]
    return max(departure.view, int(spans.searchsorted(departure.age)))


def standing(departure: Departure, signal: int, scene: Scene) -> Standing:
    level, limits = scene.level(departure.compared), scene.limits
    view = aged = view_for(departure, signal, scene)
    # A short baseline that learns nothing soon goes astray, so the longest may speak for it.
    residuals = level.residuals[:, signal]
    if departure.in_longest and abs(residuals[LONGEST]) < abs(residuals[view]):
        view = LONGEST
    first, floor = scene.row(level, 0), float(level.floors()[signal])
    extremes = limits.peaks.extremes[:, first + departure.view : first + aged + 1, signal].max(1)
    # The very highest peak may have been a glitch, so it counts only up to a point. And peaks are
    # measured from a baseline that learns. From one that does not, a healthy signal strays
    # further and further, as in a random walk.
    outlived = math.sqrt(1 + 2 * departure.age / level.baseline_spans[aged, signal])
    reach = min(extremes[-1], 2 * extremes[0]) * outlived
    usual, spread = limits.usual[first:, signal], float(level.spread[view, signal])
    sizes = usual[0], usual[view], extremes[0], reach, limits.minor[first + view, signal]
    widened: list[float] = (np.fmax(floor, sizes) * spread).tolist()
    # A young baseline lets its mean count for less, which must not make a fault look slight.
    mean = float(level.departures[view, signal] / max(level.baselines.trust_of(view, signal), 0.1))
    return Standing(view, float(residuals[view]), mean, outlived, spread, *widened)


def observe(
    fault: Fault, signal: int, scene: Scene, now: Standing, in_company: bool
) -> Observation:
    """Take the signal's new reading into its fault's counts, and judge it. A signal is
    `in_company` when the neighbours that it has lost have moved with it."""
    departure = fault.departure
    assert departure
    elapsed = min(float(scene.tick.elapsed[signal]), 2 * float(scene.profile.period[signal]))
    departure.readings, departure.age = departure.readings + 1, departure.age + elapsed
    if any(scene.scores[row, signal] > GONE * limit for row, limit in departure.symptoms.items()):
        departure.calm, departure.slight_for = Calm(), 0
        return Observation.SYMPTOM
    weakened = now.spread > WEAKENED * departure.spread and not in_company
    lost = weakened and scene.neighbours.lost_to_faults(signal)
    departure.among_faults = (departure.among_faults + elapsed) * lost
    if _cannot_tell(departure, signal, scene, now, weakened):
        return Observation.NOTHING

    span = float(scene.level(departure.compared).recent_spans[departure.view, signal])
    near = max(MOSTLY_BACK * departure.peak, min(now.usual, departure.peak / 2))
    own, needed = own_part(departure, now.residual), min(span, departure.age)
    if departure.peak < CLEAR * now.noise:  # such a fault comes near its expected value by chance
        needed = max(needed, min(departure.age / CLEAR, LAPSING))
    if departure.calm.take(own, elapsed, min(near, now.limit), now.noise, needed):
        return Observation.LONG_CALM

    # A clear step is no part of a healthy signal's wandering, so most of it must have worn off.
    abrupt = departure.view <= 1 and not in_company and not departure.weather
    grave = fault.major and abrupt and departure.peak > now.seen
    bound = min(now.reach, (now.usual + now.seen) / 2 * now.outlived) if grave else now.reach
    slight = departure.weather or _is_slight(departure, signal, scene, now, bound)
    departure.slight_for = (departure.slight_for + elapsed) * slight
    if departure.slight_for >= max(LAPSING if grave else span, HOLD * elapsed):
        return Observation.LAPSE
    return Observation.CALM if departure.calm.readings else Observation.SYMPTOM


def learn_lapsed(departure: Departure, signal: int, scene: Scene) -> None:
    """What has lapsed must not open again at once, so the longest views learn it."""
    part = _strayed(departure, signal, scene)
    scene.neighbours.baselines.level[LONGEST, signal] += part
    for level, known in ((scene.evidence.own_past, 0), (scene.neighbours, part)):
        left = abs(float(level.departures[LONGEST, signal]) - known)
        scene.limits.allow(scene.row(level, LONGEST), signal, left)


def _strayed(departure: Departure, signal: int, scene: Scene) -> float:
    """The part of a departure that the relation as it was trained does not see. The neighbours'
    baselines go on learning, and after weeks it may be they that have moved."""
    neighbours = scene.neighbours
    if not departure.compared or view_for(departure, signal, scene) < LONGEST:
        return 0.0
    part, mean = -neighbours.strayed(np.array([signal]))[0], neighbours.departures[LONGEST, signal]
    old = departure.age > neighbours.baseline_spans[LONGEST - 1, signal]
    return float(part) if old and abs(mean - part) < abs(mean) else 0.0


def _is_slight(
    departure: Departure, signal: int, scene: Scene, now: Standing, reach: float
) -> bool:
    """Whether it is no further off than it also gets while healthy."""
    value, low, high = (
        scene.tick.values[signal],
        scene.profile.low[signal],
        scene.profile.high[signal],
    )
    if not low - now.noise <= value <= high + now.noise and low <= value - now.residual <= high:
        return False  # it has never read that, and nothing says that it should now

    def within(residual: float, mean: float, bound: float) -> bool:
        return abs(mean) <= bound and abs(residual) <= bound + 2 * now.noise

    part, neighbours = _strayed(departure, signal, scene), scene.neighbours
    if within(now.residual - part, now.mean - part, reach):
        return True
    # What a short view took for a departure may have been a return to the usual.
    usual = scene.limits.usual[scene.row(neighbours, LONGEST), signal]
    longest = neighbours.residuals[LONGEST, signal], neighbours.departures[LONGEST, signal]
    return departure.compared and departure.readings > HOLD and within(*longest, usual)


def own_part(departure: Departure, residual: float) -> float:
    """A later fault of a signal is over when the signal is back to where the earlier one had left
    it, or back altogether."""
    return min(residual - (departure.earlier or 0), residual, key=abs)


def _cannot_tell(
    departure: Departure, signal: int, scene: Scene, now: Standing, weakened: bool
) -> bool:
    """A machine that has stopped says nothing of a fault that it had while running. Nor does a
    comparison that has lost so many neighbours that the fault would not show in it, unless they
    have long had faults too: then each would wait for the others for ever."""
    if departure.compared and not scene.neighbours.comparing:
        return True
    if not departure.idle and scene.profile.is_idle(signal, float(scene.tick.values[signal])):
        return True
    hidden = weakened and now.reach + now.noise > departure.peak / 2
    return hidden and departure.among_faults < SETTLING


def grow(departure: Departure, residual: float) -> None:
    departure.peak = max(departure.peak, abs(own_part(departure, residual)))
    # Its size lags its peak by a third of its age, so a steady drift never outgrows it.
    rate = 1 if departure.readings <= YOUNG else 3 / departure.readings
    departure.size += rate * (math.copysign(departure.peak, departure.size) - departure.size)
