"""Follows every signal of a site through its ticks: evidence, then limits, then faults.

What it has learned belongs to the signals, and outlives any bundle. A bundle adds the neighbours
and the learned scores, and gives a warm start to the signals that the site has never seen.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.manifest import BUDGET
from ..core.messages import Evidence
from ..core.snapshot import copy_columns
from ..core.times import DAY
from .evidence.flat_run import FlatRun
from .evidence.interface import Tick
from .evidence.kinds import KIND_OF_ROW, ROWS, AllEvidence, SignalMemory
from .evidence.limits import HEIGHTS, SHORTEST_BLOCK, Limits
from .evidence.neighbours import Neighbours
from .evidence.profile import LONGEST_GAP
from .incidents.diagnosis import worst_channel
from .incidents.ledger import Ledger
from .incidents.scene import Scene
from .incidents.state import Fault
from .incidents.tracking import Tracker
from .ingest.alignment import Part
from .ingest.signals import Key, Signals
from .models.warm_start import Basis, WarmStart

CODED = 100  # times the usual share of the budget for the scores of a node that sends only codes


@dataclass
class WatchState:
    keys: list[Key] = field(default_factory=list[Key])
    codes: list[Key] = field(default_factory=list[Key])  # those of the bundle's encoders
    signals: SignalMemory = field(default_factory=lambda: SignalMemory.fresh(0))
    heights: Floats = field(default_factory=lambda: np.zeros((len(KIND_OF_ROW), len(HEIGHTS))))
    bundle: str = ""  # whose warm start it has taken
    time: int | None = None  # of the last aligned tick
    watched: int = 0  # the time that the ticks have covered; it never goes back
    budget: float = BUDGET  # that the limits were last fitted for


class Watch:
    def __init__(
        self,
        state: WatchState,
        ledger: Ledger,
        basis: Basis | None,
        tick: int,
        *,
        heeding: bool = True,
    ) -> None:
        """Without `heeding` it only learns, and opens no fault."""
        self._heeding = heeding
        self.state, self._ledger, self._basis, self._tick = state, ledger, basis, tick
        self.reports: tuple[list[Part], int] = [], 0  # those being scored, and their present row
        self._arrange(state.keys)

    def set_budget(self, budget: float) -> None:
        """In false incidents per node-week. It takes effect at once."""
        if budget != self.state.budget:
            self.state.budget = budget
            self.fit_limits()

    def admit(self, keys: Iterable[Key]) -> None:
        if keys := list(keys):
            self._arrange([*self.state.keys, *keys])

    def forget(self, nodes: Collection[str]) -> None:
        self._arrange([key for key in self.state.keys if key[0] not in nodes])

    def step(self, time: int, values: Floats, scores: Floats, aligned: bool = True) -> None:
        """Take one tick: each signal's value or NaN, and what `of_their_nodes` has for it."""
        state, scene, profile = self.state, self.scene, self.state.signals.profile
        fresh, passed = ~np.isnan(values), 0
        if aligned:
            passed = self._tick if state.time is None or time <= state.time else time - state.time
            passed, state.time = min(passed, LONGEST_GAP), time
        steps, elapsed = profile.advance(time, values, fresh)
        sphere, network = scores[0] * scene.sphere_mask, scores[1] * scene.network_mask
        was_sound = ~scene.unsound
        tick = Tick(
            passed,
            aligned,
            was_sound,
            fresh,
            profile.value,
            steps,
            elapsed,
            sphere,
            network,
            *scores[2:] * scene.sphere_mask,
        )
        scene.measure(time, tick)
        if self._heeding:
            self.tracker.run()
            scene.note_quiet()

        sound = ~scene.unsound & was_sound
        # The score that opened a fault is its block's peak, so a fault that recurs is learned.
        self.limits.note(scene.scores, elapsed, was_sound)
        for kind in scene.evidence.kinds:
            kind.learn(tick, sound)
        profile.learn(steps, elapsed, sound & fresh)
        state.watched += passed
        if state.watched >= self._next_end:
            self._end_blocks(state.watched - passed)

    def fit_limits(self) -> None:
        signals, limits = self.signals, self.limits
        budgets = self.state.budget * signals.shares()
        limits.fit(self.scene.evidence.terms(budgets, np.where(signals.coded, CODED, 1)))

    def has_known(self, signal: int) -> bool:
        """Whether a signal is past its first day, or was in a training that learned its runs."""
        memory = self.state.signals
        old = memory.profile.lifetime[signal] * memory.profile.pace[signal] > DAY
        return bool(old or memory.peaks.ready[ROWS[FlatRun], signal].all())

    def staleness(self) -> dict[str, str]:
        """The nodes that have settled far from where their neighbours put them in training."""
        neighbours, known = self.scene.neighbours, self.signals.modelled
        if neighbours.relations is None:
            return {}
        moved = neighbours.strayed(np.arange(known))
        far = np.abs(moved) / self.limits.minor[ROWS[Neighbours]][-1, :known]
        # One signal's move shows in its neighbours' too, though less.
        rivals = far[neighbours.relations.neighbours].max(axis=1)
        notes: dict[str, str] = {}
        for signal in np.flatnonzero(far[:known] >= np.maximum(rivals, 1)).tolist():
            node, name = key = self.signals.keys[signal]
            shift = f"{moved[signal]:+.3g} {self.signals.channel(key).unit}".strip()
            notes[node] = (
                f"the model is stale, so retrain: {name} has moved by {shift} "
                "against its neighbours since training"
            )
        return notes

    def _end_blocks(self, before: int) -> None:
        memory, now = self.state.signals, self.state.watched
        peaks, profile = memory.peaks, memory.profile
        started = peaks.block > 0
        block = np.where(started, peaks.block, np.inf)
        if (ended := now // block > before // block).any():
            self.limits.end_blocks(ended, not self._heeding, [ROWS[Neighbours].stop - 1])
            for signal in np.flatnonzero(profile.take_new_paces()).tolist():
                peaks.forget(slice(ROWS[Neighbours].start), signal)
            self.fit_limits()
        if (new := ~started & (profile.count >= SHORTEST_BLOCK // 2)).any():
            peaks.start_blocks(new, SHORTEST_BLOCK * np.maximum(profile.period, self._tick))
        self._plan_next_end()

    def _plan_next_end(self) -> None:
        block, now = self.state.signals.peaks.block, self.state.watched
        block = np.where(block > 0, block, SHORTEST_BLOCK * self._tick)
        self._next_end = float(((now // block + 1) * block).min(initial=np.inf))

    def _arrange(self, keys: list[Key]) -> None:
        """Give each signal its column, the bundle's first, and carry its memory over."""
        state, basis = self.state, self._basis
        specs, name = (basis.layout.specs, basis.bundle) if basis else ((), "")
        switching = name != state.bundle
        stale = set(state.codes if switching else ())  # a new encoder's code means something else
        signals = self.signals = Signals(specs, name, (key for key in keys if key not in stale))
        carried = {
            i: signals.column[key]
            for i, key in enumerate(state.keys)
            if key in signals.column and key not in stale
        }
        taken, given = (np.array(list(part), np.int64) for part in (carried, carried.values()))
        memory = SignalMemory.fresh(len(signals))
        copy_columns(state.signals, taken, memory, given)
        state.keys, state.signals, state.bundle = signals.keys, memory, name
        state.codes = [key for key, coded in zip(signals.keys, signals.coded, strict=True) if coded]

        relations = basis and basis.relations
        evidence = AllEvidence(memory, signals.kind_of_channel, relations, self._tick)
        if basis and basis.start:
            evidence.neighbours.trained = basis.start.signals.neighbours.level[-1]
        self.limits = Limits(memory.peaks, state.heights)
        leans_on = basis.layout.leans_on if basis else np.zeros((0, 0), np.bool_)
        self.scene = Scene(signals, memory, evidence, self.limits, leans_on)
        self.tracker = Tracker(self.scene, self._ledger, self._tick, self._locate)
        if switching and basis and basis.start:
            self._warm_start(basis.start, self.scene.unsound)
        if switching:
            self.fit_limits()
        self._plan_next_end()

    def _warm_start(self, start: WarmStart, unsound: Bools) -> None:
        memory, known = self.state.signals, self.signals.modelled
        unseen = memory.profile.count[:known] == 0
        # Baselines only fit those that were learned beside them, so these are taken all or none.
        uncompared = not memory.neighbours.weight[-1, :known][~self.signals.coded[:known]].any()
        parts = (
            (start.signals, memory, unseen),
            # A signal with a fault keeps its limits, in case the new bundle has learned the fault.
            (start.signals.peaks, memory.peaks, ~unsound[:known]),
            (start.signals.sphere, memory.sphere, ~unsound[:known]),
            (start.signals.network, memory.network, ~unsound[:known]),
            (start.signals.neighbours, memory.neighbours, np.full(known, uncompared)),
        )
        for source, target, chosen in parts:
            copy_columns(source, columns := np.flatnonzero(chosen), target, columns)
        if not uncompared:
            memory.neighbours.weight[:, :known] *= ~unseen | self.signals.coded[:known]
        self.state.heights[:] = start.heights

    def _locate(self, fault: Fault) -> Evidence:
        node = fault.evidence.node
        earlier = (
            f for f in self._ledger.faults if f.evidence.node == node and f.opened < fault.opened
        )
        named = (
            {one.evidence.channel for one in earlier}
            if fault.departure and fault.departure.sudden
            else ()
        )
        return worst_channel(self.scene, fault, *self.reports, named)
