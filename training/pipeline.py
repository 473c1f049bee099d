"""From a recording to a bundle, stage by stage. Each stage learns from what the production code
makes of the stages before it."""

import logging
import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from msgspec.structs import replace

from ..core import bundle as files
from ..core.allocator import hand_back_freed_memory
from ..core.arrays import Ints
from ..core.bundle import Bundle
from ..core.errors import InputError, suggestion
from ..core.manifest import FORMAT, Manifest, NodeSpec, WatchSpec
from ..core.messages import Incident
from ..core.snapshot import freeze
from ..core.times import nearest_tick
from ..core.topics import check_name
from ..export import Draft
from ..gateway.ingest.alignment import Aligner, Waiting
from ..gateway.ingest.signals import Counts, Signals, Ticks
from ..gateway.models.layout import Layout
from ..gateway.models.network import Snapshots
from ..node.agent import NARROW
from .data.merge import own_periods
from .data.recording import Recording
from .fit import network
from .fit.encoders import SAMPLE, Frames, find_neighbours, sample, train_encoders
from .fit.fault_names import KINDS, train_fault_gtn
from .fit.relations import Fitted, fit_relations, unexplained
from .fit.spheres import train_sphere
from .fit.states import train_state_gtn
from .fit.warm_start import KEPT_CELLS, warm_up
from .models.fitting import seeded
from .prepare import cleaning, kinds, spectra
from .prepare.channels import ODD, patience
from .prepare.feedback import as_it_should_be, false_alarms, named_faults
from .prepare.holdout import Holdout
from .progress import track
from .replay import replay
from .settings import Settings

log = logging.getLogger(__name__)

FEWEST_FRAMES = 48
LISTED = 20  # bad stretches; the rest are counted


