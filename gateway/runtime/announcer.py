"""Publishes each new or changed incident until the broker confirms it.

An incident is marked only after the confirmation, so a crash in between repeats it, with the
same id, and nothing else does.
"""

from paho.mqtt.client import MQTTMessageInfo

from ...core.link import Link
from ...core.topics import Topics
from ..store import History, Journal
from ..store.schema import incidents

IN_FLIGHT = 100


class Announcer:
    def __init__(self, link: Link, journal: Journal, history: History) -> None:
        self._link, self._journal, self._history = link, journal, history
        self._topics = Topics(journal.site)
        self._sent: dict[str, tuple[str, MQTTMessageInfo]] = {}
        self.due = True  # whether the store may hold anything unannounced

    @property
    def busy(self) -> bool:
        return self.due or bool(self._sent)

    def poll(self) -> None:
        if done := {name: body for name, (body, info) in self._sent.items() if info.is_published()}:
            self._journal.mark_announced(done)
            self._sent = {name: sent for name, sent in self._sent.items() if name not in done}
        if self._sent or not self.due or not self._link.ready:
            return
        query = self._history.select(incidents, ~incidents.c.announced).order_by(incidents.c.opened)
        rows = list(self._history.rows(query.limit(IN_FLIGHT)))
        for row in rows:
            if info := self._link.announce(self._topics.incident(row.id), row.body.encode()):
                self._sent[row.id] = row.body, info
        self.due = bool(rows)
