"""A node's sphere: its first window, its guard, its alarm threshold and its steady values."""

import math

import numpy as np
import torch
from msgspec.structs import replace

from ...core.arrays import Bools, Floats
from ...core.manifest import SphereSpec, Steady
from ...node.guard import GuardedSphere, sphere_points
from ...node.shift import BLOCK, ShiftWatch
from ..models.dbn import Encoder
from ..prepare.holdout import Holdout
from .encoders import Frames

OPEN = SphereSpec(window=100, nu=0.05, gamma=0.5, threshold=math.inf, reach=math.inf)
ALARM_RATE = 1e-3  # of healthy frames. Alarms steer the guard; people hear of incidents
REPLAYED = 30_000  # frames on which a sphere is calibrated
STRETCH, WANDER = 32, 0.7  # a steady value's means over so many frames vary less than this × it
SHIFTS = 6  # a steady value's limit, in its usual shifts
MOST_STEADY = 32  # of more values than this, one or another is always astray


def train_sphere(encoder: Encoder, frames: Frames, holdout: Holdout) -> tuple[SphereSpec, Floats]:
    # A long recording is replayed in pieces of consecutive frames, from all over it.
    piece = np.arange(len(frames.times)) // 1000
    rows = piece % -(-len(frames.times) // REPLAYED) == 0
    frames = Frames(frames.times[rows], frames.values[rows], frames.resolution)
    code, residual, _, _ = encoder(torch.tensor(frames.values))
    points = sphere_points(code.numpy(), residual.numpy())
    spec, window = calibrate_sphere(points, frames.kept_back(holdout), OPEN)
    return replace(spec, steady=find_steady(frames)), window


def calibrate_sphere(
    points: Floats, kept_back: Bools, unguarded: SphereSpec
) -> tuple[SphereSpec, Floats]:
    """Replay consecutive points, and set the limits on those that the encoder did not fit.

    The sphere's own radius is no threshold: it leaves out a share ν of healthy points.
    """
    # Spread over the recording, so that a node may start in any of its operating modes.
    first = points[np.linspace(0, len(points) - 1, unguarded.window).astype(int)]
    scores = GuardedSphere(unguarded, first).run(points, np.ones(len(points), np.bool_))
    threshold = max(rarely_exceeded(scores[kept_back], ALARM_RATE), 1.0)
    reach = rarely_exceeded(np.linalg.norm(points[kept_back], axis=1), ALARM_RATE)
    return replace(unguarded, threshold=threshold, reach=reach), first


def find_steady(frames: Frames) -> tuple[Steady, ...]:
    """The values that are mostly noise about one level, and how far each may shift."""
    values = frames.values[len(frames.values) % STRETCH :]
    if len(values) < 4 * STRETCH:
        return ()
    deviation = np.maximum(values.std(axis=0), frames.resolution)
    wander = values.reshape(-1, STRETCH, values.shape[1]).mean(axis=1).std(axis=0) / deviation
    columns: list[int] = np.flatnonzero(wander < WANDER).tolist()
    if not 0 < len(columns) <= MOST_STEADY:
        return ()
    wide = 10 * deviation  # a limit that lets the baseline follow everything
    trial = tuple(Steady(c, values[:, c].mean(), wide[c]) for c in columns)
    watch, shifts = ShiftWatch(replace(OPEN, steady=trial)), list[Floats]()
    for block in values.reshape(-1, BLOCK, values.shape[1]):
        watch.run(block, np.zeros(BLOCK))
        shifts.append(watch.shift * wide[columns])
    usual = np.sqrt(np.square(shifts).mean(axis=0))
    limits = np.maximum(SHIFTS * usual, np.maximum(deviation, 2 * frames.resolution)[columns])
    return tuple(map(Steady, columns, watch.baseline.tolist(), limits.tolist()))


def rarely_exceeded(values: Floats, chance: float) -> float:
    """The level that values like these pass with this chance, even if none of them does.

    It fits an exponential tail to the top tenth by their median, which the odd anomaly among
    them does not move.
    """
    start, middle = np.quantile(values, [0.9, 0.95])
    return float(start + (middle - start) * math.log2(0.1 / chance))
