"""The gateway as a state machine: reports and the time go in; scores and incidents come out.

What comes out depends on the reports alone, and not on how they were batched or interleaved,
as long as none is late. That is why a backtest is what production would have done.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.limits import LIMIT
from ..core.manifest import BUDGET, Channel
from ..core.messages import Incident
from ..core.reports import Reports
from ..core.times import EARLIEST, LATEST, SECOND, from_datetime
from .evidence.baselines import VIEWS
from .evidence.health import Condition, FlagCheck
from .evidence.plain_limits import Breaches, LimitCheck
from .evidence.presence import Presence, PresenceCheck
from .incidents.adoption import faults_of
from .incidents.breaches import adopt_breaches, end_lifted
from .incidents.cover import Cover, cover_of_site
from .incidents.ledger import Book, Ledger
from .incidents.state import Observation
from .ingest.alignment import GRACE, Aligner, Part, Span, Waiting
from .ingest.signals import Key
from .results import Results, Scores
from .rules import NO_RULES, Rules
from .scoring import Kinds, Recent, Scorer
from .watch import WatchState

CELLS = 1 << 20  # ticks × signals scored at once, which bounds the memory that a backlog takes
SILENT_GRACES = 2  # without a report from any node, after which the gateway's clock is consulted
STRAY_TICKS = 64  # of a wrong clock's reports that are watched at once; the rest are only checked


@dataclass
class SiteState:
    """All that a site remembers. Saved and handed back, it carries on as if never stopped."""

    waiting: Waiting = field(default_factory=Waiting)
    nodes: dict[str, Presence] = field(default_factory=dict[str, Presence])
    channels: dict[str, dict[str, Condition]] = field(
        default_factory=dict[str, dict[str, Condition]]
    )
    watch: WatchState = field(default_factory=WatchState)
    recent: Recent = field(default_factory=Recent)
    book: Book = field(default_factory=Book)
    forgotten: set[str] = field(default_factory=set[str])  # nodes that are no longer expected
    kinds: Kinds = field(default_factory=Kinds)
    breaches: Breaches = field(default_factory=Breaches)


class Site:
    def __init__(
        self,
        bundle: Bundle | None,
        state: SiteState | None = None,
        grace: float = GRACE,
        budget: float | None = None,
        tick: int = SECOND,
        rules: Rules = NO_RULES,
    ) -> None:
        """A bundle says which nodes to expect, and sets the tick. Without one, each signal is
        watched against its own past."""
        self.state = state = state or SiteState()
        manifest = bundle.manifest if bundle else None
        self.specs = {spec.name: spec for spec in manifest.nodes} if manifest else {}
        self.tick = manifest.tick if manifest else tick
        self.aligner = Aligner(state.waiting, self.tick, self.specs, grace)
        self._presence = PresenceCheck(state.nodes, self.specs, self.tick, rules.switched_off)
        self._flags = FlagCheck(state.channels, self.specs)
        self._ledger = Ledger(state.book)
        self._scorer = Scorer(
            bundle, state.watch, state.recent, self._ledger, self.tick, state.kinds
        )
        self.watch = self._scorer.watch
        self._limits = LimitCheck(state.breaches, rules.limits, self._channel)
        self._review_limits(state.breaches)
        self._trained_budget = manifest.watch.budget if manifest else BUDGET
        self.set_budget(budget)
        self._strays: list[tuple[str, Reports]] = []
        self._deaf_at = -math.inf  # when the gateway last had no broker
        self._latest: dict[str, Part] = {}  # each node's

    def set_budget(self, budget: float | None) -> None:
        """In false incidents per node-week. None goes back to the bundle's."""
        self.watch.set_budget(budget or self._trained_budget)

    def hear(self, node: str, now: float, *, stopped: bool = False, skewed: bool = False) -> None:
        """Take a node's heartbeat, or its goodbye. `skewed` says that its clock is in doubt."""
        if presence := self.state.nodes.get(node):
            presence.stopped = stopped
        if not stopped:
            self.aligner.clock.hear(node, now, skewed)

    def declare(self, node: str, channels: tuple[Channel, ...]) -> None:
        """Take a node's word for its channels: their limits and, where the bundle does not know
        them, their kinds and units."""
        known, breaches = self.state.kinds.declared.get(node, {}), self.state.breaches.get(node, {})
        # A node that has just started may not have met all its channels again.
        broken = {n: one for n, one in known.items() if any(b.raised for b in breaches.get(n, ()))}
        if (declared := broken | {one.name: one for one in channels}) != known:
            self._scorer.declare(node, declared)
            self._review_limits([node])

    def receive(self, node: str, reports: Reports, now: float) -> Reports | None:
        """Take a node's next reports. Hands back those that came too late to be scored here, but
        fill a gap. Those from a wrong clock are watched as far as that needs no neighbours."""
        if (late := self.aligner.add(node, reports, now)) is None:
            return None
        presence = self.state.nodes.get(node)
        stray = late.times <= (presence.reported if presence else -LATEST)
        stray |= self.aligner.clock.is_wrong(node, now)
        if stray.any():
            self._strays.append((node, late.take(stray)))
        return None if stray.all() else late.take(~stray)

    def advance(self, now: float, connected: bool = True) -> Results:
        """Score the ticks that are complete, or have waited long enough. The nodes' silence
        counts only while the gateway is `connected` to its broker."""
        self._deaf_at = self._deaf_at if connected else now
        self._notice_silence(now)
        return self.close(self.aligner.due(now), now)

    def close(self, until: int = LATEST, now: float = 0.0) -> Results:
        """Score the ticks before `until`, complete or not."""
        results = Results()
        if span := self.aligner.close(until, now):
            self._score(span, self.aligner.astray(now) | self.state.forgotten, results)
        results.scores += [Scores.unscored(*one) for one in self.aligner.take_crowded()]
        strays, self._strays = self._strays + self.aligner.take_strays(), []
        for node, reports in strays:
            self._score_stray(node, reports)
            results.scores.append(Scores.unscored(node, reports))
        results.incidents |= self._ledger.take_changes()
        return results

    def accept(self, incident_id: str) -> tuple[str, ...]:
        """Take an open incident's channels for the new normal, and close it. Returns its nodes."""
        if (case := self._ledger.cases.get(incident_id)) is None:
            return ()
        for fault in list(self._ledger.members(incident_id)):
            self._ledger.end(fault, "accepted", self.state.waiting.closed)
            if fault.kind == LIMIT:  # nothing is dead, and the next breach is a new one
                self._ledger.observe(fault, Observation.DROP, self.state.waiting.closed)
            self.watch.tracker.take_as_normal(fault)
        return case.incident.nodes

    def forget(self, nodes: set[str]) -> None:
        """Expect these nodes no more, and the ones forgotten before again."""
        gone, self.state.forgotten = nodes - self.state.forgotten, nodes
        for node in gone:
            state, kinds = self.state, self.state.kinds
            for known in (
                state.nodes,
                state.channels,
                state.breaches,
                kinds.counts,
                kinds.dry_runs,
                self._latest,
            ):
                known.pop(node, None)
            self.aligner.clock.forget(node)
        for fault in [one for one in self._ledger.faults if one.evidence.node in gone]:
            self._ledger.end(fault, "forgotten", self.state.waiting.closed)
        if gone:
            self.watch.forget(gone)

    def adopt(self, incidents: Iterable[Incident], accepted: Iterable[Incident] = ()) -> None:
        """After a loss of memory, carry on these open incidents until their faults recover, and
        learn anew the levels that people had `accepted`."""
        state, watch = self.state, self.watch
        incidents = [one for one in incidents if one.id not in self._ledger.cases]
        for incident in incidents:
            if incident.kind == LIMIT:
                faults = list(adopt_breaches(incident, state.breaches))
                self._ledger.adopt(incident, faults, state.waiting.closed)
                self._review_limits(incident.nodes)
                continue
            faults = list(faults_of(incident, watch.scene))
            self._ledger.adopt(incident, faults, state.waiting.closed)
            for fault in (fault for fault in faults if fault.departure is None):
                node, channel, since = (
                    fault.evidence.node,
                    fault.evidence.channel,
                    fault.evidence.since,
                )
                if channel is None:
                    state.nodes[node] = Presence(from_datetime(since), self.tick, offline=True)
                else:
                    own = state.channels.setdefault(node, {})
                    own.setdefault(channel, Condition()).raised.add(fault.kind)
        watch.tracker.refresh()
        for one in (one for incident in accepted for one in incident.evidence if not one.limit):
            signal = watch.signals.column.get((one.node, one.channel or ""))
            if signal is not None and not watch.scene.unsound[signal]:
                watch.scene.evidence.rejoin(signal, VIEWS)

    def cover(self, now: float) -> dict[str, list[Cover]]:
        """By node, its channels that are not watched fully."""
        clock, ahead = self.aligner.clock, self.aligner.ahead(now)
        wrong = [node for node in self.state.nodes if node in ahead or clock.is_wrong(node, now)]
        return cover_of_site(self.watch.scene, self._ledger, self._latest, wrong)

    def _channel(self, key: Key) -> Channel:
        node, name = key
        own = self.state.kinds.declared.get(node, {}).get(name, Channel(name))
        modelled = self.specs[node].channels if node in self.specs else ()
        unit = own.unit or next((one.unit for one in modelled if one.name == name), "")
        return Channel(name, unit, limits=own.limits)

    def _review_limits(self, nodes: Iterable[str]) -> None:
        for node in nodes:
            self._limits.refresh(node)
            end_lifted(self._ledger, node, self._limits.channel, self.state.waiting.closed)

    def _notice_silence(self, now: float) -> None:
        clock, longest = self.aligner.clock, SILENT_GRACES * self.aligner.grace
        listening = now - self._deaf_at
        unheard = min(clock.silence(now), listening) > longest
        seconds = min(clock.without_reports(now), listening)
        if unheard or seconds > longest:
            lasted = round(seconds * SECOND)
            time = min(LATEST, self.state.waiting.closed + lasted)
            for finding in self._presence.silent(time, unheard, lasted):
                self._scorer.take(finding)

    def _score(self, span: Span, excused: set[str], results: Results) -> None:
        found = [*self._presence.run(span, excused)]
        for part in span.parts:
            found += self._flags.run(part, span.times[part.rows])
            found += self._limits.run(part, span.times[part.rows])
            self._latest[part.node] = part
        findings = deque(sorted(found, key=lambda finding: finding.time))
        step = max(1, CELLS // max(1, len(self.watch.signals)))
        for start in range(0, len(span.times), step):
            parts = span.parts if len(span.times) <= step else _cut(span.parts, start, start + step)
            self._scorer.run(span.times[start : start + step], parts, findings, results)

    def _score_stray(self, node: str, reports: Reports) -> None:
        """Its reports are taken to end at the site's present."""
        if (present := self.state.watch.time) is None or node in self.state.forgotten:
            return
        times = np.maximum.accumulate(reports.times)
        times = (times + (present - times[-1])).clip(min=EARLIEST)
        part = Part(node, reports, np.arange(len(times)))
        found = [*self._presence.returned(node, int(times[0])), *self._flags.run(part, times)]
        found += self._limits.run(part, times)
        findings, first = (
            deque(sorted(found, key=lambda one: one.time)),
            max(0, len(times) - STRAY_TICKS),
        )
        latest = _cut([part], first, len(times))
        self._scorer.run(times[first:], latest, findings, Results(), aligned=False)


def try_out(bundle: Bundle) -> None:
    """Raise an InputError unless a site can score with this bundle."""
    try:
        scorer = Scorer(
            bundle, WatchState(), Recent(), Ledger(Book()), bundle.manifest.tick, Kinds()
        )
        scorer.run(np.zeros(1, np.int64), [], deque(), Results())
    except InputError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"the bundle's parts do not fit each other: {error}") from error


def _cut(parts: list[Part], start: int, stop: int) -> list[Part]:
    masks = ((part, (start <= part.rows) & (part.rows < stop)) for part in parts)
    return [
        replace(part, reports=part.reports.take(mask), rows=part.rows[mask] - start)
        for part, mask in masks
        if mask.any()
    ]
