"""The gateway as a state machine: reports and the time go in; scores and incidents come out.

What comes out depends on the reports alone, and not on how they were batched or interleaved,
as long as none is late. That is why a backtest is what production would have done.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..core.bundle import Bundle
from ..core.reports import Reports
from ..core.times import LATEST, SECOND
from .alignment import GRACE, Aligner, Part, Span, Waiting
from .checks import Checks, Presence
from .incidents import Case, Ledger
from .results import Results, Scores
from .scorer import Past, Scorer
from .symptoms import Recovery, Symptom

CELLS = 1 << 20  # ticks × signals scored at once, which bounds the memory that a backlog takes


@dataclass
class SiteState:
    """All that a site remembers. Saved and handed back, it carries on as if never stopped."""

    waiting: Waiting = field(default_factory=Waiting)
    nodes: dict[str, Presence] = field(default_factory=dict[str, Presence])
    scorers: dict[str, Past] = field(default_factory=dict[str, Past])  # by bundle id
    cases: list[Case] = field(default_factory=list[Case])


class Site:
    def __init__(
        self, bundles: Sequence[Bundle], state: SiteState | None = None, grace: float = GRACE
    ) -> None:
        """The first bundle sets the tick and says which nodes to expect. With none, only the
        checks run. Each report is scored under the bundle that it names."""
        self.state = state = state or SiteState()
        manifest = bundles[0].manifest if bundles else None
        specs = {spec.name: spec for spec in manifest.nodes} if manifest else {}
        self.tick = manifest.tick if manifest else SECOND
        self.aligner = Aligner(state.waiting, self.tick, specs, grace)
        self._checks = Checks(state.nodes, specs, self.tick)
        self._ledger = Ledger(state.cases, self.tick)
        self._scorers = [Scorer(bundle, state.scorers.get(bundle.id)) for bundle in bundles]
        self._orphans = [
            f"{name} {suspect.signal}"
            for name, past in state.scorers.items()
            if name not in [bundle.id for bundle in bundles]
            for suspect in past.watch.suspects
        ]
        state.scorers = {scorer.id: scorer.past for scorer in self._scorers}

    def receive(self, node: str, reports: Reports, now: float) -> Reports | None:
        """Take a node's next reports, and hand back those that are late."""
        return self.aligner.add(node, reports, now)

    def advance(self, now: float) -> Results:
        """Score the ticks that are complete, or have waited long enough."""
        return self.close(self.aligner.due(now), now)

    def close(self, until: int = LATEST, now: float = 0.0) -> Results:
        """Score the ticks before `until`, complete or not."""
        results = Results()
        if span := self.aligner.close(until, now):
            symptoms: list[Symptom] = [Recovery(int(span.times[0]), key) for key in self._orphans]
            self._orphans = []
            symptoms += self._checks.run(span, excused=self.aligner.astray(now))
            symptoms += self._score(span, results)
            results.incidents = self._ledger.run(symptoms, int(span.times[-1]))
        results.scores += [Scores.unscored(*stray) for stray in self.aligner.take_unaligned()]
        return results

    def _score(self, span: Span, results: Results) -> list[Symptom]:
        symptoms: list[Symptom] = []
        unclaimed = {id(part): part for part in span.parts}
        for scorer in self._scorers:
            own = [p for p in span.parts if p.reports.bundle == scorer.id and scorer.layout.fits(p)]
            for part in own:
                del unclaimed[id(part)]
            step = max(1, CELLS // scorer.layout.signals)
            for start in range(0, len(span.times), step):
                parts = own if len(span.times) <= step else _cut(own, start, start + step)
                symptoms += scorer.run(span.times[start : start + step], parts, results)
        results.scores += [Scores.unscored(part.node, part.reports) for part in unclaimed.values()]
        return symptoms


def _cut(parts: list[Part], start: int, stop: int) -> list[Part]:
    masks = ((part, (start <= part.rows) & (part.rows < stop)) for part in parts)
    return [
        replace(part, reports=part.reports.take(mask), rows=part.rows[mask] - start)
        for part, mask in masks
        if mask.any()
    ]
