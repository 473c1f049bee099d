"""Trains what runs on the nodes, and finds out which nodes can check each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Bools, Floats, Ints
from ...core.manifest import Channel
from ...node.health import HealthCheck
from ..data.recording import Track
from ..models.dbn import Encoder
from ..models.dbn_fitting import Recipe, fit_encoders, scale_residual
from ..models.whitening import best_predictors, principal_axes
from ..prepare.holdout import Holdout
from ..prepare.outliers import find_glitches, plausible

NEIGHBOURS = 8
SUMMARY = 16  # principal components that stand for a node
SAMPLE = 8192  # frames that an encoder trains on
LAG = 8  # frames after which a lone node checks itself
DEFAULT = Recipe()


@dataclass(frozen=True)
class Frames:
    """A node's frames as its encoder gets them, less those with a glitch or with no reading."""

    times: Ints
    values: Floats  # (frames, frame × channels)
    resolution: Floats  # (frame × channels,)

    @classmethod
    def of(cls, track: Track, channels: Sequence[Channel], frame: int) -> Self:
        count = len(track.times) // frame
        held, flags = HealthCheck(channels).run(track.values[: count * frame])
        resolution = np.array([channel.resolution for channel in channels])
        low, high = plausible(held[:: max(1, len(held) // 100_000)], resolution)
        sound = ((held >= low) & (held <= high)).all(axis=1) & ~flags.all(axis=1)
        keep = sound.reshape(count, frame).all(axis=1)
        # With hundreds of channels, some rare value or other is the rule.
        keep |= keep.mean() < 0.8
        times, values = track.times[frame - 1 :: frame], held.reshape(count, -1)
        times, values, resolution = times[keep], values[keep], np.tile(resolution, frame)
        keep = ~find_glitches(values, resolution)
        return cls(times[keep], values[keep], resolution)

    def since(self, time: int) -> Self:
        """A copy of the frames from this time on, or of the last one."""
        first = min(int(self.times.searchsorted(time)), len(self.times) - 1)
        return type(self)(self.times[first:].copy(), self.values[first:].copy(), self.resolution)

    def kept_back(self, holdout: Holdout) -> Bools:
        kept_back = holdout.kept_back(self.times)
        if kept_back.all() or not kept_back.any():  # the node was there for a short while only
            return Holdout.of(self.times).kept_back(self.times)
        return kept_back

    def at(self, times: Ints) -> Tensor:
        """The latest frame at each time."""
        rows = np.searchsorted(self.times, times, "right").clip(1) - 1
        return torch.tensor(self.values[rows])

    def summary(self, times: Ints) -> Tensor:
        values = self.at(times)
        x = (values - values.mean(0)) / torch.maximum(values.std(0), torch.tensor(self.resolution))
        return x @ principal_axes(x, min(SUMMARY, x.shape[1]), floor=0.02)


def sample(times: Ints, holdout: Holdout, rng: np.random.Generator, count: int) -> Ints:
    """Times to fit on. They repeat if there are too few."""
    fitted = times[~holdout.kept_back(times)]
    return np.resize(rng.permutation(fitted if len(fitted) else times), count)


def find_neighbours(nodes: Sequence[Frames], times: Ints) -> list[tuple[int, ...]]:
    """For each node, those that share most with it: by their squared canonical correlations."""
    summaries = [frames.summary(times).float() for frames in nodes]
    owner = torch.repeat_interleave(torch.tensor([part.shape[1] for part in summaries]))
    site = torch.cat(summaries, 1)
    neighbours: list[tuple[int, ...]] = []
    for node, own in enumerate(summaries):
        shared = torch.bincount(owner, (own.T @ site).square().sum(0))
        order = map(int, shared.argsort(descending=True, stable=True).numpy())
        neighbours.append(tuple([other for other in order if other != node][:NEIGHBOURS]))
    return neighbours


def train_encoders(
    nodes: Sequence[Frames],
    neighbours: Sequence[Sequence[int]],
    code_size: int | None,
    holdout: Holdout,
    rng: np.random.Generator,
    recipe: Recipe = DEFAULT,
) -> Mapping[int, Encoder]:
    by_width = defaultdict[int, list[int]](list)
    for node, frames in enumerate(nodes):
        by_width[len(frames.resolution)].append(node)

    encoders: dict[int, Encoder] = {}
    for width, group in by_width.items():
        count = min(SAMPLE, max(int((~holdout.kept_back(nodes[n].times)).sum()) for n in group))
        times = {node: sample(nodes[node].times, holdout, rng, max(count, 16)) for node in group}
        size = min(width, code_size or default_code_size(width))
        contexts = [
            _context(nodes[n], [nodes[m] for m in neighbours[n]], times[n], size) for n in group
        ]
        fitted = fit_encoders(
            torch.stack([nodes[node].at(times[node]) for node in group]),
            torch.stack([torch.tensor(nodes[node].resolution) for node in group]),
            torch.stack(contexts),
            size,
            recipe,
        )
        encoders |= dict(zip(group, fitted, strict=True))
    for node, frames in enumerate(nodes):
        unseen = frames.values[frames.kept_back(holdout)]
        scale_residual(encoders[node], torch.tensor(unseen[:: -(-len(unseen) // SAMPLE)]))
    return encoders


def _context(own: Frames, neighbours: Sequence[Frames], times: Ints, size: int) -> Tensor:
    """What a code should predict: the canonical variates that its neighbours share with it.

    A lone node's past stands in for them. Its code then holds what drifts, which the sphere's
    window follows, and the residual is left with what should stay put.
    """
    if neighbours:
        others = torch.cat([frames.summary(times) for frames in neighbours], 1)
    else:
        others = own.summary(own.times[(np.searchsorted(own.times, times) - LAG).clip(0)])
    return others @ best_predictors(others, own.summary(times), size, floor=0.1)


def default_code_size(values: int) -> int:
    """The paper's six, but at most half of a frame, so that there is a residual to watch."""
    return max(1, min(6, values // 2))
