"""One site's gateway with its I/O: it owns the link, the journal and the clocks."""

import logging
from time import monotonic

from sqlalchemy import Engine

from ..core.arrays import Ints
from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.link import Broker, Link, Message
from ..core.messages import Ack, Batch, GatewayStatus, NodeStatus, from_json, to_json
from ..core.snapshot import thaw
from ..core.topics import Topics
from .alignment import GRACE, Waiting
from .announcer import Announcer
from .late import LatePass
from .results import Results, Scores
from .roster import Roster
from .site import Site, SiteState
from .store import History, Journal
from .store.journal import wall_clock

log = logging.getLogger(__name__)

# Seconds. A crash loses nothing by these waits, as the reports are stored and are scored again.
SAVE_EVERY, CHECKPOINT_EVERY = 5.0, 60.0
SETTLE = 2.0  # before late reports are scored, since other nodes' are often on their way


class Gateway:
    def __init__(
        self, broker: Broker, store: Engine, site: str, bundle: Bundle | None, grace: float = GRACE
    ) -> None:
        self._topics, self._grace = Topics(site), grace
        self.journal, self.history = Journal(store, site), History(store, site)
        # The same option on every start must not undo a later deployment.
        if bundle and bundle.id != self.history.overview().given_bundle:
            self.journal.keep_bundle(bundle, activate=True, given=True)
        overview = self.history.overview()
        self.bundle = self.history.bundle(overview.bundle)
        self.roster = Roster(self.history.nodes(), overview.counters or {})

        self._unsaved = Results()
        self._late: list[tuple[str, Ints]] = []
        self._accepted: list[str] = []
        self._saved = self._checkpointed = self._first_late = monotonic()
        self._changed = self._hurry = False
        self._connection = 0
        mark, since = self.journal.resume()
        state = thaw(mark.state, SiteState) if mark else SiteState()
        state.waiting = thaw(mark.waiting, Waiting) if mark else Waiting()
        others = (self.history.bundle(name) for name in state.scorers if name != overview.bundle)
        self.site = Site([one for one in (self.bundle, *others) if one], state, grace)
        for node, batch in since:
            self._feed(node, batch)

        inbound = [self._topics.every_node("reports"), self._topics.every_node("status")]
        will = Message(self._topics.gateway_status, to_json(GatewayStatus("offline")))
        self.link = Link(broker, inbound, will)
        self._announcer = Announcer(self.link, self.journal, self.history)
        self._late_pass = LatePass(self.journal, self.history, self._new_site)

    def poll(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for messages, then do whatever is due."""
        catching_up = self._late_pass.due and monotonic() - self._first_late > SETTLE
        hurried = catching_up or (self._announcer.busy and self.link.ready)
        self._take(self.link.receive(min(timeout, 0.005) if hurried else timeout))
        if self._connection != self.link.connections:
            self._connection = self.link.connections
            self._publish_status()
        self._unsaved.extend(self.site.advance(monotonic()))
        if self._hurry or self._unsaved.incidents or monotonic() - self._saved > SAVE_EVERY:
            self._save()
        if catching_up:
            self._tell(self._late_pass.step())
        self._announcer.poll()

    def activate(self, bundle: Bundle) -> None:
        """Make this the site's bundle. Reports under earlier ones are still scored."""
        self.journal.keep_bundle(bundle, activate=True)
        others = (self.history.bundle(name) for name in self.site.scorers if name != bundle.id)
        self._unsaved.extend(self.site.advance(monotonic()))
        self.bundle = bundle
        self.site = Site([bundle, *filter(None, others)], self.site.state, self._grace)
        self._publish_status()

    def finish(self, until: int) -> None:
        """Close the ticks before this time, for a caller who knows that they are complete."""
        self._unsaved.extend(self.site.close(until, monotonic()))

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

    def _take(self, messages: list[Message]) -> None:
        received: list[tuple[str, Batch]] = []
        for message in messages:
            node = None
            try:
                node, leaf = self._topics.parse(message.topic)
                if leaf == "reports":
                    batch = Batch.decode(message.payload)
                    self.roster.admit(node, self.site.specs, wall_clock())
                    received.append((node, batch))
                elif message.payload:  # an empty one only clears what the broker retained
                    self._heartbeat(node, from_json(message.payload, NodeStatus), message.retained)
            except InputError as error:
                self._refuse(node, error)
        if not received:
            return
        fresh = self.journal.record(received)
        for node, batch in received:
            self.link.send(self._topics.node(node, "ack"), to_json(Ack(batch.boot, batch.end)))
        for node, batch in fresh:
            self.roster.report(node, batch.reports, wall_clock())
            self._feed(node, batch)

    def _heartbeat(self, node: str, status: NodeStatus, retained: bool) -> None:
        stopped = status.state == "stopped"
        if not retained:  # the broker's copy may be of any age
            self.roster.admit(node, self.site.specs, wall_clock())
            self.roster.heartbeat(node, status, wall_clock())
            self._hurry |= stopped
        if stopped or not retained:
            self.site.hear(node, monotonic(), stopped=stopped)

    def _refuse(self, node: str | None, error: InputError) -> None:
        count = self.roster.counters["refused"] = self.roster.counters["refused"] + 1
        if node in self.roster.members:
            self.roster.warn(node, "refused", f"a message was refused: {error}", wall_clock())
        elif count.bit_count() == 1:  # ever more rarely, so that a flood cannot fill the log
            log.warning("refused message number %d, from %r: %s", count, node, error)

    def _feed(self, node: str, batch: Batch) -> None:
        self._changed, name = True, batch.reports.bundle
        if name and name not in self.site.scorers:
            if bundle := self.history.bundle(name):
                self.site.add(bundle)
            else:
                text = f"the gateway lacks its bundle {name}, so only its health is checked"
                self.roster.warn(node, "bundle", text, wall_clock())
        if late := self.site.receive(node, batch.reports, monotonic()):
            self.roster.counters["late"] += len(late)
            if node in self.roster.members and self.roster.members[node].skewed:
                self._unsaved.scores.append(Scores.unscored(node, late))
            else:
                self._late.append((node, late.times))

    def _save(self, *, last: bool = False) -> None:
        now = monotonic()
        if not last:
            self._apply_acceptances()
        for node in self.site.aligner.ahead(now):
            self.roster.warn(node, "clock", "its clock is ahead of the site's", wall_clock())
        must = last or self._unsaved.incidents or self._late or self._accepted
        checkpoint = must or (self._changed and now - self._checkpointed > CHECKPOINT_EVERY)
        state = self.site.state if checkpoint else None
        self.journal.save(self._unsaved, state, self._late, self._accepted)
        self._tell(self._unsaved)
        if self._late and not self._late_pass.due:
            self._late_pass.due, self._first_late = True, now
        if checkpoint:
            self._checkpointed, self._changed = now, False
        self._unsaved, self._late, self._accepted = Results(), [], []
        self._saved, self._hurry = now, False
        changes = self.roster.take_changes(wall_clock())
        self.journal.report_in(changes, self.roster.counters, alive=not last)

    def _apply_acceptances(self) -> None:
        self._accepted = self.history.acceptances()
        for incident_id in self._accepted:
            for node in self.site.accept(incident_id):
                self.link.send(self._topics.node(node, "refill"), b"{}")
        if self._accepted:
            self._unsaved.extend(self.site.advance(monotonic()))

    def _tell(self, results: Results) -> None:
        self._announcer.due |= bool(results.incidents)
        for one in results.incidents.values():
            state = "closed" if one.closed else "open"
            log.info("incident %s is %s: %s on %s", one.id, state, one.kind, ", ".join(one.nodes))

    def _new_site(self, grace: float) -> Site:
        return Site([self.bundle] if self.bundle else [], grace=grace)

    def _publish_status(self) -> None:
        status = GatewayStatus("online", self.bundle.id if self.bundle else "")
        self.link.send(self._topics.gateway_status, to_json(status), retain=True)
