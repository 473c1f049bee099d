"""The node as a state machine: readings go in, reports come out."""

from collections import deque
from collections.abc import Sequence
from statistics import median_low
from typing import Protocol

import numpy as np

from ..core.arrays import Flags, Floats, Ints
from ..core.bundle import Bundle
from ..core.manifest import Channel
from ..core.reports import FLAG, MISFIT, Records, Reports, frame_record, reading_record, records
from .detector import Detector, Verdicts
from .health import HealthCheck

WORST = 3  # channels that a report names when it carries no readings
UNUSUAL = 3.0  # the residual from which it names them


class Agent(Protocol):
    bundle: str
    channels: tuple[str, ...]

    def feed(self, times: Ints, values: Floats) -> Reports | None:
        """Take readings, (n,) and (n, channels), and report the frames that they complete."""
        ...


class ScoringAgent:
    """A node with a model."""

    def __init__(self, bundle: Bundle, node: str) -> None:
        self._detector = Detector(bundle, node)
        self._tick = bundle.manifest.tick
        self.bundle = bundle.id
        self.channels = tuple(self._detector.channels)
        # The readings of a frame that is not yet full.
        self._times = np.empty(0, np.int64)
        self._values = np.empty((0, len(self.channels)))

    def feed(self, times: Ints, values: Floats) -> Reports | None:
        frame = self._detector.frame
        times, values = np.append(self._times, times), np.vstack([self._values, values])
        whole = len(times) - len(times) % frame
        times, self._times = times[:whole], times[whole:]
        values, self._values = values[:whole], values[whole:]
        if not whole:
            return None
        verdicts = self._detector.run(values)
        raw = self._detector.spec.raw
        sent = np.arange(whole if raw else 0)
        return Reports(
            self.bundle,
            self._tick,
            self.channels,
            frames=records(
                frame_record(verdicts.code.shape[1]),
                times[frame - 1 :: frame],
                verdicts.score,
                verdicts.residual,
                verdicts.code,
            ),
            flags=_flags(verdicts.health),
            misfits=np.empty(0, MISFIT) if raw else self._worst_channels(verdicts),
            readings=records(
                reading_record(len(self.channels)), sent // frame, times[sent], values[sent]
            ),
        )

    def _worst_channels(self, verdicts: Verdicts) -> Records:
        unusual = (verdicts.score > self._detector.threshold) | (verdicts.residual > UNUSUAL)
        rows, width = np.flatnonzero(unusual), len(self.channels)
        misfit = np.abs(verdicts.misfit[rows]).reshape(len(rows), self._detector.frame, width)
        channel = np.argsort(-misfit.max(axis=1), axis=1)[:, :WORST]
        reading = np.take_along_axis(misfit.argmax(axis=1), channel, axis=1)
        row, value = np.repeat(rows, channel.shape[1]), (reading * width + channel).ravel()
        actual, expected = verdicts.actual[row, value], verdicts.expected[row, value]
        return records(MISFIT, row, channel.ravel(), actual, expected)


class LearningAgent:
    """A node with no model yet: it sends its readings and their health, to train one on."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.bundle = ""
        self.channels = tuple(channel.name for channel in channels)
        self._health = HealthCheck(channels)
        self._recent = deque[int](maxlen=10)

    def feed(self, times: Ints, values: Floats) -> Reports:
        self._recent.extend(times[-10:].tolist())
        gaps = np.abs(np.diff(self._recent)).tolist()
        return Reports(
            self.bundle,
            median_low(gaps) if gaps else 0,
            self.channels,
            frames=records(frame_record(0), times, np.nan, np.nan, 0),
            flags=_flags(self._health.run(values)[1]),
            misfits=np.empty(0, MISFIT),
            readings=records(
                reading_record(len(self.channels)), np.arange(len(times)), times, values
            ),
        )


def _flags(health: Flags) -> Records:
    row, channel = health.nonzero()
    return records(FLAG, row, channel, health[row, channel])
