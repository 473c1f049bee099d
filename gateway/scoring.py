"""Runs closed ticks through a bundle's models and the watch, and notes each report's scores."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.bundle import Bundle
from ..core.channel_kinds import CONVERTED, LEVEL
from ..core.limits import LIMIT
from ..core.manifest import Channel
from ..core.reports import records
from ..core.snapshot import copy_columns
from .evidence.dry_run import DryRuns, find_dry_runs
from .evidence.finding import Finding
from .evidence.health import STUCK
from .evidence.kinds import SignalMemory
from .incidents.breaches import take_breach
from .incidents.checks import end_calm_checks, replace_long_dead, take_finding
from .incidents.directions import restate_angles
from .incidents.ledger import Ledger
from .incidents.naming import Trail, name_faults
from .ingest.alignment import Part
from .ingest.signals import Counts, Key, Ticks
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


@dataclass
class Kinds:
    """What is remembered for the kinds of channel. Each is by node, and then by channel."""

    declared: dict[str, dict[str, Channel]] = field(default_factory=dict[str, dict[str, Channel]])
    converted: dict[str, dict[str, str]] = field(default_factory=dict[str, dict[str, str]])
    counts: Counts = field(default_factory=Counts)
    dry_runs: DryRuns = field(default_factory=DryRuns)


class Models:
    """A bundle's graphs, loaded."""

    def __init__(self, bundle: Bundle) -> None:
        self.basis, self.snapshots = Basis.of(bundle), Snapshots(bundle)
        self.network, self.name_fault = NetworkScorer(bundle), FaultNamer(bundle)
        self.name_state = bundle.manifest.states and StateNamer(bundle, bundle.manifest.states)


class Scorer:
    def __init__(
        self,
        bundle: Bundle | None,
        state: WatchState,
        recent: Recent,
        ledger: Ledger,
        tick: int,
        kinds: Kinds,
    ) -> None:
        self._models, self._recent = bundle and Models(bundle), recent
        self._ledger, self._tick = ledger, tick
        self.watch = Watch(state, ledger, self._models and self._models.basis, tick)
        self._kinds = kinds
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
        self._follow_kinds(int(times[0]))
        signals, scene = watch.signals, watch.scene
        ticks = signals.judged(read := signals.gather(times, parts, self._kinds.counts))
        dry = find_dry_runs(self._kinds.dry_runs, signals, read) if aligned else ()
        dry = deque(sorted(dry, key=lambda one: one.time))
        network = np.full_like(ticks.scores, np.nan)
        if models:
            network = models.network(snapshots := models.snapshots(ticks))
            results.states += self._states(times, snapshots)
        of_nodes = watch.signals.of_their_nodes(ticks, network)

        expected, strain = np.empty_like(ticks.signals), np.empty_like(ticks.signals)
        for row, time in enumerate(times.tolist()):
            while findings and findings[0].time <= time:
                self.take(findings.popleft())
            while dry and dry[0].time <= time:
                take_finding(ledger, dry.popleft(), self._tick)
            self._excuse_repeats()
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
                values = read.signals[row], ticks.signals[row]
                restate_angles(watch.tracker.members, ledger, signals, time, *values)
                end_calm_checks(ledger, time, self._tick)
                replace_long_dead(ledger, time)
        with np.errstate(over="ignore"):  # a score may be too large for the store's float32
            expected = signals.as_read(expected, read.signals, ticks.signals)
            results.scores += self._scores(parts, read, network, expected, strain)

    def take(self, finding: Finding) -> None:
        """A node's own rule for a stuck channel only counts where the gateway's cannot tell. For
        a channel that may repeat itself, that is the rule from training, if there is one."""
        watch, evidence = self.watch, finding.evidence
        signal = watch.signals.column.get((evidence.node, evidence.channel or ""))
        judged = signal is not None and watch.has_known(signal)
        if finding.kind == STUCK and signal is not None and not finding.over:
            channel = watch.signals.described[signal]
            if channel.stuck_after is None if watch.signals.may_repeat[signal] else judged:
                return
        if finding.kind == LIMIT:
            take_breach(self._ledger, finding)
        else:
            take_finding(self._ledger, finding, self._tick)

    def declare(self, node: str, channels: dict[str, Channel]) -> None:
        self._kinds.declared = self._kinds.declared | {node: channels}

    def _excuse_repeats(self) -> None:
        """A flat run counts for nothing where the kind says so, or where a signal has only ever
        stepped between 0 and 1, as a switch does that no model knows."""
        memory = self.watch.state.signals
        profile, surprise = memory.profile, memory.runs.surprise
        surprise[self.watch.signals.may_repeat] = 0
        if np.count_nonzero(whole := profile.digit == 1):
            surprise[whole & (profile.low >= 0) & (profile.high <= 1)] = 0

    def _follow_kinds(self, time: int) -> None:
        """A signal that is now converted in another way is another number, and is learned anew."""
        watch, kinds = self.watch, self._kinds
        if watch.signals.declared is kinds.declared:
            return
        before, kinds.converted = kinds.converted, {}
        watch.signals.declare(kinds.declared)
        changed: set[Key] = set()
        for (node, name), channel in zip(watch.signals.keys, watch.signals.described, strict=True):
            kind = channel.kind if channel.kind in CONVERTED else LEVEL
            kinds.converted.setdefault(node, {})[name] = kind
            if kind != before.get(node, {}).get(name, kind):
                changed.add((node, name))
        for _, fault, departure in watch.tracker.members:
            if (fault.evidence.node, departure.signal) in changed:
                self._ledger.end(fault, "forgotten", time)
        if changed:
            self._start_afresh(np.array([watch.signals.column[key] for key in changed]))

    def _start_afresh(self, signals: Ints) -> None:
        watch, start = self.watch, self._models and self._models.basis.start
        memory, modelled = watch.state.signals, signals[signals < watch.signals.modelled]
        copy_columns(SignalMemory.fresh(1), 0 * signals, memory, signals)
        if start:
            copy_columns(start.signals, modelled, memory, modelled)
            memory.neighbours.weight[:, modelled] = 0  # as for any signal that joins the others
        watch.tracker.refresh()
        watch.fit_limits()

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
