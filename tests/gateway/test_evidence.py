"""Each kind of evidence by itself, and the limits, against answers worked out another way."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from oddmote.core.times import DAY, MINUTE, WEEK
from oddmote.gateway.evidence.baselines import VIEWS
from oddmote.gateway.evidence.flat_run import UNLIKELY, FlatRun
from oddmote.gateway.evidence.interface import Tick
from oddmote.gateway.evidence.kinds import KINDS, AllEvidence, SignalMemory
from oddmote.gateway.evidence.limits import HEIGHTS, Limits, Peaks, Terms
from oddmote.gateway.evidence.misfit_run import MisfitRun
from oddmote.gateway.evidence.neighbours import Neighbours
from oddmote.gateway.evidence.node_scores import Network, Sphere
from oddmote.gateway.evidence.own_past import OwnPast
from oddmote.gateway.evidence.relations import Relations
from oddmote.gateway.evidence.roughness import Roughness
from oddmote.gateway.evidence.step import Step

ROWS, AT = 900, 800


def noise(*shape):
    return np.random.default_rng(0).normal(size=(ROWS, *shape))


def scores(kind, values, relations=None, unsound=(), of_node=None, names=None):
    """(ticks, views, signals). The `unsound` signals are so from AT on."""
    values = values.reshape(ROWS, -1)
    count = values.shape[1]
    memory = SignalMemory.fresh(count)
    evidence = AllEvidence(memory, np.arange(count) if names is None else names, relations, MINUTE)
    of_node, table = np.full(ROWS, np.nan) if of_node is None else of_node, []
    for row, own in enumerate(values):
        fresh, sound = ~np.isnan(own), ~(np.isin(np.arange(count), unsound) & (row >= AT))
        steps, elapsed = memory.profile.advance(row * MINUTE, own, fresh)
        node = np.full(count, of_node[row])
        tick = Tick(
            MINUTE,
            True,
            sound,
            fresh,
            memory.profile.value,
            steps,
            elapsed,
            node,
            node,
            0 * node,
            node,
        )
        found = {type(one): np.array(one.measure(tick)) for one in evidence.kinds}
        found[Neighbours] = evidence.neighbours.leave_out(~sound)
        found[Step] = found[Step] / evidence.step.discount
        table.append(found[kind].reshape(len(kind.shares), count))
        for one in evidence.kinds:
            one.learn(tick, sound)
        memory.profile.learn(steps, elapsed, sound & fresh)
    return np.array(table)


def test_every_kind_is_in_the_list_once():
    made = AllEvidence(SignalMemory.fresh(1), np.zeros(1, int), None, MINUTE).kinds
    assert tuple(map(type, made)) == KINDS


@pytest.mark.parametrize("unit", [1e-3, 1, 1e5])
def test_a_step_is_measured_in_the_signals_own_usual_steps(unit):
    values = (noise() + 30 * (np.arange(ROWS) >= AT)) * unit
    usual = np.abs(np.diff(values[:AT])).mean()
    found = scores(Step, values)[:, 0, 0]
    assert found[AT] == pytest.approx(abs(values[AT] - values[AT - 1]) / usual, rel=0.1)
    assert np.delete(found, AT)[50:].max() < 6


def test_a_step_after_a_gap_or_in_company_counts_for_less():
    values = noise(2) + 30 * (np.arange(ROWS) >= AT)[:, None]
    alone, shared = (scores(Step, values, names=np.array(n))[AT, 0, 0] for n in ([0, 1], [0, 0]))
    values[AT - 20 : AT] = np.nan
    assert alone > 20 > 2 > max(shared, scores(Step, values)[AT, 0, 0])


def test_a_flat_run_is_as_surprising_as_its_chance():
    values = noise().round()
    values[AT:] = 0.5
    chance = np.mean(np.diff(values[:AT]) == 0)
    assert scores(FlatRun, values)[AT + 10, 0, 0] == pytest.approx(-10 * np.log(chance), rel=0.1)


def test_a_second_rest_at_the_end_of_the_range_is_no_surprise():
    values = 10 + noise()
    values[300:400] = values[AT:] = 0
    found = scores(FlatRun, values)[:, 0, 0]
    assert (found[399] > UNLIKELY, found[-1]) == (True, 0)


def test_roughness_rises_with_noise_and_not_with_a_ramp():
    later = np.arange(ROWS) >= AT
    noisy, ramp = noise() * np.where(later, 5, 1), noise() + 5 * np.cumsum(later)
    usual = scores(Roughness, noisy)[100:AT].mean()
    steps = np.diff(noisy)[-51:]
    back = np.minimum(abs(steps[1:]), abs(steps[:-1])) * (steps[1:] * steps[:-1] < 0)
    assert scores(Roughness, noisy)[-50:].mean() == pytest.approx(back.mean(), rel=0.2)
    assert back.mean() > 2.5 * usual
    assert scores(Roughness, ramp)[-50:].mean() < usual


def test_own_past_forgets_a_shift_unless_the_signal_is_unsound():
    values = noise() / 10 + 5 * (np.arange(ROWS) >= AT)
    assert scores(OwnPast, values)[-1, 0, 0] < 0.5
    assert scores(OwnPast, values, unsound=[0])[-1, 0, 0] == pytest.approx(5, abs=0.3)


@pytest.fixture
def related():
    """Four signals with one cause, and their relations."""
    values = np.sin(np.arange(ROWS) / 30)[:, None] * [3, 2, -4, 1] + noise(4) / 10
    order = np.array([np.roll(np.arange(4), -i) for i in range(4)])
    blocks = np.cov(values.T)[order[:, :, None], order[:, None, :]].astype(np.float32)
    covariance, penalty = np.stack([blocks] * VIEWS), np.zeros((VIEWS, 4))
    return values, Relations(np.ones(4), np.full(4, MINUTE), order[:, 1:], covariance, penalty)


def test_the_weights_for_any_neighbours_are_those_of_least_squares(related):
    values, relations = related
    weights, left = relations.solve(np.array([0]), np.array([[True, False, True]]))
    fit = LinearRegression().fit(values[:, [1, 3]], values[:, 0])
    assert weights[0, 0] == pytest.approx([fit.coef_[0], 0, fit.coef_[1]], abs=1e-3)
    assert left[0, 0] == pytest.approx(
        (values[:, 0] - fit.predict(values[:, [1, 3]])).std(), rel=0.02
    )


@pytest.mark.parametrize("error", [np.nan, 1e6], ids=["missing", "wild"])
def test_a_neighbour_that_is_left_out_spoils_no_other(related, error):
    values, relations = related
    values[AT:, 2] += error
    values[AT + 50 :, 0] += 3
    found = scores(Neighbours, values, relations, unsound=[2])[:, 0]
    assert found[AT : AT + 50, [0, 1, 3]].max() < 0.5
    assert found[AT + 50, 0] > 1


@pytest.mark.parametrize(("kind", "rise"), [(Sphere, 3), (Network, 15)])
def test_a_nodes_score_counts_by_its_rise(kind, rise):
    found = scores(kind, noise(), of_node=np.where(np.arange(ROWS) < AT, 1.0, 16.0))
    assert (found[:AT].max(), found[AT, 0, 0]) == (0, pytest.approx(rise))


def test_a_run_of_one_worst_channel_outlasts_a_frame_that_names_another():
    worst = np.where(np.arange(ROWS) < AT, np.arange(ROWS) % 7 - 1.0, 5)
    worst[AT + 40] = 2
    found = scores(MisfitRun, noise(), of_node=worst)[:, 0, 0]
    assert found[:AT].max() < 2
    assert found[AT + 39 : AT + 42] == pytest.approx([40, 20, 21], abs=2)


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.25])
def test_limits_spend_their_budget_on_peaks_of_a_known_distribution(rate):
    rng, count, crossings = np.random.default_rng(0), 300, []
    peaks, everyone = Peaks.fresh(1, count), np.ones(count, bool)
    peaks.start_blocks(everyone, np.full(count, DAY))
    limits, one = Limits(peaks, np.zeros((1, len(HEIGHTS)))), np.ones((1, count))
    terms = Terms(
        rate * one, 0 * one, np.inf * one, 0 * one, np.array([[0.02]]), np.array([[False]])
    )
    scale = 10 ** rng.uniform(-3, 3, count)
    for _ in range(150):
        today = scale * rng.gumbel(5, 1, (1, count))
        crossings.append([(today > limit).mean() for limit in (limits.minor, limits.major)])
        limits.note(today, np.full(count, DAY), everyone)
        limits.end_blocks(everyone, False, [])
        limits.fit(terms)
    minor, major = np.mean(crossings[50:], axis=0) * WEEK / DAY
    assert rate / 2 < minor < 1.5 * rate
    assert major < minor / 4
