"""One device as a state machine: updates and the time go in, and a node's readings come out.

A device with a steady pace gives a reading for each message. One that speaks on a change gives a
reading of its held values each period, until it has been silent for far longer than ever before.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from ...core.manifest import Channel
from ...core.times import MINUTE, SECOND, spoken
from ..sampler import HOLD
from ..sources.jsonlines import Reading, is_channel
from . import pace
from .dialect import Update
from .housekeeping import battery_warning, is_housekeeping

MAX_CHANNELS = 64  # of one device, so that fields with ever new names cannot fill the memory
BURST = SECOND // 2  # messages this close together make one reading, as Zigbee's repeats do
LATE = 30 * SECOND  # past a tick, the values at hand no longer stand for it
CROWDED = 0.75  # of a period; readings any closer would fall into one tick
FEWEST = 5  # messages from which a pace is judged
SLACK = 1.2  # the pace must be this far into another period's range, or the period would flap
# A stated time before 2010, or this far ahead, comes of a clock that is unset or wrong.
UNSET, AHEAD = 1_262_304_000 * SECOND, 5 * MINUTE


@dataclass
class Field:
    value: float
    unit: str = ""
    absent: int = 0  # readings since it was last in a message
    interval: int = 0  # the most readings from one appearance to the next; 0 until the second


@dataclass
class Device:
    """All of this is kept from one run to the next."""

    node: str
    address: str = ""
    fields: dict[str, Field] = field(default_factory=dict[str, Field])
    on_change: bool = False
    reachable: bool = True
    wrong_clock: bool = False
    battery: str | None = None  # a warning; empty while it is well, and None if it has none
    first: int = 0  # when it first spoke
    heard: int = 0  # and when last
    messages: int = 0  # a burst counts once
    longest_silence: int = 0
    period: int = pace.PERIODS[-1]  # as learned, for a device that speaks on a change
    last: int = 0  # the time of its last reading
    pending: tuple[int, int] | None = None  # the time of a reading that is due, and since when

    @property
    def channels(self) -> tuple[Channel, ...]:
        return tuple(Channel(name, one.unit) for name, one in self.fields.items())

    def take(self, update: Update, now: int, listening_since: int, period: int) -> list[Reading]:
        """`period` is that of the user or of the model, or else 0."""
        stated = update.time if update.time and UNSET < update.time < now + AHEAD else None
        time, self.wrong_clock = stated or now, bool(update.time and not stated)
        if update.retained and update.time and not stated:
            return []
        # What a hub or the broker repeats from before is no sign of life.
        repeated = time <= self.heard if update.retained else update.on_change and time < self.heard
        if stated and repeated:
            return []
        apart = self.pending and abs(time - self.pending[0]) > (0 if stated else BURST)
        readings = self._flush(period) if apart else []
        if update.reachable is not None:
            self.reachable = update.reachable
        news = self._absorb(update)
        if news and (stated or not update.retained or self._differ(news)):
            self._hear(time, listening_since)
            self.on_change, self.reachable = update.on_change, True
            if not self.pending and not (self.on_change and self.last):
                self.pending = time, now
        for name, value in news.items():
            self.fields[name].value = value
        return readings

    def due(self, now: int, period: int) -> list[Reading]:
        if self.pending:
            return self._flush(period) if abs(now - self.pending[1]) > BURST else []
        if not self.on_change or not self.reachable or self._has_ended(now):
            return []
        period = period or self._learned_period(now)
        return self._reading(now - now % period, period) if now % period < LATE else []

    def warnings(self, now: int) -> list[str]:
        texts = [self.battery or "", "" if self.reachable else "its hub cannot reach it"]
        if self.wrong_clock:
            texts.append("its clock is wrong, so its readings are dated as they arrive")
        if self.on_change and self._has_ended(now):
            texts.append(f"it has been silent for over {spoken(self._patience())}")
        return [text for text in texts if text]

    def _absorb(self, update: Update) -> dict[str, float]:
        """Take on new channels and their units, and hand back the values that are modelled."""
        if (battery := battery_warning(update.values)) is not None:
            self.battery = battery
        for name, value in update.values.items():
            room = name not in self.fields and len(self.fields) < MAX_CHANNELS
            if room and is_channel(name) and not math.isnan(value):
                self.fields[name] = Field(math.nan)
        others = () if self.battery is None else ["battery"]
        self.fields = {k: one for k, one in self.fields.items() if not is_housekeeping(k, others)}
        for name, one in self.fields.items():
            one.unit = update.units.get(name, one.unit)[:32]
            if name in update.values:
                one.interval, one.absent = max(one.interval, one.absent), 0
        return {name: value for name, value in update.values.items() if name in self.fields}

    def _differ(self, values: dict[str, float]) -> bool:
        held = [self.fields[name].value for name in values]
        return not np.array_equal(held, list(values.values()), equal_nan=True)

    def _hear(self, time: int, listening_since: int) -> None:
        silence, self.first = time - self.heard, self.first or time
        if self.heard >= listening_since and not self._at_rest():
            self.longest_silence = max(self.longest_silence, min(silence, self._patience()))
        self.messages += abs(silence) > BURST
        self.heard = time

    def _patience(self) -> int:
        return pace.patience(self.longest_silence, self.heard - self.first)

    def _at_rest(self) -> bool:
        return pace.at_rest(one.value for one in self.fields.values())

    def _has_ended(self, now: int) -> bool:
        return now - self.heard > self._patience() and not self._at_rest()

    def _learned_period(self, now: int) -> int:
        if self.messages >= FEWEST:
            gap = (now - self.first) / self.messages
            if (period := pace.period_for(gap * SLACK)) == pace.period_for(gap / SLACK):
                self.period = period
        return self.period

    def _flush(self, period: int) -> list[Reading]:
        pending, self.pending = self.pending, None
        return self._reading(pending[0], period) if pending else []

    def _reading(self, time: int, period: int) -> list[Reading]:
        if abs(time - self.last) <= CROWDED * period:
            return []
        values: dict[str, float] = {}
        for name, one in self.fields.items():
            # A field that has come only once, such as a setting, has no pace to fall behind.
            lapsed = not self.on_change and 0 < HOLD * one.interval < one.absent
            values[name] = math.nan if lapsed else one.value
            one.absent += 1
        if self.on_change and all(map(math.isnan, values.values())):
            return []
        self.last = time
        return [Reading(time, values)]
