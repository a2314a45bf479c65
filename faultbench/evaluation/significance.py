"""Do the methods differ? Friedman's test for all of them, and Holm-corrected Wilcoxon tests for each pair."""

from itertools import combinations
from math import ceil, log2

import numpy as np
import pandas as pd
from scipy import stats

from faultbench.arrays import Floats

ALPHA = 0.05


def blocks_needed(methods: int) -> int:
    """With fewer paired results, not even a clean sweep passes Holm's first step."""
    return ceil(log2(methods * (methods - 1) / ALPHA))


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def friedman(scores: pd.DataFrame) -> float | None:
    """The p-value for blocks x methods; None when there are too few of either."""
    if scores.shape[1] < 3 or len(scores) < 2:
        return None
    if (scores.nunique(axis=1) == 1).all():
        return 1.0
    return float(stats.friedmanchisquare(*scores.to_numpy().T).pvalue)


def wilcoxon_pairs(scores: pd.DataFrame, unit: str = "seeds") -> pd.DataFrame:
    """One line for each pair of methods, on blocks x methods where lower is better."""
    pairs = list(combinations(scores.columns, 2))
    differences = [(scores[a] - scores[b]).to_numpy().round(12) for a, b in pairs]
    p_values = np.array([_signed_rank_p(d[d != 0]) for d in differences])
    adjusted, needed = holm(p_values), blocks_needed(scores.shape[1])

    def verdict(a: str, b: str, d: Floats, p: float) -> str:
        if len(scores) < needed:
            return f"too few {unit} to tell: needs {needed}"
        if p > ALPHA:
            return "no clear difference" if d.any() else "same results"
        return f"{a if np.sign(d) @ stats.rankdata(np.abs(d)) < 0 else b} is better"

    return pd.DataFrame(
        [
            (a, b, float(np.median(d)), p, corrected, verdict(a, b, d[d != 0], corrected))
            for (a, b), d, p, corrected in zip(pairs, differences, p_values, adjusted, strict=True)
        ],
        columns=["first", "second", "median_difference", "p", "p_holm", "verdict"],
    )


def _signed_rank_p(differences: Floats) -> float:
    return float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0
