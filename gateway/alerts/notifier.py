"""Tells one destination of a site's incidents as they open and close, and of a lost broker.

Which incidents it has told of is in the store, and is written after the telling. So an outage or a
restart only delays an alert, and a crash at worst repeats one.
"""

import logging
from time import monotonic

from ...core.times import MINUTE, to_datetime
from ..display.overview import broker_lost
from ..store import History
from ..store.deliveries import Deliveries
from ..store.feedback import Mutes, Verdict
from ..store.journal import wall_clock
from .destination import Destination, Undelivered
from .message import Alert, broker_alert, compose, summary

log = logging.getLogger(__name__)

# Seconds. Each attempt within MEMORY doubles the pause after the next. That one rule gathers a
# storm into a few messages, and backs off from a service that is down.
FIRST_PAUSE, LONGEST_PAUSE, MEMORY = 2.0, 300.0, 900.0
BROKER_OUTAGE = MINUTE  # a shorter one is a restart, and loses nothing


class Notifier:
    def __init__(self, history: History, destination: Destination) -> None:
        self._history, self._destination = history, destination
        self._deliveries = Deliveries(history, destination.key)
        self._attempts: list[float] = []
        self._due = 0.0
        self._failed = False  # at the last attempt to tell of incidents
        self._broker_is_lost = False  # as far as the destination has been told

    def poll(self, now: float | None = None) -> None:
        now = monotonic() if now is None else now
        if now < self._due:
            return
        news, broker = self._news(), self._broker_news()
        if not news and not broker:
            return
        self._attempts = [time for time in self._attempts if now - time < MEMORY] + [now]
        self._due = now + min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** (len(self._attempts) - 1))
        if news:
            self._tell(news)
        if broker:
            self._destination.send(broker)
            self._broker_is_lost = broker.tone == "failure"

    def _tell(self, news: list[Verdict]) -> None:
        """Apprise does not say whether a service is down or refuses this one message. So a message
        that fails again is followed by a bare summary: if that is taken, it was the message."""
        site, destination, retry = self._history.site, self._destination, self._failed
        self._failed = True
        try:
            # A URL with several recipients fails if one does. The others must get what is new.
            destination.send(compose(site, news[::-1] if retry else news, destination.room))
        except Undelivered as refusal:
            if not retry:
                raise
            destination.send(summary(site, news))
            log.warning("%s It took a summary instead.", refusal)
        self._failed = False
        self._deliveries.mark(news)

    def _broker_news(self) -> Alert | None:
        lost = broker_lost(self._history, now := wall_clock())
        if self._broker_is_lost:
            return None if lost else broker_alert(self._history.site, None)
        if lost and now - lost > BROKER_OUTAGE:
            return broker_alert(self._history.site, to_datetime(lost))
        return None

    def _news(self) -> list[Verdict]:
        """An incident that is muted or false stays untold: for now, or once closed for good.
        Whoever was told of its opening is always told of its end."""
        mutes, unheard = Mutes(self._history, wall_clock()), self._deliveries.unheard()
        quiet = {v.incident.id: v for v in unheard if v.false or mutes.cover(v.incident)}
        self._deliveries.mark([one for one in quiet.values() if one.incident.closed])
        return [one for one in unheard if one.incident.id not in quiet] + self._deliveries.ended()
