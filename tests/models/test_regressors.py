"""The regressors against scikit-learn's."""

import numpy as np
import pytest
from sklearn import ensemble, kernel_ridge, linear_model

from faultbench.models.boosting import Boosting, _median
from faultbench.models.perceptron import Perceptron, _loss
from faultbench.models.regressors import KernelRidge, Ridge

RNG = np.random.default_rng(0)
ROWS, NEW = RNG.normal(size=(2, 600, 5))


def truth(rows):
    return np.sin(rows[:, 0] * rows[:, 1] / 2) + np.abs(rows[:, 2]) - 1


TARGET = truth(ROWS) + RNG.normal(0, 0.1, len(ROWS))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_kernel_ridge(kernel):
    own = KernelRidge(kernel, gamma=0.5).fit(ROWS, TARGET)
    stretch = 1 if own.stretch is None else own.stretch
    peer = kernel_ridge.KernelRidge(alpha=0.1, kernel=kernel, gamma=0.1).fit(ROWS * stretch, TARGET)
    np.testing.assert_allclose(own.predict(NEW)[:, 0], peer.predict(NEW * stretch), atol=1e-8)


def test_ridge():
    peer = linear_model.Ridge(30).fit(ROWS + 3, TARGET)
    np.testing.assert_allclose(Ridge(30).fit(ROWS + 3, TARGET).predict(NEW)[:, 0], peer.predict(NEW))


def test_boosting_on_few_rows_is_scikit_learns(monkeypatch):
    monkeypatch.setattr("faultbench.models.boosting._TRIED_SHARE", 1.0)  # so that nothing is drawn
    rows, target = ROWS[:200], TARGET[:200]  # few enough for a bin each
    sizes = {"max_iter": 20, "max_leaf_nodes": 6, "min_samples_leaf": 5}
    peer = ensemble.HistGradientBoostingRegressor(**sizes).fit(rows, target)
    fitted = Boosting(20, 6).fit(rows, target)
    np.testing.assert_allclose(fitted.predict(rows)[:, 0], peer.predict(rows), atol=1e-6)
    # Two splits that part the training rows alike may differ on a few others.
    assert np.mean(np.abs(fitted.predict(NEW)[:, 0] - peer.predict(NEW)) < 1e-6) > 0.95


def test_boosting_on_samples_of_many_rows_finds_the_median():
    rows = RNG.normal(size=(40_000, 5))
    target = truth(rows) + RNG.exponential(1, len(rows)) - np.log(2)
    errors = Boosting(150, 12, 100, "absolute_error").fit(rows, target).predict(NEW)[:, 0] - truth(NEW)
    assert abs(errors.mean()) < 0.03 and errors.std() < 0.15


def test_the_compiled_median_is_numpys():
    rng = np.random.default_rng(0)
    for values in (rng.integers(0, size, count) * 1.0 for count in range(1, 40) for size in (2, 5, 1000)):
        assert _median(values.copy()) == np.median(values)


def test_the_perceptrons_gradient_matches_finite_differences():
    rows = np.column_stack([ROWS, np.ones(len(ROWS))]).astype(np.float32)
    point, target = RNG.normal(size=6 * 3 + 4), TARGET.astype(np.float32)

    def loss(at):
        first, second = at[:18].reshape(6, 3), at[18:21]
        errors = np.tanh(rows @ first) @ second + at[21] - target
        return (errors @ errors + 2 * (np.sum(first[:5] ** 2) + second @ second)) / 1200

    slopes = [(loss(point + step) - loss(point - step)) / 2e-6 for step in 1e-6 * np.eye(22)]
    found, gradient = _loss(point, rows, target, 2.0)
    np.testing.assert_allclose([found, *gradient], [loss(point), *slopes], atol=1e-4)


def test_the_perceptron_learns_a_curve():
    assert np.std(Perceptron(ridge=0.2).fit(ROWS, TARGET).predict(NEW)[:, 0] - truth(NEW)) < 0.12
