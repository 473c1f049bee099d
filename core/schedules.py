"""Times of the week in a site's time zone, such as `pump*=mon-fri 18:00-06:00`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from fnmatch import fnmatchcase
from heapq import merge
from typing import Self
from zoneinfo import ZoneInfo

from .errors import InputError
from .times import DAY, EARLIEST, LATEST, WEEK, from_datetime, to_datetime

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MINUTES = 24 * 60  # of a day

Window = tuple[int, int]  # its start, and the first time after it

_FORM = re.compile(r"(?P<days>[a-z, -]*?) ?((?P<start>\d\d?:[0-5]\d) ?- ?(?P<stop>\d\d?:[0-5]\d))?")


def parse_zone(name: str | None) -> ZoneInfo:
    try:
        return ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f"--timezone {name!r} is not a name such as Europe/Paris.") from error


@dataclass(frozen=True)
class Schedule:
    nodes: str  # a pattern; empty for the whole site
    days: frozenset[int]  # on which a window starts; Monday is 0
    start: int  # in minutes after that day's midnight, by the clock on the wall
    stop: int  # the same, and so over 24 hours if it ends on the next day
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str, zone: ZoneInfo) -> Self:
        """From `[NODES=][DAYS] [HH:MM-HH:MM]`."""
        nodes, _, when = text.rpartition("=")
        match = _FORM.fullmatch(" ".join(when.lower().replace("\N{EN DASH}", "-").split()))
        try:
            if not match or not match[0]:
                raise ValueError(text)
            days = _days(match["days"] or "mon-sun")
            start, stop = _minutes(match["start"] or "0:00"), _minutes(match["stop"] or "0:00")
        except ValueError:
            raise InputError(
                f"{text!r} is not a schedule such as 'sat,sun', '22:00-06:00' or "
                "'pump*=mon-fri 18:00-06:00'"
            ) from None
        return cls(nodes.strip(), days, start, stop + MINUTES * (stop <= start), zone)

    def names(self, node: str) -> bool:
        return self.nodes in ("", node) or fnmatchcase(node, self.nodes)

    def windows(self, start: int, stop: int) -> Iterator[Window]:
        """Those that reach into this stretch of time, in order."""
        first, last = (min(max(t, EARLIEST + WEEK), LATEST - WEEK) for t in (start, stop))
        midnight = datetime.combine(to_datetime(first - 3 * DAY), time(), self.zone)
        while from_datetime(midnight) <= last:
            # A sum in one zone moves the clock on the wall, so summer time is followed.
            begins, ends = (
                from_datetime(midnight + timedelta(minutes=one)) for one in (self.start, self.stop)
            )
            if midnight.weekday() in self.days and max(begins, start) < ends and begins <= stop:
                yield begins, ends
            midnight += timedelta(days=1)


def joined(schedules: Iterable[Schedule], start: int, stop: int, leeway: int = 0) -> list[Window]:
    """The windows of all of them, each longer by `leeway` at both ends, with none that touch."""
    windows: list[Window] = []
    for begins, ends in merge(*(one.windows(start - leeway, stop + leeway) for one in schedules)):
        if windows and begins - leeway <= windows[-1][1]:
            windows[-1] = windows[-1][0], max(windows[-1][1], ends + leeway)
        else:
            windows.append((begins - leeway, ends + leeway))
    return windows


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for part in text.split(","):
        first, dash, last = part.partition("-")
        start, stop = _day(first), _day(last if dash else first)
        days.update((start + i) % 7 for i in range((stop - start) % 7 + 1))
    return frozenset(days)


def _day(name: str) -> int:
    name = name.strip()
    return [len(name) > 2 and day.startswith(name) for day in DAYS].index(True)


def _minutes(text: str) -> int:
    hour, minute = map(int, text.split(":"))
    if 60 * hour + minute > MINUTES:
        raise ValueError(text)
    return 60 * hour + minute
