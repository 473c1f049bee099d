"""Tells one destination of a site's incidents as they open and close.

What it has told is in the store, and is written after the telling. So an outage or a restart only
delays an alert, and a crash at worst repeats one.
"""

from time import monotonic

from ..store import History
from ..store.deliveries import Deliveries
from ..store.feedback import Mutes, Verdict
from ..store.journal import wall_clock
from .destination import Destination
from .message import compose

# Seconds. Each attempt within MEMORY doubles the pause after the next. That one rule gathers a
# storm into a few messages, and backs off from a service that is down.
FIRST_PAUSE, LONGEST_PAUSE, MEMORY = 2.0, 300.0, 900.0


class Notifier:
    def __init__(self, history: History, destination: Destination) -> None:
        self._history, self._destination = history, destination
        self._deliveries = Deliveries(history, destination.key)
        self._attempts: list[float] = []
        self._due = 0.0

    def poll(self, now: float | None = None) -> None:
        now = monotonic() if now is None else now
        if now < self._due or not (news := self._news()):
            return
        self._attempts = [time for time in self._attempts if now - time < MEMORY] + [now]
        self._due = now + min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** (len(self._attempts) - 1))
        self._destination.send(compose(self._history.site, news))
        self._deliveries.mark(news)

    def _news(self) -> list[Verdict]:
        """An incident that is muted or false stays untold: for now, or once closed for good.
        Whoever was told of its opening is always told of its end."""
        mutes, unheard = Mutes(self._history, wall_clock()), self._deliveries.unheard()
        quiet = {v.incident.id: v for v in unheard if v.false or mutes.cover(v.incident)}
        self._deliveries.mark([one for one in quiet.values() if one.incident.closed])
        return [one for one in unheard if one.incident.id not in quiet] + self._deliveries.ended()
