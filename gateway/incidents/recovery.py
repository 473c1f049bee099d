"""What one more reading says of a fault: it is still there, it has gone, or there is no telling."""

from dataclasses import dataclass

from ..evidence.baselines import VIEWS
from .scene import Scene
from .state import HOLD, Departure, Observation

YOUNG = 8  # readings in which a fault is still showing its size
MOSTLY_BACK = 1 / 3  # of its peak
WEAKENED = 1.5  # times as wide as at its start, from which a comparison may have lost sight of it
GONE = 0.5  # of the limit that another score had passed, below which that symptom is over


@dataclass(frozen=True)
class Standing:
    """Where a signal with a fault stands now, in its own unit."""

    residual: float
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
    usual = float(limits.usual[first, signal])
    reached = float(limits.peaks.reached[first : row + 1, signal].max())
    return Standing(
        float(level.residuals[view, signal]),
        max(floor, reached, usual if usual == usual else 0),
        float(limits.minor[row, signal]),
        max(floor, usual if usual == usual else 0),
        float(level.spread[view, signal]),
    )


def observe(
    departure: Departure, signal: int, scene: Scene, now: Standing, in_event: bool
) -> Observation:
    """Take the signal's new reading into the departure's counts, and judge it."""
    elapsed = min(float(scene.tick.elapsed[signal]), 2 * float(scene.profile.period[signal]))
    departure.readings, departure.age = departure.readings + 1, departure.age + elapsed
    own = now.residual - (departure.earlier or 0)
    if any(scene.scores[row, signal] > GONE * limit for row, limit in departure.symptoms.items()):
        _grow(departure, own, elapsed)
        return _relapse(departure)
    if cannot_tell(departure, signal, scene, now, in_event):
        return Observation.NOTHING
    _grow(departure, own, elapsed)

    # A later fault of a signal is over when the signal is back to what the earlier one had left.
    residual = min(own, now.residual, key=abs)
    allowed = max(now.reach, min(MOSTLY_BACK * departure.peak, now.limit)) * now.spread
    noise, calm = now.noise * now.spread, departure.calm_readings
    needed = min(
        float(scene.level(departure.compared).recent_spans[departure.view, signal]), departure.age
    )
    # One reading is allowed its noise, and the mean of the calm ones less and less of it.
    progress = min(calm / HOLD, departure.calm_time / needed, 1)
    mean = (departure.calm_sum + residual) / (calm + 1)
    if abs(mean) > allowed + noise * (1 - progress) / 2 or abs(residual) > allowed + 2 * noise:
        return _relapse(departure)
    departure.calm_readings, departure.calm_time = calm + 1, departure.calm_time + elapsed
    departure.calm_sum += residual
    return Observation.LONG_CALM if progress == 1 else Observation.CALM


def cannot_tell(
    departure: Departure, signal: int, scene: Scene, now: Standing, in_event: bool
) -> bool:
    """A machine that has stopped says nothing of a fault that it had while running. Nor does a
    comparison that has lost so many neighbours that the fault would not show in it. The signals of
    an event are each other's lost neighbours, and have only their own past to go by."""
    if departure.compared and not scene.neighbours.comparing:
        return True
    if not departure.idle and scene.profile.is_idle(signal, float(scene.tick.values[signal])):
        return True
    weakened = now.spread > WEAKENED * departure.spread and not in_event
    return weakened and now.reach * now.spread > departure.peak / 2


def has_lapsed(departure: Departure) -> bool:
    """Whether a departure that is ending is still most of the way out, and so never recovered."""
    left = abs(departure.calm_sum) / max(departure.calm_readings, 1)
    return not departure.symptoms and left > departure.peak / 2


def _grow(departure: Departure, residual: float, elapsed: float) -> None:
    departure.peak = max(departure.peak, abs(residual))
    # Its size lags its peak by a third of its age, so a steady drift never outgrows it.
    rate = 1 if departure.readings <= YOUNG else min(1, 3 * elapsed / departure.age)
    sign = -1 if departure.size < 0 else 1
    departure.size += rate * (sign * departure.peak - departure.size)


def _relapse(departure: Departure) -> Observation:
    departure.calm_readings, departure.calm_time, departure.calm_sum = 0, 0.0, 0.0
    return Observation.SYMPTOM
