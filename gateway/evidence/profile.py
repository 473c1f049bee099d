"""What is known of each signal's habits: how often it speaks, how finely, and where it idles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.times import DAY, MINUTE, WEEK

LONGEST_GAP = WEEK  # a longer one counts as this, so that one wrong date forgets little
PERIOD_STEP = 1.03  # by which each gap moves the period: a tenfold change takes 80 readings
NEW_PACE = 4  # the factor by which a period must change before a signal's time scales follow
SEASONS = 1000 * DAY  # over which extremes fade, so that most of one is left a year later
IDLE, BETWEEN = 0.15, 0.5  # the tops of the lowest and the middle band, as shares of the range
TWO_MODES = 3  # times as long in each outer band as in the middle one, for a machine that stops


@dataclass
class Profile:
    value: Floats  # the latest, or 0
    time: Ints  # of the latest value, by its node's clock
    count: Ints  # values so far
    lifetime: Ints  # the same, with those of training
    period: Floats  # a running median of the gaps between values
    pace: Floats  # the period that its time scales are set for
    digit: Floats  # the smallest step that it has taken while sound; infinite before any
    low: Floats
    high: Floats
    bands: Floats  # (3, signals): its share of the last month in the lowest, middle and upper band

    @classmethod
    def fresh(cls, signals: int) -> Self:
        value, low, high = np.zeros((3, signals))
        time, count, lifetime = np.zeros((3, signals), np.int64)
        period, pace = np.full((2, signals), float(MINUTE))
        digit, bands = np.full(signals, np.inf), np.zeros((3, signals))
        return cls(value, time, count, lifetime, period, pace, digit, low, high, bands)

    def advance(self, time: int, values: Floats, fresh: Bools) -> tuple[Floats, Floats]:
        """Take the new values. Returns each one's step and the time since the value before."""
        gaps = np.minimum(time - self.time, LONGEST_GAP)
        elapsed = np.where(gaps > 0, gaps, self.period) * fresh  # a clock may be set back
        latest = np.where(fresh, values, self.value)
        steps, self.value = latest - self.value, latest
        self.time[fresh] = time
        self.count += fresh
        self.lifetime += fresh
        if np.count_nonzero(young := fresh & (self.count <= 2)):
            first, unknown = young & (self.count == 1), young & (self.lifetime <= 2)
            steps[first], elapsed[first] = 0, self.period[first]
            self.low[first & unknown] = self.high[first & unknown] = latest[first & unknown]
            self.period[unknown] = self.pace[unknown] = elapsed[unknown]
        self.period *= PERIOD_STEP ** (np.sign(elapsed - self.period) * fresh)
        return steps, elapsed

    def learn(self, steps: Floats, elapsed: Floats, sound: Bools) -> None:
        sizes, spent = np.abs(steps), elapsed * sound
        # A step of a billionth of the value is the rounding of some sum, and no digit.
        np.minimum(
            self.digit, sizes, out=self.digit, where=sound & (sizes > 1e-9 * abs(self.value))
        )
        above, below = self.value - self.low, self.high - self.value
        self.low += above * np.where(above < 0, spent > 0, spent / SEASONS)
        self.high -= below * np.where(below < 0, spent > 0, spent / SEASONS)
        span = above + below
        lowest, upper = above <= IDLE * span, above > BETWEEN * span
        inside = np.array([lowest, ~(lowest | upper), upper])
        self.bands += (inside - self.bands) * (np.minimum(spent, DAY) / (4 * WEEK))

    def take_new_paces(self) -> Bools:
        """Set the time scales anew for the signals whose period has changed, and say which."""
        changed = np.abs(np.log(self.period / self.pace)) > np.log(NEW_PACE)
        self.pace[changed] = self.period[changed]
        return changed

    def resolution(self) -> Floats:
        """A signal that has never moved is taken to have two digits, unless it may be a switch."""
        guess = np.where((self.value == 0) | (self.value == 1), 1, np.abs(self.value) / 100)
        return np.where(np.isinf(self.digit), guess, self.digit)

    def is_idle(self, signal: int, value: float) -> bool:
        """Whether this value says that the signal's machine has stopped."""
        low, high = self.low[signal], self.high[signal]
        lowest, middle, upper = self.bands[:, signal]
        return bool(
            min(lowest, upper) > TWO_MODES * middle and abs(value - low) <= IDLE * (high - low)
        )
