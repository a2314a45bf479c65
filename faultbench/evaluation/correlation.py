"""Pearson's correlation between variables, and the groups that move together."""

from collections.abc import Sequence

import numpy as np

from faultbench.arrays import Floats

STRONG = 0.8  # |r| from which two variables count as correlated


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


def pearson_p(r: Floats, counts: Floats) -> Floats:
    from scipy import special

    return special.betainc(np.maximum(counts - 2, 0) / 2, 0.5, 1 - r**2)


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
