from itertools import combinations

import numpy as np
import pytest
import torch

from oddmote.training.models.agnn import AngleGNN, fit_agnn
from oddmote.training.models.fitting import seeded


def test_the_last_message_is_the_papers_angle_variance():
    rng = np.random.default_rng(0)
    bank, point = rng.normal(scale=100, size=(40, 5)), rng.normal(scale=100, size=5)
    model = AngleGNN(1, 40, 5, k=10)
    model.bank = torch.tensor(bank[None])
    edges = sorted(bank - point, key=np.linalg.norm)[:10]

    pairs = list(combinations(edges, 2))
    f = np.array([u @ v / (u @ u * (v @ v)) for u, v in pairs])
    w = np.array([1 / np.sqrt(u @ u * (v @ v)) for u, v in pairs])
    factor = np.average(f**2, weights=w) - np.average(f, weights=w) ** 2

    messages = model.messages(torch.tensor(point)[None, None])[0, 0].numpy()
    assert messages[:10] == pytest.approx(np.log(np.linalg.norm(edges, axis=1)), abs=1e-4)
    assert messages[-1] == pytest.approx(-np.log(factor) / 4, abs=1e-4)


def test_angles_tell_a_surrounded_point_from_one_as_far_to_the_side():
    turn = torch.linspace(0, 2 * torch.pi, 11, dtype=torch.float64)[:-1]
    ring, arc = (
        5 * torch.stack([(turn * part).cos(), (turn * part).sin()], 1) for part in (1, 0.1)
    )
    scores = {}
    for use in ("both", "lengths"):
        model = AngleGNN(2, 10, 2, k=10, use=use).requires_grad_(False)
        model.bank = torch.stack([ring, arc])
        scores[use] = model(torch.zeros(2, 1, 2, dtype=torch.float64))[:, 0].tolist()
    assert scores["both"][0] < scores["both"][1] - 0.3
    assert scores["lengths"][0] == pytest.approx(scores["lengths"][1], abs=1e-5)


def test_a_trained_score_keeps_rising_with_distance():
    with seeded(0):
        bank, normal = torch.randn(2, 1, 200, 3, dtype=torch.float64)
        model = fit_agnn(bank, normal, k=10)
    ray = torch.logspace(0.5, 5, 12, dtype=torch.float64)[None, :, None].expand(1, -1, 3)
    assert (model(ray).diff() > 0).all()
