"""Has the fault GTN name each new incident, from its signal's recent past."""

from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Floats, Singles
from ...core.times import from_datetime
from ..evidence.flat_run import AT_REST, FlatRun
from ..evidence.kinds import ROWS
from ..models.naming import HISTORY, LOOKS, UNKNOWN, FaultNamer
from .grouping import Member
from .ledger import Ledger
from .scene import Scene


@dataclass
class Trail:
    """The last ticks of each of the bundle's signals: what `trail_lines` gives."""

    ring: Singles = field(default_factory=lambda: np.empty((HISTORY, 3, 0), np.float32))
    ticks: int = 0

    @classmethod
    def empty(cls, signals: int) -> "Trail":
        return cls(np.full((HISTORY, 3, signals), np.nan, np.float32))

    def add(self, scene: Scene, values: Floats, node_residuals: Floats) -> None:
        self.ring[self.ticks % HISTORY] = trail_lines(scene, values, node_residuals)
        self.ticks += 1

    def read(self, signal: int) -> Floats:
        """(3, HISTORY), the oldest first."""
        return np.roll(self.ring[:, :, signal], -self.ticks, axis=0).T.astype(np.float64)


def trail_lines(scene: Scene, values: Floats, node_residuals: Floats) -> tuple[Floats, ...]:
    """Each signal's residual and value, and its node's residual."""
    known = len(node_residuals)
    residuals = scene.neighbours.residuals[-1, :known] + 0 * values[:known]  # NaN with no value
    return residuals, values[:known], node_residuals


def name_faults(
    members: list[Member], scene: Scene, ledger: Ledger, trail: Trail, namer: FaultNamer, tick: int
) -> None:
    """A spike and an offset start alike, so a fault is looked at a few times.

    The evidence's own name stands where the GTN is unsure, where a flat run leaves no doubt, and
    where the GTN's window is not yet full or lacks the start of the fault.
    """
    for signal, fault, departure in members:
        due = departure.readings in LOOKS and scene.tick.fresh[signal] and fault.incident
        if not due or signal >= trail.ring.shape[2] or ROWS[FlatRun].start in departure.symptoms:
            continue
        if fault.evidence.spectrum:  # the GTN knows the faults of sensors, and not of machines
            continue
        seen_whole = scene.time - from_datetime(fault.evidence.since) < HISTORY * tick
        if seen_whole and trail.ticks >= HISTORY and next(ledger.members(fault.incident)) is fault:
            kind, confidence, attention = namer(trail.read(signal), scene.time, tick)
            # Only a repeated value is stuck, and not in a signal that is usually flat.
            frozen = not scene.tick.steps[signal] and scene.memory.runs.repeats[signal] < AT_REST
            if kind != UNKNOWN and (kind != FlatRun.fault or frozen):
                ledger.amend(fault.incident, kind=kind, confidence=confidence, attention=attention)
