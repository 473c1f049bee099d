"""The gateway as a state machine: reports and the time go in; scores and incidents come out.

What comes out depends on the reports alone, and not on how they were batched or interleaved,
as long as none is late. That is why a backtest is what production would have done.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.messages import Evidence, Incident
from ..core.reports import Reports
from ..core.times import LATEST, SECOND, to_datetime
from .checks import OFFLINE, Checks, Presence
from .detection.blame import LOST
from .detection.scorer import Past, Scorer
from .ingest.alignment import GRACE, Aligner, Part, Span, Waiting
from .ledger import Case, Ledger
from .results import Results, Scores
from .symptoms import Onset, Recovery, Symptom

CELLS = 1 << 20  # ticks × signals scored at once, which bounds the memory that a backlog takes
RELEARN = 300  # ticks that filters with no memory get to find a known fault again
SILENT_GRACES = 2  # without a word from any node, after which the site is cut off


@dataclass
class SiteState:
    """All that a site remembers. Saved and handed back, it carries on as if never stopped."""

    waiting: Waiting = field(default_factory=Waiting)
    nodes: dict[str, Presence] = field(default_factory=dict[str, Presence])
    scorers: dict[str, Past] = field(default_factory=dict[str, Past])  # by bundle id
    cases: list[Case] = field(default_factory=list[Case])
    cut_off: bool = False
    forgotten: set[str] = field(default_factory=set[str])  # nodes that are no longer expected


class Site:
    def __init__(
        self, bundles: Sequence[Bundle], state: SiteState | None = None, grace: float = GRACE
    ) -> None:
        """The first bundle sets the tick and says which nodes to expect. With none, only the
        checks run. Each report is scored under the bundle that it names."""
        self.state = state = state or SiteState()
        manifest = bundles[0].manifest if bundles else None
        self.specs = {spec.name: spec for spec in manifest.nodes} if manifest else {}
        self.tick = manifest.tick if manifest else SECOND
        self.aligner = Aligner(state.waiting, self.tick, self.specs, grace)
        self._checks = Checks(state.nodes, self.specs, self.tick)
        self._ledger = Ledger(state.cases, self.tick)
        self._results = Results()
        self._deaf_at = -math.inf  # when the gateway last had no broker
        self.scorers: dict[str, Scorer] = {}
        for bundle in bundles:
            self.add(bundle)

    def add(self, bundle: Bundle) -> None:
        """Score reports under this bundle too, for as long as any use it."""
        scorer = self.scorers[bundle.id] = Scorer(bundle, self.state.scorers.get(bundle.id))
        self.state.scorers[scorer.id] = scorer.past

    def hear(self, node: str, now: float, *, stopped: bool = False, skewed: bool = False) -> None:
        """Take a node's heartbeat, or its goodbye. `skewed` says that its clock is in doubt."""
        if presence := self.state.nodes.get(node):
            presence.stopped = stopped
        if not stopped:
            self.aligner.clock.hear(node, now, skewed)

    def receive(self, node: str, reports: Reports, now: float) -> Reports | None:
        """Take a node's next reports. Hands back those that came too late to be scored here,
        but fill a gap. Those that repeat the past, from a clock set back, get no network score."""
        if (late := self.aligner.add(node, reports, now)) is None:
            return None
        presence = self.state.nodes.get(node)
        repeated = late.times <= (presence.reported if presence else -LATEST)
        if repeated.any():
            self._results.scores.append(Scores.unscored(node, late.take(repeated)))
        return None if repeated.all() else late.take(~repeated)

    def advance(self, now: float, connected: bool = True) -> Results:
        """Score the ticks that are complete, or have waited long enough. The nodes' silence
        counts only while the gateway is `connected` to its broker."""
        self._deaf_at = self._deaf_at if connected else now
        self._notice_silence(min(self.aligner.clock.silence(now), now - self._deaf_at))
        return self.close(self.aligner.due(now), now)

    def close(self, until: int = LATEST, now: float = 0.0) -> Results:
        """Score the ticks before `until`, complete or not."""
        results, self._results = self._results, Results()
        if span := self.aligner.close(until, now):
            excused = self.aligner.astray(now) | self.state.forgotten
            symptoms = [*self._checks.run(span, excused)]
            symptoms += self._score(span, results)
            if self.state.cut_off:
                back, self.state.cut_off = int(span.times[-1]), False
                symptoms += [Recovery(back, f"silent {node!r}") for node in self.state.nodes]
            results.incidents |= self._ledger.run(symptoms, int(span.times[-1]))
        results.scores += [Scores.unscored(*stray) for stray in self.aligner.take_unaligned()]
        return results

    def accept(self, incident_id: str) -> tuple[str, ...]:
        """Take an open incident for the new normal, and close it. Returns its nodes."""
        incident = next(
            (c.incident for c in self.state.cases if c.incident.id == incident_id), None
        )
        if incident is None:
            return ()
        now = self.state.waiting.closed
        if incident.kind != OFFLINE:
            cleared = [
                s for scorer in self.scorers.values() for s in scorer.accept(incident.nodes, now)
            ]
            self._results.incidents |= self._ledger.run(cleared, now)
        self._results.incidents |= self._ledger.accept(incident_id, now)
        return incident.nodes

    def forget(self, nodes: set[str]) -> None:
        """Expect these nodes no more, and the ones forgotten before again."""
        now, keys = self.state.waiting.closed, list[str]()
        for node in nodes - self.state.forgotten:
            self.state.nodes.pop(node, None)
            self.aligner.clock.forget(node)
            keys += [k for c in self.state.cases for k, n in c.symptoms.items() if n == node]
        self.state.forgotten = nodes
        if keys:
            self._results.incidents |= self._ledger.run([Recovery(now, key) for key in keys], now)

    def staleness(self) -> dict[str, str]:
        """The nodes that no longer behave as when the site's bundle was trained, and how."""
        active = next(iter(self.scorers.values()), None)
        return active.staleness() if active else {}

    def adopt(self, incidents: Iterable[Incident]) -> None:
        """Carry on open incidents of which the memory is lost. Each closes by itself unless its
        fault shows again."""
        for incident in incidents:
            self._ledger.adopt(incident, self.state.waiting.closed + RELEARN * self.tick)

    def _notice_silence(self, seconds: float) -> None:
        """With every node gone, no tick closes, so only the clock can tell."""
        state = self.state
        if state.cut_off or seconds <= SILENT_GRACES * self.aligner.grace:
            return
        time = min(LATEST, state.waiting.closed + round(seconds * SECOND))
        gone = [
            Evidence(node, None, to_datetime(presence.last))
            for node, presence in sorted(state.nodes.items())
            if not presence.stopped and not presence.offline
        ]
        onsets = [Onset(time, f"silent {one.node!r}", one, OFFLINE) for one in gone]
        self._results.incidents |= self._ledger.run(onsets, state.waiting.closed)
        state.cut_off = True

    def _score(self, span: Span, results: Results) -> list[Symptom]:
        symptoms: list[Symptom] = []
        unclaimed = {id(part): part for part in span.parts}
        for rank, scorer in enumerate(list(self.scorers.values())):
            own = [p for p in span.parts if p.reports.bundle == scorer.id and scorer.layout.fits(p)]
            for part in own:
                del unclaimed[id(part)]
            step = max(1, CELLS // scorer.layout.signals)
            for start in range(0, len(span.times), step):
                parts = own if len(span.times) <= step else _cut(own, start, start + step)
                symptoms += scorer.run(span.times[start : start + step], parts, results)
            if rank and scorer.past.idle > LOST:  # by now it has cleared its suspects
                del self.scorers[scorer.id], self.state.scorers[scorer.id]
        results.scores += [Scores.unscored(part.node, part.reports) for part in unclaimed.values()]
        return symptoms


def try_out(bundle: Bundle) -> None:
    """Raise an InputError unless a site can score with this bundle."""
    try:
        Scorer(bundle).run(np.zeros(1, np.int64), [], Results())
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
