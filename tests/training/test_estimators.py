import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from oddmote.training import AGNN, GTN, DBNQuarterSphere

DETECTORS = [DBNQuarterSphere, AGNN]


def readings(count, seed):
    """Pressure and voltage that move together, a rounded temperature and a flat channel."""
    rng = np.random.default_rng(seed)
    load, noise = rng.normal(size=count), rng.normal(scale=0.1, size=(3, count))
    pressure, voltage = 101_325 + 200 * (load + noise[0]), 0.002 + 1e-4 * (load + noise[1])
    return np.column_stack([pressure, voltage, np.round(21 + noise[2], 1), np.full(count, 5.0)])


def with_faults(rows):
    """Every tenth voltage is plausible alone, but not beside its pressure."""
    truth = np.arange(len(rows)) % 10 == 9
    rows[truth, 1] += np.where(rows[truth, 1] > 0.002, -2e-4, 2e-4)
    return rows, truth


@pytest.fixture(scope="module", params=DETECTORS)
def detector(request):
    return request.param(random_state=0).fit(readings(600, 0))


def test_a_detector_finds_a_broken_relation_in_raw_units(detector):
    rows, truth = with_faults(readings(300, 1))
    assert roc_auc_score(truth, detector.decision_function(rows)) > 0.99
    flags = detector.predict(rows)
    assert flags[truth].mean() > 0.9
    assert flags[~truth].mean() < 0.05


def test_scoring_leaves_a_detector_unchanged(detector):
    before = detector.decision_function(readings(50, 1))
    detector.decision_function(readings(2000, 2) * 2)
    assert np.array_equal(detector.decision_function(readings(50, 1)), before)


def test_a_seed_repeats_a_detector_in_any_units(detector):
    units, rows = np.array([2.0**-10, 2.0**12, 1, 1]), readings(50, 1)
    again = clone(detector).fit(readings(600, 0) * units)
    scores = detector.decision_function(rows)
    assert again.decision_function(rows * units) == pytest.approx(scores, abs=1e-3)


def test_an_exported_detector_scores_the_same_and_pickles(detector):
    rows, _ = with_faults(readings(300, 1))
    exported = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(detector)).export()))
    assert exported.graph_
    scores = detector.decision_function(rows)
    assert exported.decision_function(rows) == pytest.approx(scores, rel=1e-4, abs=1e-4)


def test_absurd_values_get_finite_alarming_scores(detector):
    rows = np.array([[1e300, -1e300, 0, 0], [0, 0, 0, 1e12]])
    assert np.isfinite(detector.decision_function(rows)).all()
    assert detector.predict(rows).all()


def test_a_detector_refuses_the_wrong_table(detector):
    with pytest.raises(ValueError, match="3 features"):
        detector.predict(np.zeros((5, 3)))
    with pytest.raises(ValueError, match="NaN"):
        detector.predict(np.full((5, 4), np.nan))
    with pytest.raises(NotFittedError):
        clone(detector).predict(np.zeros((5, 4)))


@pytest.mark.parametrize("kind", DETECTORS)
@pytest.mark.parametrize("noise", [0, 0.05], ids=["identical", "rounded"])
def test_repeated_readings_keep_scores_finite(kind, noise):
    rows = np.round(np.random.default_rng(0).normal([21, 45], noise, (300, 2)), 1)
    model = kind(random_state=0).fit(rows)
    new = np.array([[21, 45], [21, 45], [35, 90]])
    assert np.isfinite([*model.decision_function(new), model.threshold_]).all()
    assert model.predict(new).tolist() == [0, 0, 1]


def waves(count, seed):
    """Series of unequal length whose second channel leads or lags the first. The third is flat."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(["leads", "lags"], count)
    cases = []
    for label in labels:
        phase = np.linspace(0, 6, rng.integers(12, 20)) + rng.uniform(0, 6)
        shift = 1 if label == "leads" else -1
        cases.append(np.stack([1e5 + 50 * np.sin(phase), np.sin(phase + shift) / 1e3, 0 * phase]))
    return cases, labels


@pytest.fixture(scope="module")
def gtn():
    return GTN(max_iter=120, random_state=0).fit(*waves(60, 0))


def test_the_gtn_classifies_series_of_unequal_length(gtn):
    cases, labels = waves(60, 1)
    assert gtn.score(cases, labels) > 0.95
    assert gtn.predict_proba(cases).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_the_gtn_refuses_the_wrong_series(gtn):
    with pytest.raises(ValueError, match="2 channels"):
        gtn.predict(np.zeros((4, 2, 10)))
    with pytest.raises(ValueError, match="finite"):
        gtn.predict(np.full((4, 3, 10), np.nan))
    with pytest.raises(ValueError, match="4 cases"):
        GTN().fit(np.zeros((4, 3, 10)), [0, 1])


def test_an_exported_gtn_agrees_alone_and_in_a_batch(gtn):
    cases, _ = waves(8, 1)
    exported = pickle.loads(pickle.dumps(gtn)).export()
    alone = np.vstack([exported.predict_proba([case]) for case in cases])
    assert alone == pytest.approx(gtn.predict_proba(cases), abs=1e-4)
