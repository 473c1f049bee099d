"""Things that a person should know: logged once, and carried in the heartbeats for a while."""

import logging
from collections.abc import Iterator
from time import monotonic

log = logging.getLogger(__name__)

LASTS = 3600.0  # seconds


class Notices:
    def __init__(self) -> None:
        self.prefix = ""  # in the log, where a process runs several nodes
        self._by_subject: dict[str, tuple[float, str]] = {}

    def add(self, subject: str, text: str) -> None:
        """Replaces the last one on this subject."""
        if subject not in self._by_subject:
            log.warning("%s%s", self.prefix, text)
        self._by_subject[subject] = monotonic() + LASTS, text

    def __iter__(self) -> Iterator[str]:
        now = monotonic()
        self._by_subject = {k: entry for k, entry in self._by_subject.items() if entry[0] > now}
        return (text for _, text in self._by_subject.values())
