"""The way in: each message is checked, and its reports are stored and only then acknowledged."""

import logging
from time import monotonic

from ...core.errors import InputError
from ...core.link import Link, Message
from ...core.messages import Ack, Batch, NodeStatus, from_json, to_json
from ...core.topics import Topics
from ..ingest.roster import Roster
from ..store import Journal
from ..store.journal import wall_clock
from .checkpoints import Scoring

log = logging.getLogger(__name__)


class Receiving:
    def __init__(self, link: Link, journal: Journal, roster: Roster, scoring: Scoring) -> None:
        self._link, self._journal, self._roster, self._scoring = link, journal, roster, scoring
        self._topics = Topics(journal.site)

    def take(self, messages: list[Message]) -> None:
        now, site = wall_clock(), self._scoring.site
        received: list[tuple[str, Batch]] = []
        for message in messages:
            node = None
            try:
                node, leaf = self._topics.parse(message.topic)
                if leaf == "reports" and site.aligner.is_full(node):
                    self._roster.counters["deferred"] += 1  # its node sends it again
                elif leaf == "reports":
                    batch = Batch.decode(message.payload)
                    self._roster.admit(node, site.specs, now)
                    received.append((node, batch))
                elif leaf == "status" and message.payload:  # an empty one clears a retained one
                    self._heartbeat(node, from_json(message.payload, NodeStatus), message.retained)
            except InputError as error:
                self._refuse(node, error)
        if not received:
            return
        fresh = self._journal.record(received)
        for node, batch in received:
            self._link.send(self._topics.node(node, "ack"), to_json(Ack(batch.boot, batch.end)))
        for node, batch in fresh:
            self._roster.report(node, batch.reports, now)
        self._scoring.feed(fresh)

    def _heartbeat(self, node: str, status: NodeStatus, retained: bool) -> None:
        site, stopped = self._scoring.site, status.state == "stopped"
        if not retained:  # the broker's copy may be of any age
            self._roster.admit(node, site.specs, wall_clock())
            self._roster.heartbeat(node, status, wall_clock())
            self._scoring.hurry |= stopped
            if status.channels:
                site.declare(node, status.channels)
        if stopped or not retained:
            site.hear(node, monotonic(), stopped=stopped, skewed=self._roster.is_skewed(node))

    def _refuse(self, node: str | None, error: InputError) -> None:
        count = self._roster.counters["refused"] = self._roster.counters["refused"] + 1
        if node in self._roster.members:
            self._roster.warn(node, "refused", f"a message was refused: {error}", wall_clock())
        elif count.bit_count() == 1:  # ever more rarely, so that a flood cannot fill the log
            log.warning("refused message number %d, from %r: %s", count, node, error)
