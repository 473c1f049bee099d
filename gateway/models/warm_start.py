"""What a bundle gives the gateway's evidence to start from, in either format of bundle."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import Floats
from ...core.bundle import RELATIONS, WARM_START, Bundle
from ...core.errors import InputError
from ...core.snapshot import arrays_in, thaw
from ..evidence.baselines import VIEWS, spans
from ..evidence.kinds import ROWS, SignalMemory
from ..evidence.limits import BLOCKS, HEIGHTS
from ..evidence.neighbours import Neighbours
from ..evidence.node_scores import Network, Sphere
from ..evidence.own_past import OwnPast
from ..evidence.relations import Relations
from .layout import Layout
from .network import Snapshots

# What conversion assumes, where a bundle of format 1 does not say.
MOST_NEIGHBOURS = 24
ALIKE = 0.9  # the correlation between a signal's strongest neighbours
PEAK_SCATTERS = 3.0  # a day's largest residual, in its deviations


@dataclass
class WarmStart:
    """The evidence as it was after a replay of the training data."""

    signals: SignalMemory
    heights: Floats  # as `Limits` takes them


@dataclass(frozen=True)
class Basis:
    bundle: str  # its id
    layout: Layout
    relations: Relations
    start: WarmStart | None  # None while training makes it

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        read = _convert if bundle.manifest.format == 1 else _read
        return cls(bundle.id, Layout(bundle.manifest), *read(bundle))


def _read(bundle: Bundle) -> tuple[Relations, WarmStart]:
    relations = thaw(bundle.file(RELATIONS), Relations)
    start, signals = thaw(bundle.file(WARM_START), WarmStart), Layout(bundle.manifest).signals
    shapes = (
        [one.shape for one in arrays_in(m)] for m in (start.signals, SignalMemory.fresh(signals))
    )
    if next(shapes) != next(shapes) or len(relations.scale) != signals:
        raise InputError(f"the bundle's {WARM_START} or {RELATIONS} does not fit its manifest")
    return relations, start


def _convert(bundle: Bundle) -> tuple[Relations, WarmStart]:
    """Format 1 has the weights of one regression, and the mean and deviation of each score's peaks.
    It has nothing for steps, flat runs and roughness, which learn within a day."""
    manifest, layout, snapshots = bundle.manifest, Layout(bundle.manifest), Snapshots(bundle)
    count, scale, tick = layout.signals, snapshots.scale, manifest.tick
    mean, deviation, *_ = bundle.array("peaks.npy")  # each (views, series)
    memory = SignalMemory.fresh(count)
    memory.profile.period[:] = memory.profile.pace[:] = tick
    memory.profile.digit[:] = layout.resolutions()
    for baselines in (memory.own_past, memory.neighbours):
        baselines.level[:], baselines.weight[-1] = snapshots.centre, 1
    memory.neighbours.age[:] = (recent_and_baseline := spans(np.array([float(tick)])))[1][-1]

    # Its series are each signal's residual, level and roughness, then each node's two scores.
    signals, old = np.arange(count), np.log([view.recent for view in manifest.watch.views[:-1]])
    wanted = np.log(recent_and_baseline[0][:-1] / tick)
    views = np.append(np.abs(wanted - old).argmin(axis=1), len(old))
    fastest = np.minimum([0, 1, 2], len(old) - 1)
    sources = {
        Neighbours: (views, signals, scale),
        OwnPast: (views, count + signals, scale),
        Sphere: (fastest, 3 * count + layout.owner, 1),
        Network: (fastest, 3 * count + layout.nodes + layout.owner, 1),
    }
    peaks, alternating = memory.peaks, (-1.0) ** np.arange(BLOCKS)[:, None, None]
    for kind, (own, series, unit) in sources.items():
        at, rows = np.ix_(own, series), ROWS[kind]
        peaks.history[:, rows] = (mean[at] + alternating * deviation[at]).clip(0) * unit
        peaks.extremes[:, rows] = peaks.history[0, rows]
        peaks.covered[rows], peaks.ready[rows] = manifest.watch.views[-1].baseline * tick / 2, True
    peaks.start_blocks(np.ones(count, np.bool_), np.full(count, manifest.watch.block * tick))
    peaks.filled[:] = BLOCKS // 2

    weights = snapshots.predict(np.eye(count)).T
    relations = _relations_with(weights, mean[0, :count] / PEAK_SCATTERS, scale, tick)
    return relations, WarmStart(memory, np.zeros((len(peaks.current), len(HEIGHTS))))


def _relations_with(weights: Floats, scatter: Floats, scale: Floats, tick: int) -> Relations:
    """Relations that give these weights, (signals, signals), while all neighbours are there. The
    neighbours are taken to share one cause, so the others stand in for one that is missing."""
    count = len(weights)
    neighbours = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, :MOST_NEIGHBOURS]
    own = np.take_along_axis(weights, neighbours, axis=1)
    neighbours = np.where(own == 0, np.arange(count)[:, None], neighbours)
    loadings = ALIKE**0.5 * (2 * own / (np.abs(own).max(axis=1, keepdims=True) + 1e-12)).clip(-1, 1)
    among = loadings[:, :, None] * loadings[:, None, :]
    among += np.eye(own.shape[1]) * (1 - loadings**2)[:, None, :]
    covariance = np.empty((count, 1 + own.shape[1], 1 + own.shape[1]), np.float32)
    covariance[:, 1:, 1:] = among
    covariance[:, 0, 1:] = covariance[:, 1:, 0] = shared = np.vecdot(among, own[:, None, :])
    covariance[:, 0, 0] = np.vecdot(shared, own) + scatter**2
    penalty = np.full((VIEWS, count), 1e-6)
    return Relations(
        scale, np.full(count, float(tick)), neighbours, np.stack([covariance] * VIEWS), penalty
    )
