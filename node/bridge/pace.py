"""How often to take a reading of a device that speaks only on a change, and when to give it up."""

import math
from collections.abc import Iterable

from ...core.times import DAY, HOUR, MINUTE, SECOND

# Each divides the next, so that the readings of different devices fall on the same ticks.
# The last is short enough to tell of a thawing freezer in time, however seldom it speaks.
PERIODS = (SECOND, 10 * SECOND, MINUTE, 5 * MINUTE)
MARGIN = 3  # a device has ended once it is silent for this many times its longest silence
LEAST_PATIENCE = HOUR  # so that a talkative device outlasts an upgrade of its hub
FIRST_PATIENCE = 25 * HOUR  # what Zigbee2MQTT itself allows a device on batteries


def period_for(mean_gap: float) -> int:
    """The period that gives about as many readings as there are messages."""
    return min(PERIODS, key=lambda period: abs(math.log(period / max(mean_gap, 1))))


def patience(longest_silence: int, watched: int) -> int:
    """How long values still hold. It takes a day to see how quiet a device is at night."""
    return max(MARGIN * longest_silence, LEAST_PATIENCE if watched > DAY else FIRST_PATIENCE)


def at_rest(values: Iterable[float]) -> bool:
    """Whether these are states of switches or idle machines, which may not change for months."""
    return all(value in (0, 1) or math.isnan(value) for value in values)
