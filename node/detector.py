"""One node's model: health checks, the DBN encoder in onnxruntime, and the guarded sphere."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Flags, Floats
from ..core.bundle import Bundle, encoder_file, window_file
from ..core.errors import InputError, suggestion
from ..core.reports import Health
from .guard import GuardedSphere, sphere_points
from .health import HealthCheck, HealthState
from .shift import ShiftState, ShiftWatch


class FrameResult(NamedTuple):
    """What the detector makes of one frame."""

    score: float  # higher is more anomalous
    alarm: bool  # whether the score is over the calibrated threshold
    code: Floats
    residual: float  # what the code leaves unexplained, in deviations from the usual
    health: dict[str, Health]  # the channels that are not well


class FrameResults(NamedTuple):
    """The same for many frames. A frame's values are its readings, one after the other."""

    score: Floats  # (frames,)
    code: Floats  # (frames, code size)
    residual: Floats  # (frames,)
    health: Flags  # (frames, channels)
    actual: Floats  # (frames, values)
    expected: Floats  # (frames, values)
    misfit: Floats  # (frames, values): actual − expected, whitened


@dataclass
class DetectorState:
    """All that a detector has learned since its bundle was loaded."""

    health: HealthState
    shifts: ShiftState
    window: Floats  # the sphere's points, the oldest first
    guard: tuple[int, int]  # the outliers kept out in a row, and the points still to let in unasked


class _ResumableSphere(GuardedSphere):
    @property
    def counts(self) -> tuple[int, int]:
        return self._refused, self._welcome

    @counts.setter
    def counts(self, counts: tuple[int, int]) -> None:
        self._refused, self._welcome = counts


class Detector:
    """Scores a node's readings in time order. `Detector.load(path, node="n1")` makes one."""

    def __init__(self, bundle: Bundle, node: str) -> None:
        position = bundle.manifest.position(node)
        self.spec = bundle.manifest.nodes[position]
        self.channels = [channel.name for channel in self.spec.channels]
        self.frame = bundle.manifest.frame
        self.threshold = self.spec.sphere.threshold
        self._health = HealthCheck(self.spec.channels)
        typical = [channel.typical for channel in self.spec.channels] * self.frame
        self._encode = bundle.model(encoder_file(position)).live(np.array(typical, np.float64))
        self._sphere = _ResumableSphere(self.spec.sphere, bundle.array(window_file(position)))
        self._shifts = ShiftWatch(self.spec.sphere)
        self._waiting: list[Floats] = []

    @classmethod
    def load(cls, path: str | PathLike[str], node: str) -> Self:
        return cls(Bundle.load(path, node), node)

    def step(self, values: ArrayLike) -> FrameResult | None:
        """Take one reading, in the order of `channels`, with NaN for a missing value.

        Returns None until a frame is full.
        """
        reading = np.array(values, dtype=np.float64)
        if reading.shape != (len(self.channels),):
            raise InputError(
                f"node {self.spec.name!r} has {len(self.channels)} channels, "
                f"but the reading has the shape {reading.shape}"
            )
        self._waiting.append(reading)
        if len(self._waiting) < self.frame:
            return None
        results = self.run(np.array(self._waiting))
        self._waiting.clear()
        score, residual = results.score.item(), results.residual.item()
        code, health = results.code[0], results.health[0]
        flagged: list[int] = health.nonzero()[0].tolist()
        unwell = {self.channels[i]: Health(health[i]) for i in flagged}
        return FrameResult(score, score > self.threshold, code, residual, unwell)

    def refill(self) -> None:
        """Accept what comes next as normal, as after moving a sensor."""
        self._sphere.refill()
        self._shifts.accept()

    def set_pace(self, readings: float) -> None:
        """The node makes this many readings in the time of one in training."""
        self._health.set_pace(readings)

    def state(self) -> DetectorState:
        """It shares the detector's arrays, so save it before the next reading."""
        window, counts = self._sphere.sphere.points, self._sphere.counts
        return DetectorState(self._health.state, self._shifts.state, window, counts)

    def resume(self, state: DetectorState) -> None:
        """Carry on from the state of a detector with the same bundle and node."""
        self._health.state, self._shifts.state = state.health, state.shifts
        self._sphere = _ResumableSphere(self.spec.sphere, state.window)
        self._sphere.counts = state.guard

    def run(self, readings: ArrayLike) -> FrameResults:
        """Take the readings of one or more whole frames: (frames × frame, channels). A data
        frame's columns are found by their names."""
        readings = self._table(readings)
        frames, health = self._health.run(readings)
        if self.frame > 1:
            frames = frames.reshape(len(readings) // self.frame, -1)
            health = health.reshape(len(frames), self.frame, -1).max(axis=1)
        code, residual, expected, misfit = self._encode(frames)
        # One sound channel makes a frame valid. With no flag at all, any one column says so.
        valid = np.logical_not(health.all(axis=1) if np.count_nonzero(health) else health[:, 0])
        score = self._shifts.run(frames, self._sphere.run(sphere_points(code, residual), valid))
        return FrameResults(score, code, residual, health, frames, expected, misfit)

    def _table(self, readings: Any) -> Floats:
        if names := [name for name in getattr(readings, "columns", ()) if isinstance(name, str)]:
            for name in (name for name in self.channels if name not in names):
                raise InputError(f"there is no column {name!r}. {suggestion(name, names)}")
            readings = readings[self.channels]
        table = np.ascontiguousarray(readings, dtype=np.float64)
        if table.shape[1:] != (len(self.channels),) or len(table) % self.frame:
            raise InputError(
                f"node {self.spec.name!r} takes frames of the shape "
                f"{(self.frame, len(self.channels))}, but the readings have the shape {table.shape}"
            )
        return table
