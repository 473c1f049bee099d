"""What the checks that say yes or no have found, and how long they wait before they say so."""

from dataclasses import dataclass, field

from ...core.messages import Evidence
from ...core.times import MINUTE

MISSED = 8  # readings at least: after an outage of the whole site, nodes do not return at once
MARGIN = 3  # times the longest healthy gap
HABIT, WITHIN = 3, 100  # so many long gaps within so many readings are a habit, and no outages


@dataclass(frozen=True)
class Finding:
    time: int
    kind: str
    evidence: Evidence
    over: bool = False  # the trouble has ended


def default_patience(period: int) -> int:
    """How long a gap may last, where none has been seen to last longer."""
    return max(MISSED * period, min(60 * period, 5 * MINUTE))


@dataclass
class Gaps:
    """Learns that a node or a channel is slower than it was said to be."""

    readings: int = 0
    long: list[tuple[int, int]] = field(default_factory=list[tuple[int, int]])  # reading, length

    def note(self, reading: int, length: int) -> None:
        """Take a long gap that ended at this reading, counted from `readings`."""
        self.long = [*self.long[1 - HABIT :], (self.readings + reading, length)]

    def patience(self, reading: int, least: int) -> int:
        recent = [length for then, length in self.long if self.readings + reading - then < WITHIN]
        return max(least, MARGIN * min(recent)) if len(recent) == HABIT else least
