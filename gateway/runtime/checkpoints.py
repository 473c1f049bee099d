"""The live `Site`, kept in step with the store so that it can be resumed after any crash.

Should the site itself fail, on a checkpoint that no longer fits it or on a stored report, it is
resumed with less each time: first without its memory, then without the reports since the
checkpoint, which stay stored but unscored. So nothing in the store can stop it for good.
"""

import logging
import math
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from time import monotonic

from sqlalchemy.exc import SQLAlchemyError

from ...core.arrays import Ints
from ...core.bundle import Bundle
from ...core.messages import Batch
from ...core.snapshot import thaw
from ...core.times import EARLIEST
from ..ingest.alignment import Waiting
from ..ingest.roster import Roster
from ..results import Results
from ..rules import NO_RULES, Rules
from ..site import Site, SiteState
from ..store import History, Journal, StoreError
from ..store.cover import CoverRecorder
from ..store.feedback import feedback, verdicts
from ..store.journal import wall_clock
from ..store.schema import incidents

log = logging.getLogger(__name__)

# Seconds. A crash loses nothing by these waits, as the reports are stored and are scored again.
SAVE_EVERY, CHECKPOINT_EVERY = 5.0, 60.0
RELAPSE = 600.0  # seconds within which a failure is taken for the last one again
REMEDIES = ("scoring starts with no memory", "the latest reports stay unscored")


class Scoring:
    def __init__(
        self,
        journal: Journal,
        history: History,
        roster: Roster,
        bundle: Bundle | None,
        grace: float,
        rules: Rules = NO_RULES,
    ) -> None:
        self._rules = rules
        self._journal, self._history, self._roster, self._grace = journal, history, roster, grace
        self.bundle = bundle
        self.hurry = False  # whether to save without waiting
        self._budget = history.budget()  # a person's, in place of the bundle's
        self._cover = CoverRecorder(journal, history)
        self.connected = True  # whether the gateway has its broker
        self._saved = self._checkpointed = monotonic()
        self._failures, self._failed = 0, -math.inf
        self._accepted: list[str] = []
        self._stale, self._changed = True, False
        self._recover()

    def feed(self, batches: Iterable[tuple[str, Batch]]) -> None:
        """Take reports that are stored."""
        if not self._stale:  # or else resuming finds them there
            with self._guarded():
                for node, batch in batches:
                    self._feed(node, batch)

    def advance(self, until: int | None = None) -> None:
        """Score the ticks that are complete or, for a caller who knows better, those before."""
        self._recover()
        with self._guarded():
            now, site = monotonic(), self.site
            closed = site.advance(now, self.connected) if until is None else site.close(until, now)
            self._unsaved.extend(closed)
        self._recover()

    def activate(self, bundle: Bundle | None) -> None:
        self.advance()
        self.site = Site(bundle, self.site.state, self._grace, self._budget, rules=self._rules)
        self._changed = self.hurry = True
        self.bundle = bundle

    def obey(self) -> list[str]:
        """Do what people have asked for. Returns the nodes whose state is the new normal."""
        forgotten = self._history.forgotten()
        back = self.site.state.forgotten & self._roster.members.keys()
        if back or forgotten != self.site.state.forgotten:
            self._journal.note_forgotten(forgotten - back, back)
            self._forget(forgotten - back)
        if (budget := self._history.budget()) != self._budget:
            log.info("the budget is now %s", budget or "the bundle's")
            self._budget, self._changed, self._checkpointed = budget, True, -math.inf
            self.site.set_budget(budget)
        self._accepted = self._history.acceptances()
        nodes = [node for incident in self._accepted for node in self.site.accept(incident)]
        self.advance()
        return nodes

    @property
    def due(self) -> bool:
        return self.hurry or bool(self._unsaved.incidents) or monotonic() - self._saved > SAVE_EVERY

    def save(self, *, last: bool = False) -> tuple[Results, bool]:
        """Returns what was written, and whether there are late reports to score."""
        self._recover()
        now, results, late = monotonic(), self._unsaved, self._late
        for node in self.site.aligner.ahead(now):
            self._roster.warn(node, "clock", "its clock is ahead of the site's", wall_clock())
        for node, text in self.site.watch.staleness().items():
            self._roster.warn(node, "stale", text, wall_clock())
        forgotten = self.site.state.forgotten
        cover = {node: own for node, own in self.site.cover(now).items() if node not in forgotten}
        self._cover.record(cover, {*forgotten, *(one.node for one in results.scores)}, wall_clock())
        must = last or results.incidents or late or self._accepted
        checkpoint = must or (self._changed and now - self._checkpointed > CHECKPOINT_EVERY)
        self._journal.save(results, self.site.state if checkpoint else None, late, self._accepted)
        if checkpoint:
            self._checkpointed, self._changed = now, False
        self._unsaved, self._late, self._accepted = Results(), [], []
        self._saved, self.hurry = now, False
        return results, bool(late)

    def _feed(self, node: str, batch: Batch) -> None:
        self._changed, name = True, batch.reports.bundle
        if name and name != self.site.watch.signals.bundle:
            text = f"it runs the bundle {name}, and the gateway does not, so its scores go unused"
            self._roster.warn(node, "bundle", text, wall_clock())
        if late := self.site.receive(node, batch.reports, monotonic()):
            self._roster.counters["late"] += len(late)
            self._late.append((node, late.times))

    def _forget(self, nodes: set[str]) -> None:
        self.site.forget(nodes)
        for node in nodes:
            self._roster.forget(node)

    @contextmanager
    def _guarded(self) -> Generator[None]:
        self._stale = True
        try:
            yield
            self._stale = False
        except (SQLAlchemyError, StoreError):
            raise
        except Exception:
            self._failures, self._failed = self._recent_failures() + 1, monotonic()
            if self._failures > len(REMEDIES):
                raise
            self._roster.counters["setbacks"] += 1
            log.exception("scoring failed: %s", REMEDIES[self._failures - 1])

    def _recent_failures(self) -> int:
        return self._failures if monotonic() - self._failed < RELAPSE else 0

    def _recover(self) -> None:
        while self._stale:
            with self._guarded():
                self._resume(self._recent_failures())

    def _resume(self, failures: int) -> None:
        mark, since = self._journal.resume()
        state = thaw(mark.state, SiteState) if mark and mark.state and not failures else SiteState()
        if failures > 1:
            state.waiting, since = Waiting(mark.closed if mark else EARLIEST), ()
        elif mark:
            state.waiting = thaw(mark.waiting, Waiting)
        self.site = Site(self.bundle, state, self._grace, self._budget, rules=self._rules)
        for node, member in self._roster.members.items():
            if member.status.channels:
                self.site.declare(node, member.status.channels)
        self._unsaved, self._late = Results(), list[tuple[str, Ints]]()
        if failures or (mark and not mark.state):
            still_open = self._history.incidents(incidents.c.closed.is_(None))
            accepted = verdicts(self._history, feedback.c.accepted.is_(True))
            self.site.adopt(still_open, (one.incident for one in accepted))
            self._checkpointed, self._changed, self.hurry = -math.inf, True, True
        self._forget(self._history.forgotten())
        for node, batch in since:
            self._feed(node, batch)
