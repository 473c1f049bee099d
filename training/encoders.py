"""Trains what runs on the nodes, and finds out which nodes can check each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Floats, Ints
from ..core.manifest import Channel, SphereSpec
from ..node.guard import sphere_points
from ..node.health import HealthCheck
from .channels import plausible
from .data.recording import Track
from .holdout import Holdout
from .models.dbn import Encoder, fit_encoders
from .models.whitening import principal_axes
from .spheres import calibrate_sphere

NEIGHBOURS = 8
SUMMARY, CONTEXT = 8, 16  # principal components that stand for a node, and for its neighbours
SAMPLE = 8192  # frames that an encoder trains on
REPLAYED = 30_000  # frames on which a sphere is calibrated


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
        return cls(times[keep], values[keep], np.tile(resolution, frame))

    def at(self, times: Ints) -> Tensor:
        """The latest frame at each time."""
        rows = np.searchsorted(self.times, times, "right").clip(1) - 1
        return torch.tensor(self.values[rows])

    def summary(self, times: Ints) -> Tensor:
        values = self.at(times)
        x = (values - values.mean(0)) / torch.maximum(values.std(0), torch.tensor(self.resolution))
        return x @ principal_axes(x, min(SUMMARY, x.shape[1]), floor=0.1)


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
        order: list[int] = shared.argsort(descending=True, stable=True).tolist()
        neighbours.append(tuple([other for other in order if other != node][:NEIGHBOURS]))
    return neighbours


def train_encoders(
    nodes: Sequence[Frames],
    neighbours: Sequence[Sequence[int]],
    code_size: int | None,
    holdout: Holdout,
    rng: np.random.Generator,
) -> Mapping[int, Encoder]:
    by_width = defaultdict[int, list[int]](list)
    for node, frames in enumerate(nodes):
        by_width[len(frames.resolution)].append(node)

    def context(node: int, times: Ints) -> Tensor:
        others = torch.cat([nodes[other].summary(times) for other in neighbours[node]], 1)
        return others @ principal_axes(others, CONTEXT, floor=0.1)

    encoders: dict[int, Encoder] = {}
    for width, group in by_width.items():
        count = min(SAMPLE, max(int((~holdout.kept_back(nodes[n].times)).sum()) for n in group))
        times = {node: sample(nodes[node].times, holdout, rng, max(count, 16)) for node in group}
        fitted = fit_encoders(
            torch.stack([nodes[node].at(times[node]) for node in group]),
            torch.stack([torch.tensor(nodes[node].resolution) for node in group]),
            torch.stack([context(node, times[node]) for node in group]) if len(nodes) > 1 else None,
            min(width, code_size or default_code_size(width)),
        )
        encoders |= dict(zip(group, fitted, strict=True))
    return encoders


def default_code_size(values: int) -> int:
    """The paper's six, but at most half of a frame, so that there is a residual to watch."""
    return max(1, min(6, values // 2))


def train_sphere(encoder: Encoder, frames: Frames, holdout: Holdout) -> tuple[SphereSpec, Floats]:
    # A long recording is replayed in pieces of consecutive frames, from all over it.
    piece = np.arange(len(frames.times)) // 1000
    rows = piece % -(-len(frames.times) // REPLAYED) == 0
    code, residual, _, _ = encoder(torch.tensor(frames.values[rows]))
    kept_back = holdout.kept_back(frames.times[rows])
    if kept_back.all() or not kept_back.any():  # the node was there for a short while only
        kept_back = Holdout.of(frames.times[rows]).kept_back(frames.times[rows])
    return calibrate_sphere(sphere_points(code.numpy(), residual.numpy()), kept_back)
