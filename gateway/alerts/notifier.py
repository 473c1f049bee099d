"""Tells one destination of a site's incidents, of lasting losses of cover and of a lost broker.

Major incidents are told as they open, change their kind and close, and minor ones in a daily
digest. What has been told is in the store, and is written after the telling. So an outage or a
restart only delays an alert, and a crash at worst repeats one.
"""

import logging
from collections.abc import Callable
from time import monotonic

from ...core.times import DAY, HOUR, MINUTE, to_datetime
from ..display.overview import broker_lost
from ..incidents.cover import UNTOLD
from ..store import History
from ..store.cover import DatedCover, stored_cover
from ..store.deliveries import Deliveries, Marks
from ..store.feedback import Mutes, Verdict
from ..store.journal import wall_clock
from .destination import Destination, Undelivered
from .message import Alert, broker_alert, compose, cover_alert, summary

log = logging.getLogger(__name__)

# Seconds. Each attempt within MEMORY doubles the pause after the next. That one rule gathers a
# storm into a few messages, and backs off from a service that is down.
FIRST_PAUSE, LONGEST_PAUSE, MEMORY = 2.0, 300.0, 900.0
BROKER_OUTAGE = MINUTE  # a shorter one is a restart, and loses nothing
LASTING = HOUR  # a shorter loss of cover is a deployment, or a clock that is about to be set

# The subjects of marks: since when a digest has had news, and when a node's loss of cover was told.
_DIGEST, _COVER = "digest", "cover of "


class Notifier:
    def __init__(self, history: History, destination: Destination, digest: bool = True) -> None:
        """Without a `digest`, minor incidents are told at once too."""
        self._history, self._destination, self._digest = history, destination, digest
        self._at_once = Deliveries(history, destination.key)
        # It has a record of its own, so an incident that it listed is told again if it turns major.
        self._daily = Deliveries(history, f"{destination.key} digest")
        self._marks = Marks(history, destination.key)
        self._attempts: list[float] = []
        self._due = 0.0
        self._failed = False  # at the last attempt to tell of incidents
        self._broker_is_lost = False  # as far as the destination has been told

    def poll(self, now: float | None = None) -> None:
        now = monotonic() if now is None else now
        if now < self._due:
            return
        mutes = Mutes(self._history, wall_clock())
        news, digest, broker = self._urgent(mutes), self._due_digest(mutes), self._broker_news()
        renamed = [(one, was) for one, was in self._at_once.renamed() if not _is_hushed(one, mutes)]
        news += [one for one, _ in renamed]
        lost, back = self._cover_news(mutes)
        if not (news or digest or broker or lost or back):
            return
        self._attempts = [time for time in self._attempts if now - time < MEMORY] + [now]
        self._due = now + min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** (len(self._attempts) - 1))
        site, destination = self._history.site, self._destination
        if news:
            self._tell(news, {one.incident.id: was for one, was in renamed}, digest=False)
            self._daily.dismiss(news)
            self._at_once.mark(news)
        if broker:
            destination.send(broker)
            self._broker_is_lost = broker.tone == "failure"
        if lost:
            destination.send(cover_alert(site, lost, destination.room, self._history.zone()))
            self._marks.set([_COVER + node for node in lost], wall_clock())
        if back:
            destination.send(cover_alert(site, dict.fromkeys(back, ()), destination.room))
            self._marks.clear([_COVER + node for node in back])
        if digest and not news:  # or else it waits a moment, and repeats none of the news
            self._tell(digest, {}, digest=True)
            self._daily.mark(digest)
            self._marks.clear([_DIGEST])

    def _tell(self, news: list[Verdict], renamed: dict[str, str], *, digest: bool) -> None:
        """Apprise does not say whether a service is down or refuses this one message. So a message
        that fails again is followed by a bare summary: if that is taken, it was the message."""
        site, destination, retry = self._history.site, self._destination, self._failed
        self._failed = True
        try:
            # A URL with several recipients fails if one does. The others must get what is new.
            ordered, zone = news[::-1] if retry else news, self._history.zone()
            destination.send(compose(site, ordered, destination.room, digest, zone, renamed))
        except Undelivered as refusal:
            if not retry:
                raise
            destination.send(summary(site, news, digest, len(renamed)))
            log.warning("%s It took a summary instead.", refusal)
        self._failed = False

    def _broker_news(self) -> Alert | None:
        lost = broker_lost(self._history, now := wall_clock())
        if self._broker_is_lost:
            return None if lost else broker_alert(self._history.site, None)
        if lost and now - lost > BROKER_OUTAGE:
            return broker_alert(self._history.site, to_datetime(lost), self._history.zone())
        return None

    def _urgent(self, mutes: Mutes) -> list[Verdict]:
        def waits(one: Verdict) -> bool:
            return self._digest and one.incident.severity == "minor"

        return _news(self._at_once, mutes, waits)

    def _due_digest(self, mutes: Mutes) -> list[Verdict]:
        """A digest is due a day after it first had something to tell."""
        news = _news(self._daily, mutes, lambda _: False)
        self._daily.dismiss(one for one in news if one.incident.severity == "major")
        news, now = [one for one in news if one.incident.severity == "minor"], wall_clock()
        since = self._marks.times.get(_DIGEST)
        if news and (since is None or since > now):  # the clock may have been set back
            self._marks.set([_DIGEST], now)
        elif not news and since is not None:
            self._marks.clear([_DIGEST])
        return news if since is not None and now - since >= DAY else []

    def _cover_news(self, mutes: Mutes) -> tuple[dict[str, list[DatedCover]], list[str]]:
        """The nodes with a lasting loss that is still untold, and those whose loss has ended."""
        cover, long_ago = stored_cover(self._history), to_datetime(wall_clock() - LASTING)
        told = {name.removeprefix(_COVER) for name in self._marks.times if name != _DIGEST}
        lost = {
            node: lasting
            for node, own in sorted(cover.items())
            if node not in told and not mutes.until(node)
            if (lasting := [one for one in own if one.reason in UNTOLD and one.since < long_ago])
        }
        # A node that has gone from one loss to a worse one does not have its cover back.
        back = [
            node
            for node in sorted(told)
            if not mutes.until(node)
            if not any(one.reason in UNTOLD or one.extent == "none" for one in cover.get(node, ()))
        ]
        if back and (gone := self._history.forgotten().intersection(back)):
            self._marks.clear([_COVER + node for node in gone])
            back = [node for node in back if node not in gone]
        return lost, back


def _is_hushed(one: Verdict, mutes: Mutes) -> bool:
    return one.false or mutes.cover(one.incident)


def _news(deliveries: Deliveries, mutes: Mutes, waits: Callable[[Verdict], bool]) -> list[Verdict]:
    """An incident that is held back stays untold: for now, or once closed for good.
    Whoever was told of its opening is told of its end, once it is not muted."""

    def held_back(one: Verdict) -> bool:
        return waits(one) or _is_hushed(one, mutes)

    unheard = deliveries.unheard()
    deliveries.mark([one for one in unheard if one.incident.closed and held_back(one)])
    ended = [one for one in deliveries.ended() if not mutes.cover(one.incident)]
    return [one for one in unheard if not held_back(one)] + ended
