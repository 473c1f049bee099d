"""Why a departure may be followed without anyone being told."""

from collections.abc import Iterable

import numpy as np

from ...core.arrays import Bools
from ..evidence.baselines import VIEWS
from ..evidence.flat_run import FlatRun
from ..evidence.kinds import ROWS
from ..evidence.neighbours import STALE
from ..evidence.own_past import OwnPast
from .blame import BY_ITSELF
from .grouping import COMPANY, Member, steps_with
from .recovery import YOUNG
from .scene import Scene
from .state import HOLD, SETTLING, Departure

EXPLAINED = 1 / 3  # of a residual, at most, is left when a node's own channels vouch for it
SCATTERS = 4  # of their own relation's usual residual, within which it still holds


def is_excused(scene: Scene, signal: int, departure: Departure, held: Bools, told: Bools) -> bool:
    return (
        _too_small(scene, signal, departure)
        or departure.weather
        or _vouched_for(scene, signal, departure, held, told)
    )


def note_weather(scene: Scene, signal: int, departure: Departure, others: Iterable[Member]) -> None:
    """Rain wets every plot, each in its own way and at its own time. A move that most signals of a
    name soon share is the weather's while it stays within what this signal has known. If it has
    taken two of them beyond that it is an event, and is weather again only after half a day,
    and while most of them are still in it."""
    if not departure.shared and departure.readings <= (0 if departure.sudden else YOUNG):
        departure.shared = _is_shared(scene, signal, departure)
    profile = scene.profile
    known = bool(profile.low[signal] <= scene.tick.values[signal] <= profile.high[signal])
    departure.unheard_of |= departure.shared and not known
    departure.weather = departure.shared and known and not departure.symptoms
    if departure.weather:
        alike = [its for _, _, its in others if its.signal == departure.signal]
        is_event = departure.unheard_of or sum(its.unheard_of for its in alike) > 1
        with_it = sum(its.size * departure.size > 0 for its in alike)
        still_shared = 2 * with_it > np.count_nonzero(_of_its_name(scene, signal))
        departure.weather = not is_event or bool(departure.age > SETTLING / 2 and still_shared)


def _of_its_name(scene: Scene, signal: int) -> Bools:
    """The other signals of its name that have a recent value."""
    profile, names = scene.profile, scene.signals.kind_of_channel
    alike = (names == names[signal]) & (scene.time - profile.time <= STALE * profile.period)
    alike[signal] = False
    return alike


def _is_shared(scene: Scene, signal: int, departure: Departure) -> bool:
    if departure.compared and departure.view == VIEWS - 1:
        return False  # over two months, every signal has shared some move with the others
    alike = _of_its_name(scene, signal)
    views = slice(view := min(departure.view, VIEWS - 2), view + 2)
    moves = scene.evidence.own_past.departures[views]
    usual = np.maximum(scene.limits.usual[ROWS[OwnPast]][views], COMPANY * abs(moves[:, [signal]]))
    unusual = np.sign(moves) * (np.abs(moves) > usual)
    shared = np.count_nonzero((unusual[:, alike] * unusual[:, [signal]] > 0).any(axis=0))
    if departure.sudden:
        others: list[int] = np.flatnonzero(alike).tolist()
        shared = min(shared, sum(steps_with(scene, signal, other) for other in others))
    return bool(2 * shared > max(2, np.count_nonzero(alike)) and not scene.signals.coded[signal])


def _too_small(scene: Scene, signal: int, departure: Departure) -> bool:
    matters = scene.signals.channel(scene.signals.keys[signal]).matters
    return departure.peak < matters and ROWS[FlatRun].start not in departure.symptoms


def _vouched_for(scene: Scene, signal: int, departure: Departure, held: Bools, told: Bools) -> bool:
    """A pump that stops while the others run disagrees with them on every channel. But its
    channels still agree with each other, so it is the machine that has changed, and no sensor."""
    if not departure.compared or scene.signals.coded[signal] or not scene.neighbours.comparing:
        return False
    if np.any(scene.ratios[BY_ITSELF, signal] > 1):
        return False
    siblings = scene.siblings(signal) & ~told
    residual = abs(float(scene.neighbours.residuals[departure.view, signal]))
    left, usual = scene.neighbours.from_some(signal, siblings, departure.view)
    supported = bool((siblings & held).any())
    if departure.doubted is None:
        vouched = supported or max(abs(left), usual) < EXPLAINED * residual
        departure.doubted = 0 if vouched else None
        return vouched
    # A slow channel, such as a bearing's warmth, lags behind the others for a while.
    agrees = abs(left) < max(EXPLAINED * residual, SCATTERS * usual * supported)
    departure.doubted = 0 if agrees else departure.doubted + 1
    return departure.doubted < HOLD
