"""A linear classifier on many fixed kernels, which stands beside the GTN's towers.

On a few hundred cases the towers' mistakes depend much on their seed. This path is solved and
not trained, as in ROCKET (Dempster et al. 2020), and it makes other mistakes than they do.
"""

from typing import Any, cast

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn
from torch.nn.functional import one_hot

from .towers import Textures

MIXTURES = 32  # signed sums of channels, which show what no one channel does
SHARE = 0.3  # of the channels in a mixture, and two of them if that is more
KERNELS = 4096  # over all channels and mixtures
CASES = 2048  # at most to solve on, since the time grows with their cube
STEADIEST = 0.01  # added to each texture's deviation, so that a constant one is not blown up
PENALTIES = np.logspace(-2, 7, 19)  # the largest silence a path that predicts nothing
LOGITS = 12.0  # that a sure answer is worth. From 8 to 16 did alike on folds of training cases


class LinearPath(nn.Module):
    mix: Tensor  # (channels + mixtures, channels)

    def __init__(self, channels: int, steps: int, classes: int) -> None:
        super().__init__()
        taken = torch.rand(MIXTURES, channels) < max(SHARE, 2 / channels)
        signs = torch.randn(MIXTURES, channels).sign()
        self.register_buffer("mix", torch.cat([torch.eye(channels), taken * signs]))
        self.textures = Textures(len(self.mix), steps, KERNELS // len(self.mix))
        self.out = nn.Linear(len(self.mix) * self.textures.count, classes).requires_grad_(False)

    def forward(self, series: Tensor) -> Tensor:
        return self.out(self._features(series))

    def fit(self, series: Tensor, labels: Tensor) -> None:
        """Ridge regression, with the penalty that best predicts each case from the others."""
        self.textures.fit(self.mix @ series[:64])
        x = torch.cat(
            [self._features(series[i : i + 8]) for i in range(0, len(series), 8)]
        ).double()
        scale = x.std(0, correction=0) + STEADIEST
        wanted = LOGITS * one_hot(labels, self.out.out_features).double()
        ridge = cast(Any, RidgeCV)(PENALTIES).fit((x / scale).numpy(), wanted.numpy())
        self.out.weight.copy_(torch.tensor(ridge.coef_) / scale)
        self.out.bias.copy_(torch.tensor(ridge.intercept_))

    def _features(self, series: Tensor) -> Tensor:
        return self.textures(self.mix @ series).flatten(1)
