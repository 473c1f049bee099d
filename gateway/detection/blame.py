"""Which signal is behind a series that has passed its limit, and when that signal has recovered."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bools, Floats
from ..symptoms import Role
from .series import Series

CALM = 8  # ticks back near the baseline that clear a suspect
LOST = 1000  # ticks without a value that clear it too: the checks speak for it by then
INVOLVED = 0.5  # the strain from which a surprise counts as part of what is happening
LEAP = 0.8  # the share of a departure that must have come in one step, to be a leap


@dataclass
class Suspect:
    signal: int
    series: int  # the one on which its recovery is judged
    view: int
    role: Role
    rose: bool
    leapt: bool  # it passed its limit in one step, and alone
    peak: float
    cause: int = 0
    told: bool = False
    age: int = 0
    calm: float = 0.0
    lost: int = 0

    @property
    def cleared(self) -> bool:
        return self.calm >= CALM or self.lost >= LOST

    def follow(self, distance: float | None, wander: float) -> None:
        """Take its distance from its baseline, and how far a healthy series may have got."""
        self.age += 1
        self.lost = self.lost + 1 if distance is None else 0
        if distance is not None:
            self.peak = max(self.peak, distance)
            # Most of the way back counts too, but slowly, as it may still be on its way.
            gain = 1 if distance < wander else min(1, 2 * CALM / self.age)
            self.calm = self.calm + gain if distance < max(self.peak / 3, wander) else 0


def blame(strain: Floats, departures: Floats, series: Series, suspected: Bools) -> Suspect:
    """Explain the highest of these strains, (views, series).

    One bad signal strains its neighbours' surprises as well. For jointly normal signals, the
    largest surprise belongs to the one whose removal explains the most. Where that is close, as
    between two nodes, the culprit is the one that moved.
    """
    layout = series.layout
    view, column = divmod(int(strain.argmax()), series.count)
    surprise, level = strain[view, series.surprise], strain[view, series.level]
    node = series.node[column]
    if view == 0 and series.roughness.start <= column < series.roughness.stop:
        column -= layout.signals  # one large step, which lasts until its level is back
    if column >= series.sphere.start:
        own = (layout.owner == node) & ~suspected
    else:
        own = np.arange(layout.signals) == column % layout.signals
    relative = column < series.surprise.stop or column >= series.network.start
    rivals = layout.leans_on[node][layout.owner] & (surprise > INVOLVED) & relative
    signal = int(np.where(own | rivals, surprise**2 + level**2, -1).argmax())

    surprised, moved = np.abs(departures[view, [signal, layout.signals + signal]]).tolist()
    stands_out = not own[signal] or (surprise[signal] > INVOLVED and surprised > moved / 2)
    judged_on = signal if stands_out else column
    if stands_out:
        role = "alone" if moved > surprised / 2 else "bystander"
    else:
        role = "alone" if series.roughness.start <= column < series.roughness.stop else "company"
    departure = float(departures[view, judged_on])
    step = departures[0, series.roughness.start + signal]
    leapt = role == "alone" and view == 0 and bool(step > LEAP * abs(departure))
    rose = bool(departures[view, series.level.start + signal] > 0)
    return Suspect(signal, judged_on, view, role, rose, leapt, peak=abs(departure))
