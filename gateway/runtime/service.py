"""One site's gateway with its I/O: it owns the link, the journal and the clocks."""

import logging
from collections import Counter
from contextlib import ExitStack, closing
from time import monotonic

from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from ...core.bundle import Bundle
from ...core.link import Broker, Link, Message
from ...core.messages import GatewayStatus, to_json
from ...core.rollout import Receiver
from ...core.topics import Topics
from ..ingest.alignment import GRACE
from ..ingest.roster import Roster
from ..results import Results
from ..rules import NO_RULES, Rules
from ..site import Site
from ..store import History, Journal
from ..store.journal import BROKER_LOST, wall_clock
from ..store.requests import set_timezone
from ..store.upkeep import Upkeep
from .announcer import Announcer
from .backfill import Backfill
from .checkpoints import Scoring
from .muting import RecurringMutes
from .quality import QualityPublisher
from .receiving import Receiving
from .rollout import StoredBundles

log = logging.getLogger(__name__)

# Seconds.
SETTLE = 2.0  # before late reports are scored, since other nodes' are often on their way
UPKEEP_EVERY = 10.0  # while it finds nothing to do
STATUS_EVERY = 60.0  # since the will of a worker that held the site before may overwrite it


class Gateway:
    def __init__(
        self,
        broker: Broker,
        store: Engine,
        site: str,
        bundle: Bundle | None,
        grace: float = GRACE,
        rules: Rules = NO_RULES,
        timezone: str | None = None,
        quality: bool = False,
    ) -> None:
        self._topics = Topics(site)
        with ExitStack() as undo:
            self.journal = undo.enter_context(closing(Journal(store, site)))
            self.history = History(store, site)
            if timezone:
                set_timezone(self.history, timezone)
            # The same option on every start must not undo a later deployment.
            if bundle and bundle.id != self.history.overview().given_bundle:
                self.journal.keep_bundle(bundle, activate=True, given=True)
            overview = self.history.overview()
            self.roster = Roster(self.history.nodes(), overview.counters or {})
            # Counters are saved now and then, but the journal numbers reports as it stores them.
            self.roster.counters |= Counter(reports=self.journal.reports)
            active = self.history.bundle(overview.bundle)
            self._scoring = Scoring(self.journal, self.history, self.roster, active, grace, rules)
            undo.pop_all()

        inbound = [self._topics.every_node("reports"), self._topics.every_node("status")]
        will = Message(self._topics.gateway_status, to_json(GatewayStatus("offline")))
        self.link = Link(broker, inbound, will)
        self._receiving = Receiving(self.link, self.journal, self.roster, self._scoring)
        bundles = StoredBundles(self.journal, self.history, self.activate)
        self._rollout = Receiver(self.link, self._topics, None, bundles)
        self._announcer = Announcer(self.link, self.journal, self.history)
        self._quality = QualityPublisher(self.link, self._topics, self.history) if quality else None
        self._backfill = Backfill(self.journal, self.history, lambda: self.bundle, rules)
        self._mutes = RecurringMutes(self.history, rules.mutes)
        self._upkeep = Upkeep(self.journal)
        self._first_late = self._upkeep_at = self._status_at = monotonic()
        self._trouble, self._published, self._dropped = "", (0, GatewayStatus("offline")), 0

    @property
    def site(self) -> Site:
        return self._scoring.site

    @property
    def bundle(self) -> Bundle | None:
        return self._scoring.bundle

    def poll(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for messages, then do whatever is due."""
        catching_up = self._backfill.due and monotonic() - self._first_late > SETTLE
        hurried = catching_up or (self._announcer.busy and self.link.ready)
        messages = self.link.receive(min(timeout, 0.005) if hurried else timeout)
        self._watch_link()
        try:
            self._receiving.take(self._rollout.poll(messages))
            # Before any incident is written, since its alert may leave at once.
            self._mutes.apply([*self.roster.members, *self.site.specs], wall_clock())
            self._scoring.advance()
            if self._scoring.due:
                for node in self._scoring.obey():
                    self.link.send(self._topics.node(node, "refill"), b"{}")
                self._save()
            if catching_up:
                self._tell(self._backfill.step())
            self._announcer.poll()
            if self._quality:
                self._quality.poll(self.site)
            if monotonic() >= self._upkeep_at and not self._upkeep.step(self.journal.clock()):
                self._upkeep_at = monotonic() + UPKEEP_EVERY
        except OperationalError as error:
            self.roster.counters["store_failures"] += 1
            self._trouble = f"cannot write the store: {error.orig}"[:256]
            self._publish_status()
            raise
        self._publish_status()

    def activate(self, bundle: Bundle | None) -> None:
        """Make this the site's bundle. What has been learned of each signal stays."""
        self.journal.keep_bundle(bundle, activate=True)
        self._scoring.activate(bundle)
        self._publish_status()

    def finish(self, until: int) -> None:
        """Close the ticks before this time, for a caller who knows that they are complete."""
        self._scoring.advance(until)

    def close(self) -> None:
        try:
            self._save(last=True)
            deadline = monotonic() + 2
            while self._announcer.busy and self.link.ready and monotonic() < deadline:
                self.link.receive(0.005)
                self._announcer.poll()
            self.link.send(
                self._topics.gateway_status, to_json(GatewayStatus("offline")), retain=True
            )
        finally:
            self.link.close()
            self.journal.close()

    def _watch_link(self) -> None:
        self._scoring.connected, lost = self.link.ready, self.roster.counters[BROKER_LOST]
        if lost and self.link.ready:
            del self.roster.counters[BROKER_LOST]
            self._scoring.hurry = True
        elif not lost and not self.link.ready and self.link.troubles:
            self.roster.counters[BROKER_LOST], self._scoring.hurry = wall_clock(), True

    def _save(self, *, last: bool = False) -> None:
        results, late = self._scoring.save(last=last)
        self._tell(results)
        if late and not self._backfill.due:
            self._backfill.due, self._first_late = True, monotonic()
        if dropped := self.link.dropped - self._dropped:
            self.roster.counters["deferred"] += dropped
            self._dropped += dropped
        changes = self.roster.take_changes(wall_clock())
        self.journal.report_in(changes, self.roster.counters, alive=not last)
        self._trouble = ""

    def _tell(self, results: Results) -> None:
        self._announcer.due |= bool(results.incidents)
        for one in results.incidents.values():
            state = "closed" if one.closed else "open"
            log.info("incident %s is %s: %s on %s", one.id, state, one.kind, ", ".join(one.nodes))

    def _publish_status(self) -> None:
        status = GatewayStatus("online", self.bundle.id if self.bundle else "", self._trouble)
        news = self.link.connections, status
        if self.link.ready and (news != self._published or monotonic() >= self._status_at):
            self.link.send(self._topics.gateway_status, to_json(status), retain=True)
            self._published, self._status_at = news, monotonic() + STATUS_EVERY
