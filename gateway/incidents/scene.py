"""One tick's scores against their limits, as blame, recovery and grouping see them."""

import numpy as np

from ...core.arrays import Bools, Floats
from ..evidence.baselines import VIEWS, Level
from ..evidence.interface import Tick
from ..evidence.kinds import ROWS, AllEvidence, SignalMemory
from ..evidence.limits import Limits
from ..evidence.neighbours import Neighbours
from ..evidence.node_scores import Network, Sphere
from ..evidence.step import Step
from ..ingest.signals import Signals

QUIET = 0.4  # of its limit, below which a score shows no fault under way
RELATED = 0.7  # the correlation from which two signals share more than half of their variance


class Scene:
    def __init__(
        self,
        signals: Signals,
        memory: SignalMemory,
        evidence: AllEvidence,
        limits: Limits,
        leans_on: Bools,
    ) -> None:
        self.signals, self.memory, self.evidence, self.limits = signals, memory, evidence, limits
        self.profile, self.neighbours = memory.profile, evidence.neighbours
        self._leans_on = leans_on
        self.scores, self.ratios = np.full((2, *limits.minor.shape), np.nan)  # (rows, signals)
        self.time, self.unsound = 0, np.zeros(len(signals), np.bool_)
        # NaN for the sound signals whose node's scores are already explained by another's fault.
        self.sphere_mask, self.network_mask = np.ones((2, len(signals)))

    def measure(self, time: int, tick: Tick) -> None:
        self.time, self.tick = time, tick
        self._only_fresh = np.where(tick.fresh, 1, np.nan)
        for kind in self.evidence.kinds:
            self.scores[ROWS[type(kind)]] = kind.measure(tick)
        self.compare()

    def compare(self) -> None:
        """Score the neighbours again, after signals have been found unsound."""
        self.scores[ROWS[Neighbours]] = self.neighbours.leave_out(self.unsound)
        self.scores[ROWS[Sphere]] *= self.sphere_mask
        self.scores[ROWS[Network]] *= self.network_mask
        self.scores *= self._only_fresh
        np.divide(self.scores, self.limits.minor, out=self.ratios)
        self.ratios[ROWS[Step]] /= self.evidence.step.discount

    def set_unsound(self, unsound: Bools) -> None:
        self.unsound, known = unsound, self.signals.modelled
        owner, nodes = self.signals.owner[:known], np.zeros(len(self._leans_on), np.bool_)
        nodes[owner[unsound[:known]]] = True
        around = self._leans_on @ nodes
        for mask, explained in ((self.sphere_mask, nodes), (self.network_mask, around)):
            mask[:known] = np.where(explained[owner] & ~unsound[:known], np.nan, 1)

    def note_quiet(self) -> None:
        self.memory.quiet_at[~(self.ratios > QUIET) & self.tick.fresh] = self.time

    def expected(self) -> Floats:
        """Each signal's expected value: from its neighbours, or else its own last hours."""
        own = self.evidence.own_past.baselines
        alone = np.where(own.weight[2] > 0, own.level[2], np.nan)
        if not self.neighbours.comparing:
            return alone
        return np.where(self.neighbours.related, self.neighbours.expected(), alone)

    def level(self, compared: bool) -> Level:
        return self.neighbours if compared else self.evidence.own_past

    def row(self, level: Level, view: int) -> int:
        return ROWS[type(level)].start + view

    def can_compare(self, signal: int) -> bool:
        neighbours = self.neighbours
        trained = neighbours.baselines.weight[VIEWS - 1, signal] > 0
        return bool(neighbours.comparing and neighbours.related[signal] and trained)

    def highest(self, rows: slice) -> Floats:
        """Each signal's highest ratio in these rows, or 0."""
        return np.fmax.reduce(self.ratios[rows], axis=0, initial=0)

    def is_major(self, signal: int) -> bool:
        return bool((self.scores[:, signal] > self.limits.major[:, signal]).any())

    def siblings(self, signal: int) -> Bools:
        """The other signals of its node."""
        own = self.signals.owner == self.signals.owner[signal]
        own[signal] = False
        return own

    def likeness(self, one: int, other: int) -> float:
        """1 for two signals that should move alike, −1 for opposites, and otherwise 0."""
        if self.signals.keys[one][1] == self.signals.keys[other][1]:
            return 1.0
        relations = self.neighbours.relations
        correlation = relations.correlation(one, other) if relations else 0.0
        return float(np.sign(correlation)) if abs(correlation) > RELATED else 0.0
