"""The gateway as a state machine: reports and the time go in; scores and incidents come out.

What comes out depends on the reports alone, and not on how they were batched or interleaved,
as long as none is late. That is why a backtest is what production would have done.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..core.bundle import Bundle
from ..core.messages import Evidence
from ..core.reports import Reports
from ..core.times import LATEST, SECOND, to_datetime
from .alignment import GRACE, Aligner, Part, Span, Waiting
from .checks import OFFLINE, Checks, Presence
from .incidents import Case, Ledger
from .results import Results, Scores
from .scorer import Past, Scorer
from .symptoms import Onset, Recovery, Symptom
from .watch import LOST

CELLS = 1 << 20  # ticks × signals scored at once, which bounds the memory that a backlog takes
SILENT_GRACES = 2  # without a word from any node, after which the site is cut off


@dataclass
class SiteState:
    """All that a site remembers. Saved and handed back, it carries on as if never stopped."""

    waiting: Waiting = field(default_factory=Waiting)
    nodes: dict[str, Presence] = field(default_factory=dict[str, Presence])
    scorers: dict[str, Past] = field(default_factory=dict[str, Past])  # by bundle id
    cases: list[Case] = field(default_factory=list[Case])
    cut_off: bool = False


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
        self.scorers: dict[str, Scorer] = {}
        for bundle in bundles:
            self.add(bundle)

    def add(self, bundle: Bundle) -> None:
        """Score reports under this bundle too, for as long as any use it."""
        scorer = self.scorers[bundle.id] = Scorer(bundle, self.state.scorers.get(bundle.id))
        self.state.scorers[scorer.id] = scorer.past

    def hear(self, node: str, now: float, *, stopped: bool = False) -> None:
        """Take a node's heartbeat, or its goodbye."""
        if presence := self.state.nodes.get(node):
            presence.stopped = stopped
        if not stopped:
            self.aligner.hear(node, now)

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

    def advance(self, now: float) -> Results:
        """Score the ticks that are complete, or have waited long enough."""
        self._notice_silence(self.aligner.silence(now))
        return self.close(self.aligner.due(now), now)

    def close(self, until: int = LATEST, now: float = 0.0) -> Results:
        """Score the ticks before `until`, complete or not."""
        results, self._results = self._results, Results()
        if span := self.aligner.close(until, now):
            symptoms = [*self._checks.run(span, self.aligner.astray(now))]
            symptoms += self._score(span, results)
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

    def _notice_silence(self, seconds: float) -> None:
        """With every node gone, no tick closes, so only the clock can tell."""
        state = self.state
        missed = sorted(node for node, p in state.nodes.items() if not p.stopped and not p.offline)
        time = min(LATEST, state.waiting.closed + round(seconds * SECOND))
        symptoms: list[Symptom] = []
        if missed and not state.cut_off and seconds > SILENT_GRACES * self.aligner.grace:
            gone = (Evidence(node, None, to_datetime(state.nodes[node].last)) for node in missed)
            symptoms += [Onset(time, f"silent {one.node!r}", one, OFFLINE) for one in gone]
            state.cut_off = True
        elif state.cut_off and state.waiting.reports:
            back = max(state.waiting.passed.values())
            symptoms += [Recovery(back, f"silent {node!r}") for node in state.nodes]
            state.cut_off = False
        if symptoms:
            self._results.incidents |= self._ledger.run(symptoms, state.waiting.closed)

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


def _cut(parts: list[Part], start: int, stop: int) -> list[Part]:
    masks = ((part, (start <= part.rows) & (part.rows < stop)) for part in parts)
    return [
        replace(part, reports=part.reports.take(mask), rows=part.rows[mask] - start)
        for part, mask in masks
        if mask.any()
    ]
