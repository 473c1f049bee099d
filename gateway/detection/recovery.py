"""How far a suspect still is from normal, and how far a healthy series might be by now."""

import math

import numpy as np

from ...core.manifest import WatchSpec
from .blame import Suspect
from .limits import Peaks
from .series import Series
from .views import Views

OVERSHOOT = 0.25  # how much a distance counts on the far side of a baseline
STALE = 14  # times that the variance of a stopped baseline grows over the horizon: once a day


def distance(suspect: Suspect, views: Views, series: Series) -> float:
    view, column = suspect.view, suspect.series
    recent, baselines = views.recent.mean[:, column], views.baseline.mean[:, column]
    if column == series.surprise.start + suspect.signal:
        # A baseline may have been set in the middle of a swing, so a longer one will do.
        return float(np.abs(recent[view] - baselines[view:]).min())
    if column == series.level.start + suspect.signal:
        # Past its baseline on the other side, a level has most likely gone on with its day.
        signed = float(recent[min(view, 1)] - baselines[view])
        return abs(signed) * (1 if (signed > 0) == suspect.rose else OVERSHOOT)
    return max(0.0, float(recent[view] - baselines[view]))


def wander(suspect: Suspect, peaks: Peaks, spec: WatchSpec) -> float:
    """While a baseline stands still, its series strays as far as in the longer views, and from
    there on like a random walk."""
    outlived = sum(2 * view.baseline < suspect.age for view in spec.views)
    usual = peaks.mean[suspect.view : max(suspect.view, outlived) + 1, suspect.series].max()
    staleness = math.sqrt(1 + STALE * suspect.age / spec.horizon)
    return spec.views[suspect.view].caution * float(usual) * staleness
