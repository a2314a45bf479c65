import numpy as np
import pandas as pd
import pytest

from faultbench.features.autoregression import Autoregression, history_of
from faultbench.features.scaling import Scaler
from faultbench.features.windows import smooth


def known_system(rows=3000):
    """The second variable follows the first, which has two lags of its own."""
    x = np.random.default_rng(0).normal(size=(rows, 2))
    shocks = x.copy()
    for t in range(2, rows):
        x[t] += [0.5 * x[t - 1, 0] + 0.3 * x[t - 2, 0], 0.8 * x[t - 1, 0]]
    return x, shocks


def test_it_recovers_the_shocks_of_a_known_system():
    x, shocks = known_system()
    history = history_of(np.ones(len(x), bool), None)
    dynamics, fresh = Autoregression.fit(x, history, range(5))
    assert dynamics.lags >= 2
    assert np.abs(dynamics.residuals(x, history) - shocks)[4:].mean() < 0.06
    assert fresh.var() == pytest.approx(1, abs=0.06)


def test_with_no_lags_it_whitens():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 4)) + 3
    whitener = Autoregression.fit(rows, np.zeros(2000, int), range(1))[0]
    assert np.cov(whitener.residuals(rows).T) == pytest.approx(np.eye(4), abs=0.05)


def test_history_restarts_after_a_hole_and_with_each_sequence():
    complete = np.array([True, True, False, True, True, True, True])
    assert history_of(complete, np.array([0, 0, 0, 0, 0, 1, 1])).tolist() == [0, 1, 2, 0, 1, 0, 1]


def test_smoothing_is_an_exponential_average_that_forgets():
    values = np.random.default_rng(0).normal(size=300)
    expected = pd.Series([0, *values]).ewm(span=8, adjust=False).mean()[1:]
    assert smooth(values, 8) == pytest.approx(expected, abs=0.03)
    assert np.array_equal(smooth(values, 8)[115:], smooth(values[100:], 8)[15:])


def test_scaling_uses_the_normal_rows_alone():
    values = np.array([[1, 5, 7], [3, 5, 7], [np.nan, 5, 7], [8, 5, 7], [100, 10, 7]])
    scaler = Scaler.fit(values, np.arange(5) == 4)
    filled, seen = np.array([1, 3, 3, 8]), np.array([1, 3, 8])
    assert scaler.transform(values)[:4, 0] == pytest.approx((filled - seen.mean()) / seen.std())
    assert scaler.transform(values)[4, 1:] == pytest.approx([5 / values[:, 1].std(), 0])
    assert scaler.informative.tolist() == [True, True, False]
