"""Replays the recording through the gateway's own watch, and keeps what its evidence has learned.

Each part is watched with relations that were fitted on the other parts, so the limits are those
of data that the models have not seen.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bools, Singles
from ...core.bundle import Bundle
from ...core.messages import Incident
from ...core.times import WEEK, spoken
from ...gateway.evidence.baselines import SEASON
from ...gateway.incidents.ledger import Book, Ledger
from ...gateway.incidents.naming import trail_lines
from ...gateway.ingest.signals import Ticks
from ...gateway.models.layout import Layout
from ...gateway.models.network import NetworkScorer, Snapshots
from ...gateway.models.warm_start import Basis, WarmStart
from ...gateway.watch import Watch, WatchState
from ..prepare.feedback import during
from ..progress import track
from .network import CHUNK
from .relations import Fitted

log = logging.getLogger(__name__)

KEPT_CELLS = 1 << 23  # ticks × signals of the recording's end, whose residuals are kept


@dataclass(frozen=True)
class Replayed:
    start: WarmStart
    ticks: Ticks  # the last ones
    residuals: Singles  # (those ticks, signals): each value less what its neighbours implied


def warm_up(
    bundle: Bundle, ticks: Ticks, fitted: Fitted, false_alarms: Sequence[Incident]
) -> Replayed:
    manifest, layout, count = bundle.manifest, Layout(bundle.manifest), len(ticks.times)
    state = WatchState(budget=manifest.watch.budget)
    basis = Basis(bundle.id, layout, fitted.without(0), None)
    watch = Watch(state, Ledger(Book()), basis, manifest.tick, heeding=False)
    memory, snapshots, network = state.signals, Snapshots(bundle), NetworkScorer(bundle)
    memory.profile.digit[:] = layout.resolutions()
    folds = {int(row): fold for fold, row in enumerate(fitted.fold_starts)}
    harmless, first_kept = (
        _harmless(ticks, layout, false_alarms),
        max(0, count - max(1000, KEPT_CELLS // layout.signals)),
    )
    residuals = np.empty((count - first_kept, layout.signals), np.float32)

    for start in track(range(0, count, CHUNK), "Learning the limits"):
        chunk = ticks.take(slice(start, start + CHUNK))
        of_nodes = watch.signals.of_their_nodes(chunk, network(snapshots(chunk)))
        for row, time in enumerate(chunk.times.tolist(), start):
            if row in folds:
                watch.scene.neighbours.relate(fitted.without(folds[row]))
            values, scores = chunk.signals[row - start], of_nodes[row - start]
            watch.step(time, values, scores)
            if row in harmless:
                excused = memory.peaks.excused
                np.fmax(excused, watch.scene.scores, out=excused, where=harmless[row])
            if row >= first_kept:
                residuals[row - first_kept] = trail_lines(watch.scene, values, scores[2])[0]

    # A site that starts from this may do so in any season, and at any time of day.
    memory.peaks.ready |= ~np.isnan(memory.peaks.history[-3])
    memory.peaks.current[:], memory.peaks.sound_for[:], memory.profile.count[:] = np.nan, 0, 0
    memory.neighbours.silence[:], memory.runs.surprise[:], memory.quiet_at[:] = np.inf, 0, 0
    memory.culprits.count[:] = memory.sphere.count[:] = memory.network.count[:] = 0
    # A longest baseline that counts fully goes on at its own pace, and absorbs no drift any faster.
    if (grown := memory.neighbours.trust()[-1] == 1).any():
        memory.neighbours.weight[-1, grown], memory.neighbours.age[:] = 1, SEASON
    for baselines in (memory.own_past, memory.neighbours):
        baselines.recent[:], baselines.weight[:-1] = 0, 0
    _warn_if_short(manifest.watch.budget, layout.nodes, count * manifest.tick)
    return Replayed(
        WarmStart(memory, state.heights), ticks.take(slice(first_kept, None)), residuals
    )


def _harmless(ticks: Ticks, layout: Layout, false_alarms: Sequence[Incident]) -> dict[int, Bools]:
    """By tick, the signals that a false alarm names, and those whose scores it raised too."""
    harmless: dict[int, Bools] = {}
    for incident in false_alarms:
        named = np.array([spec.name in incident.nodes for spec in layout.specs])
        around = (layout.leans_on @ named)[layout.owner]
        for row in np.flatnonzero(during(incident, ticks.times)).tolist():
            harmless[row] = harmless.get(row, around) | around
    return harmless


def _warn_if_short(budget: float, nodes: int, span: int) -> None:
    if budget * nodes * span < WEEK:
        log.warning(
            "the recording is too short to confirm the budget of %g false incidents per "
            "node-week, so the limits are extrapolated; about %s would confirm it",
            budget,
            spoken(WEEK / budget / nodes),
        )
