"""Sets the watch's limits, by replaying the recording in time order through the watch itself."""

import logging
import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ...core.arrays import Bools, Floats
from ...core.bundle import BASELINES, PEAKS, SIGNALS, Bundle
from ...core.manifest import View, WatchSpec
from ...core.messages import Incident
from ...core.times import DAY, WEEK, spoken
from ...export import Draft
from ...gateway.detection.layout import Layout, Ticks
from ...gateway.detection.network import Network
from ...gateway.detection.scorer import ticks_elapsed
from ...gateway.detection.series import Series
from ...gateway.detection.watch import Memory, Watch
from ..prepare.channels import ODD, plausible
from ..prepare.feedback import during
from ..prepare.holdout import STRETCHES, Holdout
from ..progress import track
from .relations import chunks, resolutions

log = logging.getLogger(__name__)

RATIO = 16  # of a view's baseline to its recent mean
HORIZON = 14 * DAY  # over which limits follow the peaks
SMALLEST_STEP = 2.5  # resolutions: a smaller departure may be rounding
SHARE = 10  # by which one series' part of the budget may differ from the usual
FURTHEST = 3  # times the site's largest jump in training: a larger one is always a symptom
CLEAR = 1.25  # times the peaks of an incident that was marked false
AVERAGED = 2048  # ticks that give a series its training mean
# The lightest tail that peaks can have, in their deviations: its top tenth, and its decay.
GUMBEL_START, GUMBEL_SLOPE = 1.3, 0.7


