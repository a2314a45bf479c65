import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_t
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier

from faultbench.models.discriminants import LinearDiscriminant, QuadraticDiscriminant
from faultbench.models.forest import ExtraTrees

ROWS, CLASSES = make_classification(
    3000, 12, n_informative=6, n_redundant=0, n_classes=4, weights=[0.5, 0.3, 0.1], random_state=0
)
SEEN, NEW = (ROWS[:2000], CLASSES[:2000]), ROWS[2000:]


def test_the_forest_is_as_accurate_as_scikit_learn():
    theirs = ExtraTreesClassifier(50, max_features=6, random_state=0).fit(*SEEN).score(NEW, CLASSES[2000:])
    votes = ExtraTrees(50).fit(*SEEN).predict(NEW)
    assert votes.sum(axis=1) == pytest.approx(1)
    assert (votes.argmax(axis=1) == CLASSES[2000:]).mean() > theirs - 0.015


def test_every_tree_learns_a_class_of_one_row():
    classes = CLASSES.copy()
    classes[1234] = 4
    assert ExtraTrees(10).fit(ROWS, classes).predict(ROWS) == pytest.approx(np.eye(5)[classes])


def test_equal_rows_vote_in_the_shares_of_their_classes():
    votes = ExtraTrees(400).fit(np.zeros((40, 2)), np.arange(40) // 30).predict(np.zeros((1, 2)))
    assert votes[0] == pytest.approx([0.75, 0.25], abs=0.07)


def test_the_linear_discriminant_equals_scikit_learn():
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(*SEEN).predict_proba(NEW)
    assert softmax(LinearDiscriminant().fit(*SEEN).predict(NEW), axis=1) == pytest.approx(expected, abs=1e-4)


def test_the_quadratic_discriminant_is_a_student_t_for_each_class():
    model = QuadraticDiscriminant().fit(*SEEN)
    densities = [
        count * multivariate_t(mean, np.linalg.inv(root @ root.T), model.freedom).pdf(NEW)
        for count, mean, root in zip(np.bincount(SEEN[1]), model.means, model.whitening, strict=True)
    ]
    np.testing.assert_allclose(softmax(model.predict(NEW), axis=1).T, densities / np.sum(densities, axis=0))
