"""One node's model: health checks, the DBN encoder in onnxruntime, and the guarded sphere."""

from os import PathLike
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Flags, Floats
from ..core.bundle import Bundle, encoder_file, window_file
from ..core.errors import InputError
from ..core.reports import Health
from .guard import GuardedSphere, sphere_points
from .health import HealthCheck
from .shift import ShiftWatch


class Verdict(NamedTuple):
    """What the detector makes of one frame."""

    score: float  # higher is more anomalous
    alarm: bool  # whether the score is over the calibrated threshold
    code: Floats
    residual: float  # what the code leaves unexplained, in deviations from the usual
    health: dict[str, Health]  # the channels that are not well


class Verdicts(NamedTuple):
    """The same for many frames. A frame's values are its readings, one after the other."""

    score: Floats  # (frames,)
    code: Floats  # (frames, code size)
    residual: Floats  # (frames,)
    health: Flags  # (frames, channels)
    actual: Floats  # (frames, values)
    expected: Floats  # (frames, values)
    misfit: Floats  # (frames, values): actual − expected, whitened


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
        self._sphere = GuardedSphere(self.spec.sphere, bundle.array(window_file(position)))
        self._shifts = ShiftWatch(self.spec.sphere)
        self._waiting: list[Floats] = []

    @classmethod
    def load(cls, path: str | PathLike[str], node: str) -> Self:
        return cls(Bundle.load(path, node), node)

    def step(self, values: ArrayLike) -> Verdict | None:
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
        verdicts = self.run(np.array(self._waiting))
        self._waiting.clear()
        score, residual = verdicts.score.item(), verdicts.residual.item()
        code, health = verdicts.code[0], verdicts.health[0]
        flagged: list[int] = health.nonzero()[0].tolist()
        unwell = {self.channels[i]: Health(health[i]) for i in flagged}
        return Verdict(score, score > self.threshold, code, residual, unwell)

    def refill(self) -> None:
        """Accept what comes next as normal, as after moving a sensor."""
        self._sphere.refill()
        self._shifts.accept()

    def run(self, readings: Floats) -> Verdicts:
        """Take the readings of one or more whole frames: (frames × frame, channels)."""
        frames, health = self._health.run(readings)
        if self.frame > 1:
            frames = frames.reshape(len(readings) // self.frame, -1)
            health = health.reshape(len(frames), self.frame, -1).max(axis=1)
        code, residual, expected, misfit = self._encode(frames)
        # One sound channel makes a frame valid. With no flag at all, any one column says so.
        valid = np.logical_not(health.all(axis=1) if np.count_nonzero(health) else health[:, 0])
        score = self._shifts.run(frames, self._sphere.run(sphere_points(code, residual), valid))
        return Verdicts(score, code, residual, health, frames, expected, misfit)
