"""The list of the scored kinds of evidence, and all that they remember. A new kind joins here."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from .baselines import Baselines
from .flat_run import FlatRun, Runs
from .interface import Scored
from .limits import Peaks, Terms
from .misfit_run import Culprits, MisfitRun
from .neighbours import Comparisons, Neighbours
from .node_scores import Means, Network, Sphere
from .own_past import OwnPast
from .profile import Profile
from .relations import Relations
from .roughness import Reversals, Roughness
from .step import Step, UsualSteps

KINDS: tuple[type[Scored], ...] = (
    Step,
    FlatRun,
    Roughness,
    OwnPast,
    Neighbours,
    Sphere,
    MisfitRun,
    Network,
)

# Each view of each kind is a row in the arrays of scores and limits.
_EDGES = pairwise(accumulate((len(kind.shares) for kind in KINDS), initial=0))
ROWS: dict[type[Scored], slice] = {
    kind: slice(*edges) for kind, edges in zip(KINDS, _EDGES, strict=True)
}
KIND_OF_ROW = [kind for kind in KINDS for _ in kind.shares]
WHOLE_NODE = slice(ROWS[Sphere].start, ROWS[Network].stop)  # the rows that score a whole node


@dataclass
class SignalMemory:
    """The last axis of every array in it counts signals."""

    profile: Profile
    steps: UsualSteps
    runs: Runs
    reversals: Reversals
    own_past: Baselines
    neighbours: Comparisons
    sphere: Means
    culprits: Culprits
    network: Means
    peaks: Peaks
    quiet_at: np.ndarray  # (rows, signals): when each score was last far below its limit

    @classmethod
    def fresh(cls, signals: int) -> Self:
        parts = Profile, UsualSteps, Runs, Reversals, Baselines, Comparisons, Means, Culprits, Means
        peaks = Peaks.fresh(len(KIND_OF_ROW), signals)
        quiet_at = np.zeros(peaks.current.shape, np.int64)
        return cls(*(part.fresh(signals) for part in parts), peaks, quiet_at)  # pyright: ignore

    def forget_habits(self, signal: int) -> None:
        """Have a signal's range, places of rest and noise learned anew, which takes a day."""
        self.profile.low[signal] = self.profile.high[signal] = self.profile.value[signal]
        self.runs.rests[:, signal] = np.nan
        for kind in (FlatRun, Roughness):
            self.peaks.forget(ROWS[kind], signal)

    def forget_node_scores(self, signals: Bools) -> None:
        """The models know nothing of an accepted change, so their scores are learned anew."""
        self.sphere.count[signals] = self.network.count[signals] = 0
        for signal in np.flatnonzero(signals).tolist():
            self.peaks.forget(WHOLE_NODE, signal)


class AllEvidence:
    def __init__(
        self, memory: SignalMemory, alike: Ints, relations: Relations | None, tick: int
    ) -> None:
        profile = memory.profile
        self.step = Step(memory.steps, profile, alike)
        self.own_past = OwnPast(memory.own_past, profile)
        self.neighbours = Neighbours(memory.neighbours, profile, relations, tick)
        self.kinds: list[Scored] = [
            self.step,
            FlatRun(memory.runs, profile),
            Roughness(memory.reversals, profile, self.step),
            self.own_past,
            self.neighbours,
            Sphere(memory.sphere, profile),
            MisfitRun(memory.culprits, profile),
            Network(memory.network, profile),
        ]

    def rejoin(self, signal: int, views: int) -> None:
        for kind in self.kinds:
            kind.rejoin(signal, views)

    def terms(self, budgets: Floats, learned: Floats) -> Terms:
        """`budgets` are each signal's false incidents a week. `learned` says how much more than
        usual the scores of its whole node count."""
        floors, ceilings, horizons, shares = np.empty((4, len(KIND_OF_ROW), len(budgets)))
        for kind in self.kinds:
            rows = ROWS[type(kind)]
            floors[rows], horizons[rows] = kind.floors(), kind.horizons()
            ceilings[rows] = kind.ceilings()
            shares[rows] = np.array(kind.shares)[:, None]
        for whole_node in (Sphere, Network):
            shares[ROWS[whole_node]] *= learned
        heaviness = np.array([[kind.heaviness] for kind in KIND_OF_ROW])
        seasonal = np.array([[kind.seasonal] for kind in KIND_OF_ROW])
        return Terms(budgets * shares, floors, ceilings, horizons, heaviness, seasonal)
