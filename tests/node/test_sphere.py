"""The incremental sphere against the LP that it stands for, solved from scratch."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from oddmote.core.errors import InputError
from oddmote.node import QuarterSphere

# Whole numbers give duplicate points, and distinct ones that tie.
COORDINATES = st.sampled_from([st.integers(-1, 1), st.integers(-5, 5), st.floats(-10, 10)])
SHAPES = st.tuples(st.integers(1, 200), st.integers(1, 4))
STREAMS = COORDINATES.flatmap(lambda one: arrays(np.float64, SHAPES, elements=one))
WINDOWS, GAMMAS = st.integers(1, 40), st.floats(0.01, 10)
NUS = st.sampled_from([0.05, 0.1, 0.25, 0.5, 1.0]) | st.floats(0.01, 1)  # νn is whole, or not


def distances(points, window, gamma):
    """Squared, from the window's centre in feature space."""
    inner, outer = (np.exp(-gamma * cdist(one, window, "sqeuclidean")) for one in (window, points))
    return 1 - 2 * outer.mean(axis=1) + inner.mean()


def optimum_and_ours(sphere, window):
    """The dual's optimum, and the primal objective at our radius. Only an optimum meets it."""
    d, cap, radius = distances(window, window, sphere.gamma), 1 / sphere.nu, sphere.squared_radius
    tight = {"dual_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10}
    dual = linprog(-d, A_eq=[np.ones(len(d))], b_eq=[1], bounds=(0, cap / len(d)), options=tight)
    return -dual.fun, radius + cap * (d - radius).clip(0).mean()


def one_by_one(sphere, points):
    scores = []
    for point in points:
        scores.append(sphere.score_one(point))
        sphere.learn_one(point)
    return scores


@given(STREAMS, WINDOWS, NUS, GAMMAS)
@example(np.zeros((30, 2)), 20, 0.1, 1.0)
@example(np.tile([[1.0], [-1.0]], (25, 1)), 20, 0.5, 1.0)
@settings(deadline=None, max_examples=200)
def test_the_radius_attains_the_optimum_of_the_lp(points, window, nu, gamma):
    sphere = QuarterSphere(window, nu, gamma)
    one_by_one(sphere, points)
    optimum, ours = optimum_and_ours(sphere, points[-window:])
    assert ours == pytest.approx(optimum, abs=1e-8)


@given(STREAMS, WINDOWS, NUS, GAMMAS, st.lists(st.integers(0, 200), max_size=4))
@settings(deadline=None)
def test_sliding_in_any_batches_equals_one_by_one(points, window, nu, gamma, cuts):
    batched, single = QuarterSphere(window, nu, gamma), QuarterSphere(window, nu, gamma)
    scores = np.concatenate([batched.slide(part) for part in np.split(points, sorted(cuts))])
    np.testing.assert_allclose(scores, one_by_one(single, points), rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(batched.points, points[-window:])
    assert batched.squared_radius == pytest.approx(single.squared_radius, abs=1e-9)


def test_a_million_slides_leave_no_drift():
    rng, sphere = np.random.default_rng(0), QuarterSphere(window=50, nu=0.05, gamma=0.1)
    points = rng.normal(size=(1_000_000, 2)) + 1e3
    for point in points:
        sphere.learn_one(point)
    third_largest = np.sort(distances(points[-50:], points[-50:], 0.1))[-3]
    assert sphere.squared_radius == pytest.approx(third_largest, abs=1e-14, rel=0)


def test_a_score_has_the_sign_and_order_of_the_papers_but_does_not_saturate():
    rng, sphere = np.random.default_rng(0), QuarterSphere()
    window, probes = rng.normal(size=(100, 3)), rng.normal(0, 2, (200, 3))
    one_by_one(sphere, window)
    scores = np.array([sphere.score_one(probe) for probe in probes])
    papers = distances(probes, window, sphere.gamma) - sphere.squared_radius
    np.testing.assert_array_equal(np.sign(scores), np.sign(papers))
    np.testing.assert_array_equal(scores.argsort(), papers.argsort())
    assert sphere.score_one([1e3] * 3) < sphere.score_one([1e6] * 3) < np.inf


@pytest.mark.parametrize("point", [[1.0], [1.0, np.nan], [np.inf, 1.0]])
def test_a_bad_point_is_refused_and_not_learned(point):
    sphere = QuarterSphere(window=2)
    one_by_one(sphere, np.eye(2))
    for verb in (sphere.score_one, sphere.learn_one, lambda z: sphere.slide(np.array([z] * 5))):
        with pytest.raises(InputError):
            verb(point)
    np.testing.assert_array_equal(sphere.points, np.eye(2))
