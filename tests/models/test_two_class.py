"""The default learner's parts, against plain NumPy and scikit-learn."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from faultbench.evaluation.curves import Curves
from faultbench.models.probabilities import Scorer
from faultbench.models.two_class.blend import Blender
from faultbench.models.two_class.loops import platt, ridge_in_folds
from faultbench.models.two_class.ridge import Classes
from faultbench.models.two_class.window import fit_window
from faultbench.storage.archive import read_archive, rebuild, write_archive
from tests.support import planted


def blend_of(data, offered=None):
    variables = len(data.names)
    folds, levels = np.arange(len(data)) % 10, np.zeros(variables, np.int64)
    return Blender().fit(data.values, data.is_fault, folds, levels, offered or variables)


@pytest.mark.parametrize("folds", [2, 10, 40])
def test_the_ridge_of_each_fold_equals_a_dense_solve_without_it(folds):
    data = planted(rows=200, variables=3, shift=2)
    classes = Classes(data.is_fault, np.arange(200) % folds)
    points, landmarks = data.values[classes.order].astype(np.float32), np.arange(0, 200, 7)
    found, _, _ = ridge_in_folds(points, classes.target, classes.weight, classes.edges, landmarks, 2.0, 0.01)
    r = cdist(points, points[landmarks]) / 2
    kernel, weight = (1 + r) * np.exp(-r), classes.weight.astype(float)
    centred, target = kernel - weight @ kernel, classes.target - 0.5
    for fold in range(min(folds, 15)):
        seen = (classes.fold_of != fold) * weight
        b = np.linalg.solve(
            (centred.T * seen) @ centred + 0.01 * kernel[landmarks], centred.T @ (seen * target)
        )
        assert found[seen == 0] == pytest.approx(centred[seen == 0] @ b, abs=2e-3)


def test_calibration_is_a_weighted_logistic_regression_and_ignores_a_backward_score():
    data = planted(rows=300, faults=40, shift=1.5)
    classes = Classes(data.is_fault, np.zeros(300, np.int64))
    scores = (5 + 3 * data.values[:, 1]).astype(np.float32)
    peer = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-8).fit(scores[:, None], data.is_fault)
    expected = (peer.coef_[0, 0], peer.intercept_[0])
    assert platt(scores, classes.target, classes.weight) == pytest.approx(expected, rel=2e-3)
    assert platt(-scores, classes.target, classes.weight) == (0, 0)


def test_the_log_odds_are_near_the_true_ones_in_a_batch_alone_and_after_storage(tmp_path):
    blend, _ = blend_of(planted(rows=2000, variables=2, faults=300, shift=2))
    rows = np.column_stack([np.zeros(5), np.linspace(0, 2, 5)])
    scores = blend.score(rows)
    assert scores == pytest.approx(2 * rows[:, 1] - 2, abs=0.6)
    assert [blend.score(row[None])[0] for row in rows] == pytest.approx(scores)
    write_archive(tmp_path / "s.zip", "s.json", blend)
    assert np.array_equal(rebuild(Scorer, read_archive(tmp_path / "s.zip", "s.json")).score(rows), scores)


def test_the_best_of_many_variables_is_trusted_less():
    data = planted(rows=150, variables=2, faults=12, shift=1.5)
    assert blend_of(data, offered=1000)[1].std() < 0.6 * blend_of(data)[1].std()


def test_the_cause_is_the_variable_that_raises_the_score_not_the_one_furthest_out():
    blend, _ = blend_of(planted(rows=400, variables=2, faults=80, shift=3))
    assert blend.causes(np.array([[-3.0, 2.5]])).argmax() == 1


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (lambda a, b, c: (a <= 20) & (b > 60), "a <= 25 and b > 65"),
        (lambda a, b, c: (a <= 10) | (a > 70), "a > 75, or when a <= 15"),
        (lambda a, b, c: (c != 1) & (b > 60), "b > 65 and c is one of x, z"),
    ],
)
def test_the_window_recovers_a_planted_rule(rule, text):
    values = np.random.default_rng(0).integers(0, [10, 10, 3], (1500, 3)) * [10.0, 10.0, 1.0]
    is_fault = rule(*values.T)
    window = fit_window(values, is_fault, range(3), np.array([False, False, True]))
    assert np.array_equal(window.flags(values), is_fault)
    assert sorted(window.text("abc", {"c": "xyz"}).split(", or when ")) == sorted(text.split(", or when "))
    assert not window.flags(np.full((1, 3), np.nan)).any()


def test_the_curves_areas_equal_scikit_learns_with_ties():
    data = planted(shift=1)
    scores = data.values[:, 1].round()
    curves = Curves.of(scores, data.is_fault)
    assert curves.roc_auc == pytest.approx(roc_auc_score(data.is_fault, scores))
    assert curves.average_precision == pytest.approx(average_precision_score(data.is_fault, scores))
