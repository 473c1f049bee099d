"""The node as a state machine: readings go in, reports come out."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median_low
from typing import Protocol

import numpy as np

from ..core.arrays import Bools, Flags, Floats, Ints
from ..core.bands import parse_band
from ..core.bundle import Bundle
from ..core.manifest import Channel
from ..core.reports import FLAG, MISFIT, Records, Reports, frame_record, reading_record, records
from ..core.times import SECOND, WEEK, nearest_tick
from .detector import Detector, FrameResults
from .health import HealthCheck
from .lasting import FRAMES, LATEST, NOTABLE, RunningMedian

WORST = 3  # channels that a report names when it carries no readings
UNUSUAL = 3.0  # the residual from which it names them
NARROW = 32  # channels; a wider node sends only a sample of its readings, to retrain on:
STRETCH, SPACING = 64, 2048  # this many ticks in every so many, the same ones on each node
BUDGET = 4  # values a second that the sample may average, or else its spacing doubles
PACE_READINGS = 10  # from which a node tells its period
SAME_PACE = 4 / 3  # the ratio within which that is taken for the period of its training
HUGE = 1e38  # single precision holds no more, and the gateway refuses infinity


class Agent(Protocol):
    bundle: str
    channels: tuple[str, ...]

    def feed(self, times: Ints, values: Floats) -> Reports | None:
        """Take readings, (n,) and (n, channels), and report the frames that they complete."""
        ...


class ScoringAgent:
    """A node with a model. Without `raw`, no reading leaves it."""

    def __init__(self, bundle: Bundle, node: str, *, raw: bool = True) -> None:
        self.detector = detector = Detector(bundle, node)
        self.bundle, self.frame = bundle.id, detector.frame
        self.channels = self.modelled = tuple(detector.channels)
        self._tick, self._raw = bundle.manifest.tick, raw
        self.spacing = _spacing(len(self.channels) * SECOND / bundle.manifest.period)
        self.trained_period = self._period = detector.spec.period or bundle.manifest.period
        self._first_times: list[int] = []
        # For each channel, the axis of which it is a band, if it is one.
        self._axes = np.array([band.axis if (band := parse_band(n)) else "" for n in self.channels])
        values = self.frame * len(self.channels) * detector.spec.spectral
        self._misfits, self._rises = RunningMedian(values, FRAMES), RunningMedian(values, LATEST)
        self._others: HealthCheck | None = None
        # The readings of a frame that is not yet full.
        self._times = np.empty(0, np.int64)
        self._values = np.empty((0, len(self.channels)))

    def take_on(self, channels: Sequence[Channel]) -> None:
        """Between frames: report those that the model lacks after its own, for the next one."""
        if self._raw and (others := [one for one in channels if one.name not in self.modelled]):
            self.channels = (*self.modelled, *(channel.name for channel in others))
            self._others = HealthCheck(others, trained=False)
            self._values = np.empty((0, len(self.channels)))

    def feed(self, times: Ints, values: Floats) -> Reports | None:
        frame, width = self.frame, len(self.modelled)
        times, values = np.append(self._times, times), np.vstack([self._values, values])
        whole = len(times) - len(times) % frame
        times, self._times = times[:whole], times[whole:]
        values, self._values = values[:whole], values[whole:]
        if not whole:
            return None
        if len(self._first_times) < PACE_READINGS:
            self._find_period(times)
        results, ends = self.detector.run(values[:, :width]), times[frame - 1 :: frame]
        health = results.health
        if self._others:
            others = self._others.run(values[:, width:])[1].reshape(len(ends), frame, -1)
            health = np.hstack([health, others.max(axis=1)])
        if self.detector.spec.spectral:
            results = self._lasting(results)
            unusual = results.code[:, self.detector.spec.code_size] > NOTABLE
        else:
            unusual = (results.score > self.detector.threshold) | (results.residual > UNUSUAL)
        numbers = (results.score, results.residual, results.code)
        named = self._raw and not self.detector.spec.raw
        sent = np.flatnonzero(self._sends(ends).repeat(frame))
        return Reports(
            self.bundle,
            min(self._period * frame, max(WEEK, self._tick)),
            self.channels,
            frames=records(
                frame_record(results.code.shape[1]),
                ends,
                *(np.maximum(np.minimum(column, HUGE), -HUGE) for column in numbers),
            ),
            flags=_flags(health),
            misfits=self._worst_channels(results, unusual) if named else np.empty(0, MISFIT),
            readings=records(
                reading_record(len(self.channels)), sent // frame, times[sent], values[sent]
            ),
        )

    def _find_period(self, times: Ints) -> None:
        """Only a run's first readings count, so that later reports say the same in any batches."""
        self._first_times += times[: PACE_READINGS - len(self._first_times)].tolist()
        trained, gap = self.trained_period, _usual_gap(self._first_times)
        self._period = gap if gap and not 1 / SAME_PACE < gap / trained < SAME_PACE else trained
        if len(self._first_times) == PACE_READINGS:
            self.detector.set_pace(trained / self._period)

    def _sends(self, ends: Ints) -> Bools:
        """Which frames go with their readings."""
        always = self._raw and (self.detector.spec.raw or self._others is not None)
        if self._raw and not always and len(self.modelled) > NARROW:
            return nearest_tick(ends, self._tick) % self.spacing < STRETCH
        return np.full(len(ends), always)

    def _lasting(self, results: FrameResults) -> FrameResults:
        """With the misfits and the rises that last, and with the largest such misfit and the plain
        levels after the code."""
        rise, _ = self._rises.run(results.actual - results.expected)
        misfit, trust = self._misfits.run(results.misfit)
        misfit = misfit * trust  # the median of a run's first few frames is mostly chance
        readings = results.actual.reshape(len(misfit), self.frame, -1)
        plain = readings[:, :, self.detector.spec.plain].mean(axis=1)
        code = np.column_stack([results.code, np.abs(misfit).max(axis=1), plain])
        return results._replace(code=code, misfit=misfit, actual=results.expected + rise)

    def _worst_channels(self, results: FrameResults, unusual: Bools) -> Records:
        rows, width = np.flatnonzero(unusual), len(self.modelled)
        misfit = np.abs(results.misfit[rows]).reshape(len(rows), self.frame, width)
        ranked = np.argsort(-misfit.max(axis=1), axis=1)  # (rows, channels), the worst first
        named = np.zeros(ranked.shape, np.bool_)
        if np.count_nonzero(
            axes := self._axes[ranked]
        ):  # the whole spectrum that the worst band is part of
            named = axes == np.take_along_axis(axes, (axes != "").argmax(axis=1)[:, None], axis=1)
        named[:, :WORST] = True
        place, channel = named.nonzero()[0], ranked[named]
        row, value = rows[place], misfit.argmax(axis=1)[place, channel] * width + channel
        actual, expected = results.actual[row, value], results.expected[row, value]
        return records(MISFIT, row, channel, actual, expected)


