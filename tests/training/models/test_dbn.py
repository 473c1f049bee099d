import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from oddmote.training import DBNQuarterSphere
from oddmote.training.fit.encoders import Frames, train_encoders
from oddmote.training.models.dbn import Encoder
from oddmote.training.models.dbn_fitting import Recipe
from oddmote.training.models.fitting import seeded
from oddmote.training.models.whitening import covariance, leave_one_out
from oddmote.training.prepare.holdout import Holdout
from oddmote.training.prepare.outliers import find_glitches

FINE = np.full(12, 1e-9)


def balanced(count, seed):
    """Eleven independent flows and their total. In every 200th row, one is off by a little."""
    rng = np.random.default_rng(seed)
    flows = rng.normal(size=(count, 11))
    rows, truth = np.column_stack([flows, flows.sum(axis=1)]), np.arange(count) % 200 == 7
    rows[truth, 3] += 0.3
    return rows, truth


def test_glitches_are_single_odd_frames_and_not_a_rare_mode():
    rows, truth = balanced(600, 0)
    rows[300:306] *= 10
    assert np.array_equal(find_glitches(rows, FINE), truth)


def test_glitches_in_training_do_not_hide_a_tight_relation():
    model = DBNQuarterSphere(random_state=0).fit(balanced(600, 0)[0])
    rows, truth = balanced(1000, 1)
    assert average_precision_score(truth, model.decision_function(rows)) == 1
    assert model.predict(rows)[truth].all()

    blind = model.set_params(residual=False).recalibrate().decision_function(rows)
    assert average_precision_score(truth, blind) < 0.5

    _, residuals, _, _ = model.module_(torch.tensor(rows))
    assert model.module_(torch.tensor(rows[7:8]))[1] == pytest.approx(residuals[7:8], abs=1e-9)


def test_a_misfit_is_the_error_of_a_regression_on_the_other_values():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4))
    rows -= rows.mean(axis=0)
    error = rows[:, 0] - rows[:, 1:] @ np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0]
    x = torch.tensor(rows)
    assert (x @ leave_one_out(covariance(x, x)))[:, 0].numpy() == pytest.approx(error / error.std())


def test_switches_keep_their_exact_relation_and_a_quiet_channel_may_still_step():
    rng = np.random.default_rng(0)
    one_pump_of_four = np.eye(4)[rng.integers(4, size=700)]
    rows = np.column_stack([one_pump_of_four, rng.normal(size=(700, 3)), np.full(700, 20.0)])
    rows[100:110, -1] = 20.5
    model, new = DBNQuarterSphere(random_state=0).fit(rows[:600]), rows[600:]
    new[30, :4] = 1, 1, 0, 0
    new[60, -1] = 20.5
    assert model.predict(new)[[30, 60]].tolist() == [1, 0]


def test_a_checkpoint_that_names_no_version_keeps_the_residual_that_its_limits_were_set_on():
    frame = torch.tensor([[3.0, -4.0]], dtype=torch.float64)  # an untrained encoder leaves it all
    first = np.sqrt(30 * (9 / 33 + 16 / 34) / 2) / 13.5**0.15
    assert Encoder(values=2, code_size=1)(frame)[1].item() == pytest.approx(first)


def test_a_code_holds_what_the_neighbour_can_check():
    rng, times = np.random.default_rng(0), np.arange(600)
    shared = rng.normal(size=600)
    nodes = []
    for _ in range(2):
        own = 5 * rng.normal(size=600)
        values = np.column_stack([own, own + shared, own + rng.normal(size=600)])
        nodes.append(Frames(times, values, FINE[:3]))
    with seeded(0):
        encoder = train_encoders(nodes, [(1,), (0,)], 1, Holdout.of(times), rng, Recipe())[0]
    code = encoder(torch.tensor(nodes[0].values))[0][:, 0]
    assert abs(np.corrcoef(code, shared)[0, 1]) > 0.95


def test_the_published_pipeline_flags_about_nu_of_healthy_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2600, 2)) @ rng.normal(size=(2, 8))
    model = DBNQuarterSphere.as_published(random_state=0).fit(rows[:600])
    assert 0.03 < np.mean(model.decision_function(rows[600:]) > 0) < 0.1
