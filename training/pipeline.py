"""From a recording to a bundle, stage by stage. Each stage learns from what the production code
makes of the stages before it."""

import math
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
from ..core.times import nearest_tick
from ..core.topics import check_name
from ..export import Draft
from ..gateway.detection.layout import Layout, Ticks
from ..gateway.detection.network import Predictor
from ..gateway.ingest.alignment import Aligner, Waiting
from ..node.agent import NARROW
from .data.recording import Recording
from .fit import relations
from .fit.calibration import blank_glitches, calibrate
from .fit.encoders import SAMPLE, Frames, find_neighbours, sample, train_encoders
from .fit.fault_names import KINDS, train_fault_gtn
from .fit.spheres import train_sphere
from .fit.states import train_state_gtn
from .models.fitting import seeded
from .prepare.channels import ODD, describe, patience
from .prepare.feedback import as_it_should_be, false_alarms, named_faults
from .prepare.holdout import Holdout
from .progress import track
from .replay import replay
from .settings import Settings

FEWEST_FRAMES = 48
FITTED_CELLS = 1 << 23  # ticks × signals that the gateway's models are fitted on


def train(recording: Recording, settings: Settings) -> Draft:
    frame = settings.frame or recording.frame
    named, recording = list(named_faults(recording)), as_it_should_be(recording)
    _check(recording, frame, settings)
    rng = np.random.default_rng(settings.seed)
    times = max((own.times for own in recording.tracks.values()), key=len)[frame - 1 :: frame]
    holdout = Holdout.of(times)
    with seeded(settings.seed):
        draft, frames = _train_nodes(recording, settings, frame, times, holdout, rng)
        # The fault GTN needs only the end of a long recording.
        end = int(times[-max(1000, FITTED_CELLS // Layout(draft.manifest).signals) :][0])
        frames = [own.since(end) for own in frames]
        hand_back_freed_memory()
        ticks = _align(recording, draft.bundle())
        blank_glitches(ticks, Layout(draft.manifest), false_alarms(recording))
        _train_relations(draft, ticks, holdout, rng)
        calibrate(draft, ticks, holdout, settings.budget, false_alarms(recording))

        latest = ticks.take(slice(int((ticks.times < end).sum()), None))
        draft.add_module(
            files.FAULT_GTN, *train_fault_gtn(draft.bundle(), frames, latest, named, rng)
        )
        draft.manifest = replace(draft.manifest, faults=KINDS)
        if recording.labels and len(np.unique(recording.labels.at(ticks.times))) > 1:
            model, windows, states = train_state_gtn(draft.bundle(), ticks, recording.labels)
            draft.add_module(files.STATE_GTN, model, windows)
            draft.manifest = replace(draft.manifest, states=states)
    return draft


def _check(recording: Recording, frame: int, settings: Settings) -> None:
    for node, own in recording.tracks.items():
        check_name(node, "node")
        if (count := int(np.isfinite(own.values).any(axis=1).sum())) < FEWEST_FRAMES * frame:
            raise InputError(
                f"node {node!r} has {count} readings, and training needs {FEWEST_FRAMES * frame}"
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
    channels = [describe(own, settings.channels, tick, odd[i]) for i, own in enumerate(tracks)]
    frames = [Frames.of(*pair, frame) for pair in zip(tracks, channels, strict=True)]
    neighbours = find_neighbours(frames, sample(times, holdout, rng, min(SAMPLE, len(times))))
    encoders = train_encoders(frames, neighbours, settings.code_size, holdout, rng)

    draft = Draft(
        Manifest(FORMAT, recording.period, frame, (), WatchSpec((), 1, 1, settings.budget))
    )
    specs: list[NodeSpec] = []
    for i, node in enumerate(track(recording.tracks, "Calibrating and exporting nodes")):
        sphere, window = train_sphere(encoders[i], frames[i], holdout)
        draft.add_module(files.encoder_file(i), encoders[i], frames[i].at(times[::64]))
        draft.add_array(files.window_file(i), window)
        raw = settings.raw and len(channels[i]) <= NARROW
        offline_after = patience(tracks[i].times[frame - 1 :: frame], tick, odd[i])
        code_size = encoders[i].sizes["code_size"]
        specs.append(
            NodeSpec(node, channels[i], code_size, raw, sphere, offline_after, neighbours[i])
        )
    draft.manifest = replace(draft.manifest, nodes=tuple(specs))
    return draft, frames


def _align(recording: Recording, bundle: Bundle) -> Ticks:
    """The recording as the gateway would have seen it."""
    layout = Layout(bundle.manifest)
    aligner = Aligner(Waiting(), bundle.manifest.tick, (), math.inf)
    # Filled in place, since a long recording would not fit in memory twice.
    frame, tick = bundle.manifest.frame, bundle.manifest.tick
    own = (nearest_tick(one.times[frame - 1 :: frame], tick) for one in recording.tracks.values())
    ticks, filled = layout.gather(reduce(np.union1d, own, np.empty(0, np.int64)), []), 0
    for stop, stretch in replay(recording, bundle, "Replaying the nodes"):
        for node, reports in stretch.items():
            aligner.add(node, reports, 0)
        if span := aligner.close(stop, 0):
            ticks.put(filled, layout.gather(span.times, span.parts))
            filled += len(span.times)
    return ticks.take(slice(filled))


def _train_relations(
    draft: Draft, ticks: Ticks, holdout: Holdout, rng: np.random.Generator
) -> None:
    layout = Layout(draft.manifest)
    rows = np.flatnonzero(~holdout.kept_back(ticks.times))
    fitted = ticks.take(rows[:: -(-len(rows) // max(1000, FITTED_CELLS // layout.signals))])
    (centre, scale), signals = relations.standardise(fitted.signals, layout)
    draft.add_array(files.SIGNALS, np.stack([centre, scale]))

    levels = (signals - centre) / scale
    predictor = relations.train_predictor(levels, holdout.stretch(fitted.times), layout)
    draft.add_module(files.PREDICTOR, predictor, torch.from_numpy(levels).nan_to_num())

    shuffled = rng.permutation(len(levels))
    features = Predictor(draft.bundle()).features(
        levels[shuffled], fitted.residuals[shuffled].clip(max=10)
    )
    scorer = relations.train_agnn(
        features, predictor, relations.resolutions(layout) / scale, layout
    )
    draft.add_module(files.AGNN, scorer, torch.from_numpy(features).flip(0))
