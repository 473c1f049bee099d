"""Why a departure may be followed without anyone being told."""

import numpy as np

from ...core.arrays import Bools
from ..evidence.flat_run import FlatRun
from ..evidence.kinds import ROWS
from .blame import BY_ITSELF
from .scene import Scene
from .state import HOLD, Departure

EXPLAINED = 1 / 3  # of a residual, at most, is left when a node's own channels vouch for it
SCATTERS = 4  # of their own relation's usual residual, within which it still holds


def is_excused(scene: Scene, signal: int, departure: Departure, held: Bools, told: Bools) -> bool:
    return _too_small(scene, signal, departure) or _vouched_for(
        scene, signal, departure, held, told
    )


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
    if departure.vouched is None:
        # A slow channel, such as a bearing's warmth, lags behind the others for a while.
        first = (siblings & held).any() or max(abs(left), usual) < EXPLAINED * residual
        departure.vouched = departure.readings if first else None
        return bool(first)
    if abs(left) < max(EXPLAINED * residual, SCATTERS * usual):
        departure.vouched = departure.readings
    return departure.readings - departure.vouched < HOLD
