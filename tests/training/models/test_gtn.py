import pytest
import torch

from oddmote.training.models.fitting import seeded
from oddmote.training.models.gtn import Design, fit_gtn


def fitted(channels, steps, design=Design()):  # noqa: B008
    with seeded(0):
        series = torch.randn(6, channels, steps)
        return fit_gtn(series, torch.arange(6) % 3, 3, 10, "test", design), series


@pytest.mark.parametrize(("steps", "tokens"), [(1, 1), (25, 25), (32, 32), (33, 17), (200, 25)])
def test_the_outputs_are_distributions_of_the_stated_shapes(steps, tokens):
    model, series = fitted(4, steps, Design(warp=0.1))
    outputs = model(series)
    assert [out.shape for out in outputs] == [(6, 3), (6, 2), (6, tokens, tokens), (6, 4, 4)]
    assert all(torch.allclose(out.sum(-1), torch.tensor(1.0)) for out in outputs)


@pytest.mark.parametrize("causal", [True, False])
def test_the_mask_hides_later_steps(causal):
    model, series = fitted(2, 8, Design(causal=causal))
    assert bool(model(series)[2].triu(1).any()) != causal


def test_the_linear_path_sees_what_two_channels_do_together():
    with seeded(0):
        labels, series = torch.arange(80) % 2, torch.randn(80, 2, 30)
        series[:, 1] = series[:, 0] * (2 * labels[:, None] - 1)
        model = fit_gtn(series[:40], labels[:40], 2, 10, "test", Design(linear=True))
    logits = model.linear_path(model.standardise(series[40:]))
    assert logits.argmax(1).tolist() == labels[40:].tolist()


def test_a_fixed_gate_stays_fixed():
    model, series = fitted(2, 8, Design(gate="channels"))
    assert model(series)[1].numpy() == pytest.approx(torch.tensor([[0.0, 1.0]] * 6), abs=1e-6)
