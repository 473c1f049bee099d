"""Samples come at each source's own pace; readings go out at the node's. `now` is in seconds."""

import logging
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..core.bands import parse_band
from ..core.times import SECOND, spoken
from .sources.source import Sample, Source, Tap

log = logging.getLogger(__name__)

HOLD = 3  # of its own periods for which a channel's last value stands
RECENT = 100  # reads over which an error rate is taken


def pace(sources: Sequence[Source], period: int | None) -> int:
    """With no period of its own, a node takes that of its fastest source."""
    return period or min(source.every(None) for source in sources)


@dataclass
class _Slot:
    tap: Tap
    period: float
    heard: float  # when it last had a value, or the node started
    value: float = math.nan
    doubted: float = math.nan  # a sample that jumped, and waits for the next to agree
    failures: deque[bool] = field(default_factory=lambda: deque(maxlen=RECENT))
    error: str = ""

    def lapsed(self, now: float) -> bool:
        return now - self.heard > HOLD * self.period


class Sampler:
    def __init__(self, sources: Sequence[Source], period: int | None, now: float) -> None:
        self.period = pace(sources, period)
        self._slots = {
            name: _Slot(tap, max(source.every(period), source.read_time()) / SECOND, now)
            for source in sources
            for name, tap in source.taps().items()
        }

    def post(self, sample: Sample, now: float) -> None:
        for name, outcome in sample.items():
            slot = self._slots[name]
            if isinstance(outcome, Exception):
                self._fail(name, re.sub(r"\[Errno \d+\] ", "", str(outcome)) or repr(outcome))
                continue
            value, jump = slot.tap.scaled(outcome), slot.tap.jump or math.inf
            if abs(value - slot.value) > jump and not abs(value - slot.doubted) <= jump:
                slot.doubted = value
                self._fail(name, f"a lone jump from {slot.value:g} to {value:g}")
            else:
                slot.value, slot.heard, slot.doubted = value, now, math.nan
                slot.failures.append(False)

    def values(self, now: float) -> dict[str, float]:
        return {name: math.nan if s.lapsed(now) else s.value for name, s in self._slots.items()}

    def error(self, name: str) -> str:
        """Why the channel's read last failed, if it ever has."""
        return self._slots[name].error

    def warnings(self, now: float) -> Iterator[str]:
        for name, slot in self._slots.items():
            failed, reads = sum(slot.failures), len(slot.failures)
            if failed:
                yield f"{name}: {failed} of its last {reads} reads failed ({slot.error})"
            elif slot.lapsed(now) and not parse_band(name):  # its axis's levels say the same
                yield f"{name}: no value for {spoken(round(now - slot.heard) * SECOND)}"

    def _fail(self, name: str, error: str) -> None:
        slot = self._slots[name]
        if not any(slot.failures):
            log.warning("cannot read %s: %s", name, error)
        slot.failures.append(True)
        slot.error = error