class LearningAgent:
    """A node with no model yet: it sends its readings and their health, to train one on."""

    def __init__(self, channels: Sequence[Channel], *, raw: bool = True) -> None:
        self.bundle, self.frame = "", 1
        self.modelled: tuple[str, ...] = ()
        self._raw, self._recent = raw, deque[int](maxlen=PACE_READINGS)
        self.take_on(channels)

    def take_on(self, channels: Sequence[Channel]) -> None:
        self.channels = tuple(channel.name for channel in channels)
        self._health = HealthCheck(channels, trained=False)

    def feed(self, times: Ints, values: Floats) -> Reports:
        self._recent.extend(times[-PACE_READINGS:].tolist())
        sent = np.arange(len(times) * self._raw)
        return Reports(
            self.bundle,
            min(_usual_gap(self._recent), WEEK),
            self.channels,
            frames=records(frame_record(0), times, np.nan, np.nan, 0),
            flags=_flags(self._health.run(values)[1]),
            misfits=np.empty(0, MISFIT),
            readings=records(reading_record(len(self.channels)), sent, times[sent], values[sent]),
        )


def _usual_gap(times: Sequence[int]) -> int:
    """0 for a single time."""
    return median_low(np.abs(np.diff(times)).tolist() or [0])


def _spacing(values_a_second: float) -> int:
    """A power of two, so that a wider node's stretches are among a narrower one's."""
    needed = max(SPACING, STRETCH * values_a_second / BUDGET)
    return 1 << math.ceil(math.log2(needed))


def _flags(health: Flags) -> Records:
    row, channel = health.nonzero()
    return records(FLAG, row, channel, health[row, channel])
