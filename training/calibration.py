"""Sets the watch's spreads and threshold, by replaying the recording through the watch itself."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats
from ..core.bundle import Bundle
from ..core.manifest import WatchSpec
from ..core.times import WEEK, spoken
from ..gateway.layout import Layout, Ticks
from ..gateway.network import Network
from ..gateway.scorer import ticks_elapsed
from ..gateway.series import Series
from ..gateway.watch import Memory, Watch
from .holdout import Holdout
from .progress import track
from .relations import resolutions
from .spheres import rarely_exceeded

log = logging.getLogger(__name__)

RATIO = 16  # of a view's baseline to its recent mean
BLOCKS = 2000  # at most; each keeps only its peaks
CHUNK = 2048  # ticks


@dataclass(frozen=True)
class Calibration:
    spec: WatchSpec
    spreads: Floats
    baselines: Floats


def choose_views(ticks: int) -> tuple[tuple[int, int], ...]:
    """Spans that rise fourfold for as long as the recording can vouch for them, and a last view
    against the training mean itself."""
    spans = [4**i for i in range(8) if i < 2 or 2 * RATIO * 4**i <= ticks]
    return (*((span, RATIO * span) for span in spans), (spans[-2], 2 * ticks))


def calibrate(bundle: Bundle, ticks: Ticks, holdout: Holdout, budget: float) -> Calibration:
    manifest, count = bundle.manifest, len(ticks.times)
    layout, network = Layout(manifest), Network(bundle)
    series = Series(layout)
    spec = WatchSpec(choose_views(count), math.inf, budget)

    def values(rows: slice, before: Floats) -> tuple[Floats, Floats]:
        comparison = network.compare(ticks.take(rows))
        return series.of(comparison, ticks.scores[rows], before), comparison.levels[-1]

    nothing = np.full(layout.signals, np.nan)
    baselines = _mean(values(slice(0, CHUNK), nothing)[0])
    baselines[series.two_sided] = 0
    ones = np.ones((len(spec.views), series.count))
    watch = Watch(Memory.fresh(spec, baselines), layout, network.predictor, ones, math.inf)

    block = max(min(32, count // 48), count // BLOCKS, 1)
    peaks = np.zeros((-(-count // block), *ones.shape), np.float32)
    power, totals, seen = np.zeros_like(peaks), np.zeros(series.count), np.zeros(series.count)
    elapsed, before = ticks_elapsed(ticks.times, manifest.tick, None).tolist(), nothing
    for start in track(range(0, count, CHUNK), "Calibrating incidents"):
        chunk, before = values(slice(start, start + CHUNK), before)
        totals, seen = totals + np.nansum(chunk, axis=0), seen + np.isfinite(chunk).sum(axis=0)
        for row, tick in enumerate(chunk, start):
            watch.step(tick, elapsed[row])
            np.maximum(peaks[row // block], watch.strain, out=peaks[row // block])
            power[row // block] += watch.strain**2 / block
    baselines = np.where(series.two_sided, 0, totals / np.maximum(seen, 1))

    steps = resolutions(layout) / network.predictor.scale
    floor = np.concatenate([steps / 2, steps / 2, steps / 4, np.full(2 * layout.nodes, 0.1)])
    kept_back = holdout.kept_back(ticks.times[::block])
    fitted = _spreads(peaks[~kept_back], power[~kept_back], floor)
    strain = (peaks[kept_back] / fitted).max(axis=1)  # (blocks, series)
    by_node = np.stack([strain[:, series.node == node].max(axis=1) for node in range(layout.nodes)])
    chance = budget * block * manifest.tick / WEEK  # that a node's block holds a false incident
    tests = series.count / layout.nodes * WEEK / manifest.tick / budget
    # Pure Gaussian noise would pass any lower threshold too often.
    threshold = max(
        rarely_exceeded(by_node, min(chance, 0.01)), math.sqrt(2 * math.log(max(tests, 1e4)))
    )

    evidence = int(kept_back.sum()) * block * manifest.tick * layout.nodes
    if evidence * budget < WEEK:
        log.warning(
            "the recording is too short to confirm the budget of %g false incidents per node-week, "
            "so the threshold is extrapolated; about %s would confirm it",
            budget,
            spoken(count * manifest.tick * WEEK / (evidence * budget)),
        )
    spreads = np.maximum(fitted, _spreads(peaks, power, floor))
    return Calibration(WatchSpec(spec.views, threshold, budget), spreads, baselines)


def _mean(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)


def _spreads(peaks: Floats, power: Floats, floor: Floats) -> Floats:
    """The deviation of each series in each view, widened where its tail is heavier than normal."""
    tail = np.quantile(peaks, 0.98, axis=0, method="lower")
    usual = np.sqrt(np.minimum(power, tail**2).mean(axis=0))
    return np.maximum(np.maximum(usual, tail / 3.3), floor).astype(np.float64)
