import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from faultbench.evaluation.regression import Intervals
from faultbench.evaluation.significance import friedman, wilcoxon_pairs
from faultbench.models.blending import blend_weights


def test_intervals_cover_small_and_large_predictions_alike():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 100, 40_000)
    actual = predicted * rng.lognormal(0, 0.3, len(predicted))
    lower, upper, mean = Intervals.fit(predicted[:5000], actual[:5000], 0.9).around(predicted)
    inside = (lower <= actual) & (actual <= upper)
    for part in (predicted < 25, predicted > 75):
        assert inside[part].mean() == pytest.approx(0.9, abs=0.02)
    assert mean.sum() == pytest.approx(actual.sum(), rel=0.015)


def test_intervals_from_few_errors_keep_their_promise():
    rng = np.random.default_rng(0)
    found = [Intervals.fit(np.zeros(39), rng.normal(size=39), 0.9) for _ in range(500)]
    covered = [stats.norm.cdf(one.above[0]) - stats.norm.cdf(one.below[0]) for one in found]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.01)


def test_blend_weights_are_the_constrained_optimum():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(3, 200)) * [[1], [2], [1]]
    errors[2] += 2 * errors[0]
    adds_to_one = optimize.LinearConstraint(np.ones(3), 1, 1)
    best = optimize.minimize(
        lambda weights: np.mean((weights @ errors) ** 2),
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints=adds_to_one,
    )
    np.testing.assert_allclose(blend_weights(errors), best.x, atol=1e-3)


def test_corrected_p_is_nadeau_and_bengios():
    scores = pd.DataFrame(np.random.default_rng(0).normal([0, 0.3], size=(30, 2)), columns=["a", "b"])
    t = stats.ttest_rel(scores["a"], scores["b"]).statistic / np.sqrt(1 + 30 * 0.25)
    [pair] = wilcoxon_pairs(scores, "splits", overlap=0.25).itertuples()
    assert pair.p < 0.05 < pair.p_overlap == pytest.approx(2 * stats.t.sf(abs(t), 29))
    assert pair.verdict == "no clear difference"


def test_overlapping_splits_do_not_part_equal_models():
    """Three models with equal losses in expectation, scored on 30 random fifths of one table."""
    rng, plain, corrected = np.random.default_rng(0), [], []
    for _ in range(60):
        losses = rng.exponential(size=(200, 3))
        scores = pd.DataFrame([losses[rng.permutation(200)[:40]].mean(axis=0) for _ in range(30)])
        plain.append(friedman(scores) < 0.05)
        corrected.append(friedman(scores, overlap=0.25) < 0.05)
    assert np.mean(plain) > 0.4
    assert np.mean(corrected) < 0.12
