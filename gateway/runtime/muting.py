"""Recurring mutes: as each window begins, it becomes an ordinary mute until its end."""

from collections.abc import Collection, Sequence

from ...core.schedules import Schedule, joined
from ...core.times import WEEK
from ..store import History
from ..store.feedback import WHOLE_SITE, mute, mutes


class RecurringMutes:
    def __init__(self, history: History, schedules: Sequence[Schedule]) -> None:
        self._history, self._schedules = history, schedules
        self._written: dict[tuple[Schedule, str], int] = {}  # the end of each one's last window

    def apply(self, nodes: Collection[str], now: int) -> None:
        """A window is written once, so that a person can end it early."""
        for schedule in (one for one in self._schedules if any(one.windows(now, now))):
            named = filter(schedule.names, nodes) if schedule.nodes else [WHOLE_SITE]
            if due := [node for node in named if self._written.get((schedule, node), 0) <= now]:
                end = joined([schedule], now, now + WEEK)[0][1]
                longer = self._history.rows(self._history.select(mutes, mutes.c.until >= end))
                if shorter := set(due) - {row.node for row in longer}:
                    mute(self._history, shorter, end)
                self._written |= {(schedule, node): end for node in due}