def train(recording: Recording, settings: Settings) -> Draft:
    frame, harmless = settings.frame or recording.frame, false_alarms(recording)
    named, recording = list(named_faults(recording)), as_it_should_be(recording)
    _check(recording, frame, settings)
    declared = kinds.with_kinds(recording, settings.channels, settings.kinds)
    bad = cleaning.find_bad_stretches(*kinds.as_signals(recording, declared), harmless)
    recording = cleaning.without(recording, bad)
    rng = np.random.default_rng(settings.seed)
    times = max((own.times for own in recording.tracks.values()), key=len)[frame - 1 :: frame]
    holdout = Holdout.of(times)
    with seeded(settings.seed):
        draft, frames = _train_nodes(recording, settings, frame, times, holdout, rng)
        # The fault GTN needs only the end of a long recording.
        end = int(times[-max(1000, KEPT_CELLS // Layout(draft.manifest).signals) :][0])
        frames = [own.since(end) for own in frames]
        hand_back_freed_memory()
        ticks = align(recording, draft.bundle())
        fitted = train_relations(draft, ticks, harmless, bad)
        _tell_of(bad)
        _train_network(draft, ticks, holdout, rng)
        replayed = warm_up(draft.bundle(), ticks, fitted, harmless)
        draft.add_record(files.WARM_START, freeze(replayed.start))

        draft.add_module(
            files.FAULT_GTN, *train_fault_gtn(draft.bundle(), frames, replayed, named, rng)
        )
        draft.manifest = replace(draft.manifest, faults=KINDS)
        if recording.labels and len(np.unique(recording.labels.at(ticks.times))) > 1:
            model, windows, states = train_state_gtn(draft.bundle(), ticks, recording.labels)
            draft.add_module(files.STATE_GTN, model, windows)
            draft.manifest = replace(draft.manifest, states=states)
    return draft


def _tell_of(bad: list[cleaning.Stretch]) -> None:
    for stretch in sorted(bad, key=lambda one: one.start - one.stop)[:LISTED]:
        log.warning("left out %s", stretch)
    if len(bad) > LISTED:
        log.warning("left out %d shorter stretches too", len(bad) - LISTED)


def _check(recording: Recording, frame: int, settings: Settings) -> None:
    for node, own in recording.tracks.items():
        check_name(node, "node")
        if (count := int(np.isfinite(own.values).any(axis=1).sum())) < FEWEST_FRAMES * frame:
            raise InputError(
                f"node {node!r} has {count} readings, and training needs {FEWEST_FRAMES * frame}"
                + (
                    ". Those under an incident count once it is accepted or marked false"
                    if recording.verdicts
                    else ""
                )
            )
    known = dict.fromkeys(name for own in recording.tracks.values() for name in own.channels)
    for name in settings.channels.keys() - known:
        raise InputError(f"the data has no channel {name!r}. {suggestion(name, known)}")


def _train_nodes(
    recording: Recording,
    settings: Settings,
    frame: int,
    times: Ints,
    holdout: Holdout,
    rng: np.random.Generator,
) -> tuple[Draft, list[Frames]]:
    tick, tracks = recording.period * frame, list(recording.tracks.values())
    # A gap or a flat run that a person has called harmless is no odd one out.
    excused = {
        node for one in false_alarms(recording) if one.confidence is None for node in one.nodes
    }
    odd = [0 if node in excused else ODD for node in recording.tracks]
    declared = kinds.with_kinds(recording, settings.channels, settings.kinds)
    judged, _ = kinds.as_signals(recording, declared)
    channels = kinds.describe_all(recording, judged, declared, tick, odd)
    plain = [spectra.plain_levels(own) if settings.raw else () for own in channels]
    seen = map(spectra.blind_to_slow, channels, plain)
    whole = [kinds.frames_of(*one, frame) for one in zip(judged.tracks.values(), seen, strict=True)]
    frames = [kinds.for_the_encoder(own) for own in whole]
    periods = own_periods(recording)
    neighbours = find_neighbours(frames, sample(times, holdout, rng, min(SAMPLE, len(times))))
    encoders = train_encoders(frames, neighbours, settings.code_size, holdout, rng)

    draft = Draft(Manifest(FORMAT, recording.period, frame, (), WatchSpec(settings.budget)))
    specs: list[NodeSpec] = []
    for i, node in enumerate(track(recording.tracks, "Calibrating and exporting nodes")):
        sphere, window = train_sphere(encoders[i], frames[i], holdout)
        draft.add_module(files.encoder_file(i), encoders[i], frames[i].at(times[::64]))
        draft.add_array(files.window_file(i), window)
        raw = settings.raw and len(channels[i]) <= NARROW
        offline_after = patience(tracks[i].times[frame - 1 :: frame], tick, odd[i])
        code_size = encoders[i].sizes["code_size"]
        specs.append(
            NodeSpec(
                node,
                channels[i],
                code_size,
                raw,
                sphere,
                offline_after,
                neighbours[i],
                periods.get(node),
                spectra.is_spectral(channels[i]),
                plain[i],
            )
        )
    draft.manifest = replace(draft.manifest, nodes=tuple(specs))
    return draft, whole


def align(recording: Recording, bundle: Bundle) -> Ticks:
    """The recording as the gateway would have seen it."""
    signals = Signals(bundle.manifest.nodes, bundle.id)
    aligner = Aligner(Waiting(), bundle.manifest.tick, (), math.inf)
    # Filled in place, since a long recording would not fit in memory twice.
    frame, tick = bundle.manifest.frame, bundle.manifest.tick
    own = (nearest_tick(one.times[frame - 1 :: frame], tick) for one in recording.tracks.values())
    ticks, filled = signals.gather(reduce(np.union1d, own, np.empty(0, np.int64)), []), 0
    counts: Counts = {}
    for stop, stretch in replay(recording, bundle, "Replaying the nodes"):
        for node, reports in stretch.items():
            aligner.add(node, reports, 0)
        if span := aligner.close(stop, 0):
            ticks.put(filled, signals.judged(signals.gather(span.times, span.parts, counts)))
            filled += len(span.times)
    return ticks.take(slice(filled))


def train_relations(
    draft: Draft, ticks: Ticks, harmless: Sequence[Incident], bad: list[cleaning.Stretch]
) -> Fitted:
    """What the neighbours show to be wrong is added to `bad`, and taken out of the ticks."""
    layout, tick = Layout(draft.manifest), draft.manifest.tick
    signals = Signals(layout.specs, "")

    def fit() -> Fitted:
        draft.add_array(files.SIGNALS, moments := network.standardise(ticks.signals, layout))
        return fit_relations(ticks.signals, moments[1], layout, tick)

    fitted, before = fit(), len(bad)
    wrong = unexplained(ticks.times, ticks.signals, fitted.relations, layout.resolutions())
    for signal in np.flatnonzero(wrong.any(axis=0) & ~signals.coded).tolist():
        node, name = signals.keys[signal]
        suspect = wrong[:, signal] & cleaning.not_excused(node, ticks.times, harmless)
        for span in cleaning.episodes(ticks.times, suspect, tick):
            bad.append(cleaning.Stretch(node, name, *span, "far from what its neighbours imply"))
            rows, owner = slice(*ticks.times.searchsorted(span)), layout.owner[signal]
            ticks.signals[rows, signal] = ticks.scores[rows, owner] = np.nan
            ticks.residuals[rows, owner] = np.nan
    fitted = fit() if len(bad) > before else fitted
    draft.add_record(files.RELATIONS, freeze(fitted.relations))
    return fitted


def _train_network(draft: Draft, ticks: Ticks, holdout: Holdout, rng: np.random.Generator) -> None:
    layout = Layout(draft.manifest)
    rows = np.flatnonzero(~holdout.kept_back(ticks.times))
    fitted = ticks.take(rows[:: -(-len(rows) // max(1000, KEPT_CELLS // layout.signals))])
    centre, scale = draft.arrays[files.SIGNALS]
    levels = (fitted.signals - centre) / scale
    predictor = network.train_predictor(levels, holdout.stretch(fitted.times), layout)
    draft.add_module(files.PREDICTOR, predictor, torch.from_numpy(levels).nan_to_num())

    shuffled = fitted.take(rng.permutation(len(levels)))
    shuffled.residuals.clip(max=10, out=shuffled.residuals)
    snapshots = Snapshots(draft.bundle())(shuffled)
    scorer = network.train_agnn(snapshots, predictor, layout.resolutions() / scale, layout)
    draft.add_module(files.AGNN, scorer, torch.from_numpy(snapshots).flip(0))
