"""Runs closed ticks through a bundle's models and the watch, and writes down each report's scores."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.bundle import Bundle
from ..core.reports import records
from .evidence.finding import Finding
from .evidence.health import STUCK
from .incidents.checks import end_calm_checks, replace_long_dead, take_finding
from .incidents.ledger import Ledger
from .incidents.naming import Trail, name_faults
from .ingest.alignment import Part
from .ingest.signals import Ticks
from .models.naming import FaultNamer, StateNamer
from .models.network import NetworkScorer, Snapshots
from .models.warm_start import Basis
from .results import Results, Scores, score_record
from .watch import Watch, WatchState


@dataclass
class Recent:
    """What the two GTNs remember. It belongs to one bundle."""

    bundle: str = ""
    trail: Trail = field(default_factory=Trail)
    snapshots: Floats = field(default_factory=lambda: np.empty((0, 0)))  # that the state GTN needs

    def start(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        signals = sum(spec.signals for spec in manifest.nodes)
        rows = manifest.states.window - 1 if manifest.states else 0
        self.bundle, self.trail = bundle.id, Trail.empty(signals)
        self.snapshots = np.zeros((rows, signals + len(manifest.nodes)))


class Models:
    """A bundle's graphs, loaded."""

    def __init__(self, bundle: Bundle) -> None:
        self.basis, self.snapshots = Basis.of(bundle), Snapshots(bundle)
        self.network, self.name_fault = NetworkScorer(bundle), FaultNamer(bundle)
        self.name_state = bundle.manifest.states and StateNamer(bundle, bundle.manifest.states)


class Scorer:
    def __init__(
        self, bundle: Bundle | None, state: WatchState, recent: Recent, ledger: Ledger, tick: int
    ) -> None:
        self._models, self._recent = bundle and Models(bundle), recent
        self._ledger, self._tick = ledger, tick
        self.watch = Watch(state, ledger, self._models and self._models.basis, tick)
        if bundle and bundle.id != recent.bundle:
            recent.start(bundle)

    def run(
        self,
        times: Ints,
        parts: list[Part],
        findings: deque[Finding],
        results: Results,
        aligned: bool = True,
    ) -> None:
        """Score these ticks, and take each of the `findings`, which are in order, at its time."""
        watch, ledger, models = self.watch, self._ledger, self._models if aligned else None
        watch.admit(watch.signals.newcomers(parts))
        ticks, scene = watch.signals.gather(times, parts), watch.scene
        network = np.full_like(ticks.scores, np.nan)
        if models:
            network = models.network(snapshots := models.snapshots(ticks))
            results.states += self._states(times, snapshots)
        of_nodes = watch.signals.of_their_nodes(ticks, network)

        expected, strain = np.empty((2, *ticks.signals.shape))
        for row, time in enumerate(times.tolist()):
            while findings and findings[0].time <= time:
                self.take(findings.popleft())
            watch.reports = parts, row
            watch.step(time, ticks.signals[row], of_nodes[row], aligned)
            expected[row], strain[row] = scene.expected(), np.fmax.reduce(scene.ratios, initial=0)
            if models:
                trail, known = self._recent.trail, watch.signals.modelled
                trail.add(scene, ticks.signals[row], of_nodes[row, 2, :known])
                name_faults(
                    watch.tracker.members, scene, ledger, trail, models.name_fault, self._tick
                )
            if ledger.faults:
                end_calm_checks(ledger, time, self._tick)
                replace_long_dead(ledger, time)
        with np.errstate(over="ignore"):  # a score may be too large for the store's float32
            results.scores += self._scores(parts, ticks, network, expected, strain)

    def take(self, finding: Finding) -> None:
        """A node's own rule for a stuck channel only counts where the gateway's cannot tell."""
        watch, evidence = self.watch, finding.evidence
        signal = watch.signals.column.get((evidence.node, evidence.channel or ""))
        judged = signal is not None and watch.has_known(signal)
        if finding.over or finding.kind != STUCK or not judged:
            take_finding(self._ledger, finding, self._tick)

    def _scores(
        self, parts: list[Part], ticks: Ticks, network: Floats, expected: Floats, strain: Floats
    ) -> Iterator[Scores]:
        """Nodes of one width share a table, which is filled at once and then cut up."""
        signals, by_width = self.watch.signals, defaultdict[int, list[Part]](list)
        network = np.column_stack([network, np.full(len(network), np.nan)])  # for other nodes
        for part in parts:
            if signals.follows(part):
                by_width[len(signals.of_node[part.node])].append(part)
            else:
                yield Scores.unscored(part.node, part.reports)
        for width, group in by_width.items():
            lengths = [len(part.rows) for part in group]
            rows = np.concatenate([part.rows for part in group])
            nodes = np.repeat([signals.position.get(part.node, -1) for part in group], lengths)
            cells = (
                rows[:, None],
                np.repeat([signals.of_node[p.node] for p in group], lengths, axis=0),
            )
            table = records(
                score_record(width),
                np.concatenate([part.reports.frames["time"] for part in group]),
                np.concatenate([part.reports.frames["score"] for part in group]),
                network[rows, nodes],
                strain[cells].max(axis=1),
                ticks.signals[cells],
                expected[cells],
            )
            for part, end in zip(group, accumulate(lengths), strict=True):
                yield Scores(part.node, signals.names[part.node], table[end - len(part.rows) : end])

    def _states(self, times: Ints, snapshots: Floats) -> list[tuple[int, str]]:
        if not (self._models and self._models.name_state):
            return []
        recent = self._recent
        snapshots = np.vstack([recent.snapshots, snapshots])
        recent.snapshots = snapshots[len(times) :]
        rows, names = self._models.name_state(snapshots, recent.trail.ticks)
        return list(zip(times[rows].tolist(), names, strict=True))