def calibrate(
    draft: Draft, ticks: Ticks, holdout: Holdout, budget: float, false_alarms: Sequence[Incident]
) -> None:
    """Give the draft a watch that keeps to the budget, and would not raise these again."""
    count, tick = len(ticks.times), draft.manifest.tick
    series = Series(Layout(draft.manifest))
    block = max(2, min(max(DAY // tick, 24), count // (2 * STRETCHES)))
    spec = WatchSpec(choose_views(count, tick), block, max(HORIZON // tick, 14 * block), budget)
    draft.manifest = replace(draft.manifest, watch=spec)
    shape = len(spec.views), series.count
    draft.add_array(PEAKS, np.stack([*np.zeros((3, *shape)), np.full(shape, math.inf)]))
    draft.add_array(BASELINES, _training_means(draft.bundle(), series, ticks))

    bundle = draft.bundle()
    peaks, excused = _peaks(bundle, series, ticks, false_alarms)
    scale = bundle.array(SIGNALS)[1]
    steps = resolutions(series.layout) / scale
    floor = SMALLEST_STEP * np.concatenate(
        [steps, steps, steps / 2, np.full(2 * series.layout.nodes, 0.2)]
    )
    kept_back = holdout.kept_back(ticks.times[block // 2 :: block][: len(peaks)])
    chance = budget * block * tick / WEEK  # that a node's block holds a false incident
    deviations = _deviations(peaks, kept_back, series, floor, chance)
    mean, deviation = _moments(peaks, series, floor)
    for kind in (series.surprise, series.level, series.roughness):
        reach = (FURTHEST * peaks[:, 0, kind].max() - mean[0, kind]) / deviation[0, kind]
        deviations[0, kind] = np.minimum(deviations[0, kind], reach.clip(GUMBEL_START))
    draft.add_array(
        PEAKS, np.stack([mean, deviation, deviations, np.maximum(floor, CLEAR * excused)])
    )

    if (expected := chance * kept_back.sum() * series.layout.nodes) < 1:
        log.warning(
            "the recording is too short to confirm the budget of %g false incidents per "
            "node-week, so the limits are extrapolated; about %s would confirm it",
            budget,
            spoken(count * tick / expected),
        )


def blank_glitches(ticks: Ticks, layout: Layout, false_alarms: Sequence[Incident]) -> None:
    """Take the odd wild value for missing, or it would ring on in the slow views and widen their
    limits. Values that are wild more often, or that a person has called harmless, are a mode."""
    suspect = np.ones(len(ticks.times), np.bool_)
    for incident in false_alarms:
        suspect &= ~during(incident, ticks.times)
    for column, node, step in zip(ticks.signals.T, layout.owner, resolutions(layout), strict=True):
        if len(known := column[~np.isnan(column)]):
            low, high = plausible(known[:: 1 + len(known) // 50_000], step)
            wild = ((column < low) | (column > high)) & suspect
            if np.count_nonzero(np.diff(wild, prepend=False) & wild) <= ODD:
                column[wild] = ticks.scores[wild, node] = ticks.residuals[wild, node] = np.nan


def choose_views(ticks: int, tick: int) -> tuple[View, ...]:
    """Spans that rise fourfold, and a last view against the training mean itself.

    The fewer times a baseline fits into the recording, the less has been seen of how it wanders,
    and all the less if the recording has not even seen a day go round.
    """
    spans = [4**i for i in range(8) if i < 2 or 2 * RATIO * 4**i <= ticks]
    pairs = [*((span, RATIO * span) for span in spans), (spans[-2], 2 * ticks)]
    doubt = min(max(2 * DAY / (ticks * tick), 1), 8)
    return tuple(View(recent, long, 1 + doubt * min(long / ticks, 1)) for recent, long in pairs)


def _values(network: Network, series: Series, ticks: Ticks) -> Iterator[Floats]:
    before = np.full(series.layout.signals, np.nan)
    for chunk in chunks(ticks):
        comparison = network.compare(chunk)
        yield from series.of(comparison, chunk.scores, before)
        before = comparison.levels[-1]


def _training_means(bundle: Bundle, series: Series, ticks: Ticks) -> Floats:
    # Runs of ticks from all over the recording: roughness needs consecutive ones.
    run = np.arange(len(ticks.times)) // 64
    rows = np.flatnonzero(run % -(-len(ticks.times) // AVERAGED) == 0)
    values = np.array([*_values(Network(bundle), series, ticks.take(rows))])
    values[rows % 64 == 0] = np.nan
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)


def _peaks(
    bundle: Bundle, series: Series, ticks: Ticks, false_alarms: Sequence[Incident]
) -> tuple[Floats, Floats]:
    """The highest contrasts in each block, (blocks, views, series), and in the false alarms."""
    network, block, layout = Network(bundle), bundle.manifest.watch.block, series.layout
    harmless = np.zeros((len(ticks.times), layout.nodes), np.bool_)
    for incident in false_alarms:
        named = np.array([spec.name in incident.nodes for spec in layout.specs])
        harmless[during(incident, ticks.times)] |= named | layout.leans_on[:, named].any(axis=1)

    watch = Watch(bundle, Memory.fresh(bundle), series, network.predictor)
    elapsed = ticks_elapsed(ticks.times, bundle.manifest.tick, None).tolist()
    values, marked = _values(network, series, ticks), set(harmless.nonzero()[0].tolist())
    peaks, excused = list[Floats](), np.zeros_like(watch.contrast)
    for start in track(range(0, len(elapsed), block), "Calibrating incidents"):
        for row in range(start, min(start + block, len(elapsed))):
            watch.step(next(values), elapsed[row])
            if row in marked:
                excused = np.maximum(excused, watch.contrast * harmless[row, series.node])
        peaks.append(watch.memory.peaks.previous)
    return np.stack(peaks[: len(elapsed) // block]), excused


def _moments(peaks: Floats, series: Series, floor: Floats) -> tuple[Floats, Floats]:
    """The peaks' mean and deviation in each view and series."""
    # A recording may hold the odd anomaly, so no peak counts for more than twice the third.
    peaks = np.minimum(peaks, 2 * np.sort(peaks, axis=0)[-3])
    mean, deviation = peaks.mean(axis=0), peaks.std(axis=0, ddof=1)
    for kind in series.kinds:
        # A few dozen peaks give a noisy deviation, so it is drawn towards that of its kind.
        relative = deviation[:, kind] / np.maximum(mean[:, kind], 1e-12)
        usual = np.median(relative, axis=1, keepdims=True) * mean[:, kind]
        deviation[:, kind] = (deviation[:, kind] + usual) / 2
    return mean, np.maximum(deviation, floor / 16)


def _deviations(
    peaks: Floats, kept_back: Bools, series: Series, floor: Floats, chance: float
) -> Floats:
    """How many deviations above its mean peak each limit must lie: (views, series).

    Each peak is measured against the blocks of the other stretches. Series of one kind share an
    exponential tail in each view, and all limits go equally far down their tails: so far that
    a node's block passes any of them with this chance.
    """
    heights = np.empty_like(peaks)
    for stretch in np.array_split(np.arange(len(peaks)), STRETCHES):
        mean, deviation = _moments(np.delete(peaks, stretch, axis=0), series, floor)
        heights[stretch] = (peaks[stretch] - mean) / deviation

    start, slope, optimism = (np.empty(peaks.shape[1:]) for _ in range(3))
    for kind in series.kinds:
        low, high = np.quantile(heights[:, :, kind], [0.9, 0.975], axis=(0, 2))[..., None]
        start[:, kind] = np.maximum(low, GUMBEL_START)
        slope[:, kind] = np.maximum((high - low) / math.log(4), GUMBEL_SLOPE)
        # The models have seen most blocks. Those that were kept back show whether that helps
        # by more than chance.
        unseen = np.quantile(heights[kept_back][:, :, kind], 0.9, axis=(0, 2))[:, None]
        optimism[:, kind] = np.maximum(unseen - start[:, kind] - slope[:, kind], 0)

    # Sudden faults pass their limits by far, and drifts only just, so these get most of the budget.
    # A node's own scores say less than its readings, where the gateway has those.
    share, raw = np.ones_like(start), np.array([spec.raw for spec in series.layout.specs])
    share[2:, series.surprise] = SHARE
    share[:, series.sphere] = share[:, series.network] = np.where(raw, 1 / SHARE, 1)
    start -= slope * np.log(share)
    depths = ((heights - start) / slope).max(axis=1)  # (blocks, series)
    depth = max(0, np.quantile(series.highest_by_node(depths), 0.8)) + math.log(
        0.2 / min(chance, 0.2)
    )
    return start + optimism + slope * depth
