import numpy as np
import pandas as pd
import pytest
from scipy import stats

from faultbench.evaluation.correlation import correlate, correlated_groups
from faultbench.evaluation.rates import rate, weighted
from faultbench.evaluation.significance import blocks_needed, friedman, holm, wilcoxon_pairs


def test_correlations_match_scipy_with_ties_holes_and_odd_units():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(1200, 4)) + 0.2 * rng.normal(size=(1200, 1))).round(1) * [1, 1e-9, 1e9, 1]
    values[:, 3] = rng.normal(size=1200) + 1e6
    values[rng.random(values.shape) < 0.05] = np.nan
    for pair in correlate(values).table(list("abcd")).itertuples():
        x, y = pd.DataFrame(values, columns=list("abcd"))[[pair.first, pair.second]].dropna().to_numpy().T
        assert (pair.pearson, pair.pearson_p) == pytest.approx(tuple(stats.pearsonr(x, y)), rel=1e-6)
        assert (pair.kendall, pair.kendall_p) == pytest.approx(tuple(stats.kendalltau(x, y)), rel=1e-9)


def test_a_constant_column_has_no_correlation():
    assert np.isnan(correlate(np.column_stack([np.full(20, 0.1), np.arange(20.0)])).pairs).all()


def test_groups_may_overlap_but_every_pair_in_one_is_correlated():
    a, b, c = np.random.default_rng(0).normal(size=(3, 5000))
    values = np.column_stack([2 * a + b, -2 * a - b, 2 * a - b, a, c])
    assert correlated_groups(values, "pqrst") == [["p", "q", "s"], ["r", "s"]]


def test_for_independent_rows_the_interval_is_wilsons():
    wrong = np.arange(200) % 10 == 0
    expected = stats.binomtest(20, 200).proportion_ci(method="wilson")
    assert (rate(wrong).low, rate(wrong).high) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize("run", [1, 8], ids=["independent", "errors in runs"])
def test_the_interval_of_f1_covers_the_truth(run):
    rng = np.random.default_rng(0)

    def draw(rows, share):
        return rate(np.repeat(rng.random(rows // run) < share, run))

    intervals = [weighted(draw(400, 0.1), draw(160, 0.3), 0.5, 0.5) for _ in range(400)]
    assert 0.88 < np.mean([interval.low <= 0.2 <= interval.high for interval in intervals]) < 0.99


def test_holm_by_hand():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_clean_sweep_is_significant_from_exactly_the_number_of_seeds_said_to_be_needed():
    needed = blocks_needed(3)
    scores = pd.DataFrame(
        np.random.default_rng(0).random((needed, 3)) + np.array([1, 0, 2]), columns=list("abc")
    )
    assert wilcoxon_pairs(scores)["verdict"].tolist() == ["b is better", "a is better", "b is better"]
    assert friedman(scores) == pytest.approx(stats.chi2.sf(2 * needed, 2))
    fewer = wilcoxon_pairs(scores[1:])
    assert (fewer["p_holm"] > 0.05).all()
    assert fewer["verdict"].str.startswith("too few seeds").all()


def test_identical_methods_do_not_differ():
    scores = pd.DataFrame(np.ones((12, 3)), columns=list("abc"))
    assert friedman(scores) == 1
    assert set(wilcoxon_pairs(scores)["verdict"]) == {"same results"}


def test_in_a_large_table_kendall_is_given_for_the_strongest_pairs(monkeypatch):
    monkeypatch.setattr("faultbench.evaluation.correlation._KENDALL_ROWS", 0)
    pairs = correlate(np.random.default_rng(0).normal(size=(50, 7))).table(list("abcdefg"))
    assert set(pairs.dropna().index) == set(pairs["pearson"].abs().nlargest(8).index)
