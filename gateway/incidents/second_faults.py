"""Whether a signal that has a fault now has another. A signal is never left unwatched."""

from dataclasses import dataclass

from ..evidence.flat_run import FlatRun
from ..evidence.kinds import ROWS
from ..evidence.roughness import Roughness
from ..evidence.step import Step
from .grouping import Member, steps_with
from .recovery import YOUNG, Standing, own_part
from .scene import Scene
from .state import HOLD, State

MUCH_LARGER = 3  # times the size of a signal's fault; a steady drift stays under half of this
STEP, FLAT, ROUGH = (ROWS[kind].start for kind in (Step, FlatRun, Roughness))


@dataclass(frozen=True)
class Another:
    """A new fault, whose score in this row has passed its limit."""

    row: int
    # How far off the fault before it had left the signal. With None, that one was only excused or
    # only part of an event, and the new one takes its place.
    earlier: float | None


@dataclass(frozen=True)
class Same:
    """A further symptom of the fault that it has, which began with it."""

    row: int


def second_fault(
    scene: Scene, member: Member, now: Standing, known: set[int], company: list[int] | None
) -> Another | Same | None:
    """`known` are the symptoms of the signal's faults, and `company` the others of its event."""
    return _different(scene, member, now, known) or _larger(scene, member, now, company)


def _different(
    scene: Scene, member: Member, now: Standing, known: set[int]
) -> Another | Same | None:
    signal, fault, _ = member
    for row in (FLAT, ROUGH):
        if row in known or not scene.ratios[row, signal] > 1:
            continue
        if row == FLAT and scene.profile.is_idle(signal, scene.tick.values[signal] - now.residual):
            continue  # a machine at rest, seen through an offset
        if fault.state is State.HELD:
            return Another(row, None)
        if scene.memory.quiet_at[row, signal] - fault.opened <= HOLD * scene.profile.pace[signal]:
            return Same(row)
        # A signal that is far off is often a little flat or rough too, so this must be clear.
        if scene.scores[row, signal] > scene.limits.major[row, signal]:
            return Another(row, now.residual)
    return None


def _larger(
    scene: Scene, member: Member, now: Standing, company: list[int] | None
) -> Another | None:
    signal, fault, departure = member
    step, stepped = float(scene.tick.steps[signal]), bool(scene.ratios[STEP, signal] > 1)
    if fault.state is State.HELD:
        return Another(STEP, None) if stepped else None
    if not departure.readings:
        return None
    if (
        stepped
        and company is not None
        and not any(steps_with(scene, signal, one) for one in company)
    ):
        return Another(STEP, None)
    size, own = abs(departure.size), abs(own_part(departure, now.residual))
    if stepped and min(abs(step), own) > (MUCH_LARGER - 1) * size:
        return Another(STEP, now.residual - step)
    # A value that is stuck falls ever further behind, and an event takes its own course.
    grown = own > MUCH_LARGER * size and own - size > now.limit
    if grown and step and departure.readings > YOUNG and company is None:
        row = scene.row(scene.level(departure.compared), departure.view)
        return Another(row, departure.size + (departure.earlier or 0))
    return None
