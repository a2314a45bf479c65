"""Pearson's and Kendall's correlation between variables, and the groups that move together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faultbench.arrays import Floats

STRONG = 0.8  # |r| from which two variables count as correlated
SHOWN = 8  # pairs in a report
# SciPy's Kendall takes about as long as 1,000 more rows would, for each pair. This many take a second.
_KENDALL_ROWS, _KENDALL_OVERHEAD = 7_000_000, 1000


def pearson(values: Floats) -> tuple[Floats, Floats]:
    """Coefficients and the number of rows behind each; a pair uses the rows where both are present."""
    if not np.isnan(values).any():
        return _of_whole_columns(values), np.full((values.shape[1],) * 2, float(len(values)))
    present = (~np.isnan(values)).astype(float)
    first_seen = values[present.argmax(axis=0), np.arange(values.shape[1])]
    x = np.nan_to_num(values - first_seen)
    with np.errstate(divide="ignore", invalid="ignore"):
        x = np.nan_to_num(x / np.abs(x).max(axis=0))
        counts, sums = present.T @ present, x.T @ present
        squares = (x**2).T @ present
        spread = squares - sums**2 / counts
        spread[spread <= 1e-12 * squares] = np.nan
        r = (x.T @ x - sums * sums.T / counts) / np.sqrt(spread * spread.T)
    return np.clip(r, -1, 1), counts


def _of_whole_columns(values: Floats) -> Floats:
    x = values - values[0]  # which makes a constant column exactly 0
    with np.errstate(divide="ignore", invalid="ignore"):
        x /= np.maximum(x.max(axis=0), -x.min(axis=0))  # or squares of 1e200 would overflow
        return np.atleast_2d(np.corrcoef(x, rowvar=False))


@dataclass(frozen=True)
class Correlations:
    pairs: Floats  # pearson, its p, kendall, its p; in the order of the upper triangle

    def table(self, names: Sequence[str]) -> pd.DataFrame:
        first, second = (np.array(names, object)[index] for index in np.triu_indices(len(names), 1))
        columns = dict(zip(("pearson", "pearson_p", "kendall", "kendall_p"), self.pairs, strict=True))
        return pd.DataFrame({"first": first, "second": second, **columns})


def correlate(values: Floats) -> Correlations:
    """Pearson's r for every pair of the columns of rows x variables, and Kendall's tau-b, with p-values.

    A pair uses the rows where both are present. In a large table, tau is left as NaN for all but the pairs
    with the largest |r|.
    """
    from scipy import special, stats

    first, second = np.triu_indices(values.shape[1], 1)
    r, counts = (matrix[first, second] for matrix in pearson(values))
    r_p = special.betainc(np.maximum(counts - 2, 0) / 2, 0.5, 1 - r**2)
    kendall, present = np.full((2, len(r)), np.nan), ~np.isnan(values)
    affordable = max(_KENDALL_ROWS // (len(values) + _KENDALL_OVERHEAD), SHOWN)
    for pair in np.argsort(-np.abs(r), kind="stable")[:affordable]:
        if counts[pair] > 2 and not np.isnan(r[pair]):
            both = present[:, first[pair]] & present[:, second[pair]]
            x, y = values[both, first[pair]], values[both, second[pair]]
            kendall[:, pair] = stats.kendalltau(x, y, method="asymptotic")
    return Correlations(np.array([r, r_p, *kendall]))


def correlated_groups(values: Floats, names: Sequence[str]) -> list[list[str]]:
    """Groups in which every pair is strongly correlated. Each such pair is in one; groups may overlap."""
    linked = np.abs(pearson(values)[0]) >= STRONG
    np.fill_diagonal(linked, False)
    uncovered, groups = linked.copy(), []
    for first in range(len(names)):
        while uncovered[first].any():
            members, joinable = [first], linked[first].copy()
            while joinable.any():
                fresh = joinable & uncovered[first]
                members.append(int((fresh if fresh.any() else joinable).argmax()))
                joinable &= linked[members[-1]]
            uncovered[np.ix_(members, members)] = False
            groups.append([names[member] for member in sorted(members)])
    return groups
