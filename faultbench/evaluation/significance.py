"""Do the methods differ? Friedman's test for all of them, and Holm-corrected Wilcoxon tests for each pair.

scipy.stats is slow to import, and many runs test nothing.
"""

from itertools import combinations
from math import ceil, log2

import numpy as np
import pandas as pd

from faultbench.arrays import Floats

ALPHA = 0.05


def blocks_needed(methods: int) -> int:
    """With fewer paired results, not even a clean sweep passes Holm's first step."""
    return ceil(log2(methods * (methods - 1) / ALPHA))


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) step-down adjustment: the i-th smallest of m becomes max_j<=i (m - j + 1) p_j."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def friedman(scores: pd.DataFrame, overlap: float = 0.0) -> float | None:
    """The p-value for blocks x methods; None when there are too few of either.

    `overlap` is held-out rows over training rows, for blocks that are splits of one table. The statistic is
    then taken in Iman and Davenport's F form, and shrunk as in `_resampled_t_p`.
    """
    from scipy import stats

    blocks, methods = scores.shape
    if methods < 3 or blocks < 2:
        return None
    if (scores.nunique(axis=1) == 1).all():
        return 1.0
    test = stats.friedmanchisquare(*scores.to_numpy().T)
    if not overlap:
        return float(test.pvalue)
    unexplained = max(blocks * (methods - 1) - test.statistic, 1e-12)
    f = (blocks - 1) * test.statistic / unexplained / (1 + blocks * overlap)
    # A clean sweep makes F infinite, so the plain test is the floor.
    return float(max(stats.f.sf(f, methods - 1, (methods - 1) * (blocks - 1)), test.pvalue))


def friedman_verdict(p: float | None, scores: pd.DataFrame, unit: str = "seeds") -> str:
    if scores.shape[1] < 3:
        return "needs 3 methods"
    # Friedman's p is a large-sample one. It is trusted from where a single pair could be told apart.
    if p is None or len(scores) < blocks_needed(2):
        return f"too few {unit} to tell"
    return "they differ" if p <= ALPHA else "no clear difference"


def wilcoxon_pairs(scores: pd.DataFrame, unit: str = "seeds", overlap: float = 0.0) -> pd.DataFrame:
    """One line for each pair of methods, on blocks x methods where lower is better.

    With `overlap`, as for `friedman`, a pair must also pass the corrected t-test.
    """
    from scipy import stats

    pairs = list(combinations(scores.columns, 2))
    differences = [(scores[a] - scores[b]).to_numpy().round(12) for a, b in pairs]
    p_values = {"p": np.array([_signed_rank_p(d[d != 0]) for d in differences])}
    if overlap:
        p_values["p_overlap"] = np.maximum(p_values["p"], [_resampled_t_p(d, overlap) for d in differences])
    adjusted, needed = holm(p_values["p_overlap" if overlap else "p"]), blocks_needed(scores.shape[1])

    def verdict(a: str, b: str, d: Floats, p: float) -> str:
        if len(scores) < needed:
            return f"too few {unit} to tell: needs {needed}"
        if p > ALPHA:
            return "no clear difference" if d.any() else "same results"
        return f"{a if np.sign(d) @ stats.rankdata(np.abs(d)) < 0 else b} is better"

    verdicts = [verdict(*pair, d[d != 0], p) for pair, d, p in zip(pairs, differences, adjusted, strict=True)]
    return pd.DataFrame(pairs, columns=["first", "second"]).assign(
        median_difference=np.median(differences, axis=1), **p_values, p_holm=adjusted, verdict=verdicts
    )


def _resampled_t_p(differences: Floats, overlap: float) -> float:
    """Nadeau and Bengio: splits share rows, so the variance of their mean is s^2 (1 / J + overlap)."""
    from scipy import stats

    count = len(differences)
    if count < 2 or not differences.any():
        return 1.0
    error = np.sqrt(differences.var(ddof=1) * (1 / count + overlap))
    return float(2 * stats.t.sf(abs(differences.mean()) / error, count - 1)) if error else 0.0


def _signed_rank_p(differences: Floats) -> float:
    from scipy import stats

    return float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0


def critical_difference(methods: int, blocks: int) -> float:
    """Nemenyi's: mean ranks further apart than q sqrt(k (k + 1) / 6N) differ (Demšar, JMLR 7, 2006)."""
    from scipy import stats

    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf) / np.sqrt(2)
    return float(q * np.sqrt(methods * (methods + 1) / (6 * blocks)))


def not_told_apart(ranks: Floats, critical: float) -> list[tuple[int, int]]:
    """For ascending mean ranks, the first and last place of each largest group within the difference."""
    reach = np.searchsorted(ranks, ranks + critical, side="right") - 1
    return [
        (first, int(last))
        for first, last in enumerate(reach)
        if last > first and (first == 0 or last > reach[first - 1])
    ]
