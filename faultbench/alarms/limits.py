"""Limits on a score. A row alarms when its score is above the limit.

An RBF score levels off far from the data. That level is the `ceiling`, and every limit stays below it.
"""

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.compiled import compiled, inlined
from faultbench.features.windows import effective_rows
from faultbench.models.vectorised import from_key, sort_key

_ROUNDING = 1e-11
_CLEAR = 4.0  # deviations from its middle, beyond which a class is taken to have no rows


@compiled
def own_limit(boundary: float, band: float, ceiling: float) -> float:
    """The detector's own boundary. Rows on it, to within the solver's accuracy, are normal."""
    return min(boundary + band + _ROUNDING * abs(boundary), ceiling - _ROUNDING * abs(ceiling))


def false_alarm_limit(out_of_fold: Floats, rate: float, ceiling: float) -> float:
    """The i-th largest of n scores is exceeded by i / (n + 1) of new rows, which is Weibull's quantile."""
    n = len(out_of_fold)
    return own_limit(
        float(np.interp((1 - rate) * (n + 1), np.arange(1, n + 1), np.sort(out_of_fold))), 0.0, ceiling
    )


def log_odds_limit(a1: float, a2: float) -> float:
    """ln(a1 / a2), where an alarm and a silence cost the same, for log-odds with equally common classes."""
    return float(np.log(max(a1, 1e-12) / max(a2, 1e-12)))


def cautious_limit(
    scores: Floats, is_fault: Bools, a1: float, a2: float, counted: float, ceiling: float
) -> float:
    """For unequal weights: the `counted` limit, moved away from the dearer error as far as few rows call for.

    The cut with the least counted error lies just under the lowest of n faults, and 1 in n + 1 new faults
    falls below it. So a logistic curve is fitted to the labels, on Platt's softened targets, and cut where
    its log-odds are ln(a1 / a2). It is fitted to the distance that a kernel's score stands for.
    """
    from faultbench.models.two_class.loops import platt  # only training needs it

    least = float(scores.min())
    if not least < counted < ceiling:
        return counted
    distance = np.sqrt(-np.log1p(-np.minimum((scores - least) / (ceiling - least), 1 - 1e-9)))
    normal, faults = distance[~is_fault], distance[is_fault]
    target = np.where(is_fault, 1 - 1 / (len(normal) + 1), 1 / (len(faults) + 1))
    weight = np.where(is_fault, 0.5 / len(faults), 0.5 / len(normal))
    capped = np.minimum(distance, np.quantile(faults, 0.75))  # a far fault would flatten the curve
    slope, intercept = platt(*(part.astype(np.float32) for part in (capped, target, weight)))
    cut = (log_odds_limit(a1, a2) - intercept) / slope if slope else 0.0 if a2 > a1 else np.inf
    # Softened targets never grow certain, but classes that lie far apart leave no doubt.
    top = max(normal.mean() + _CLEAR * normal.std(), normal.max())
    bottom = min(np.median(faults) - _CLEAR * max(faults.std(), normal.std()), faults.min())
    cut = np.clip(cut, min(top, bottom), max(top, bottom))
    # A sphere's score may be nearly flat inside it, which misleads the curve. By ranks alone, if n faults all
    # lie above the normal median, passing the lowest quarter misses about 1 in 4 (n + 1).
    if faults.min() > np.median(normal) and a1 * (len(faults) + 1) > a2:
        cut = max(cut, np.quantile(normal, 0.25))
    limit = least - (ceiling - least) * float(np.expm1(-cut * abs(cut)))
    return min(limit, counted) if a2 > a1 else own_limit(max(limit, counted), 0.0, ceiling)


def prediction_bound(scores: Floats, rate: float) -> float:
    """A prediction bound for scores that lean on their neighbours, whose own quantile falls short.

    The cube root makes a sum of squares nearly normal (Wilson and Hilferty, 1931).
    """
    from scipy import special  # only training needs it

    roots = np.cbrt(scores)
    n = max(effective_rows(roots), 3)
    return (
        float(roots.mean() + special.stdtrit(n - 1, 1 - rate) * roots.std() * np.sqrt((n + 1) / (n - 1))) ** 3
    )


@inlined
def _sort(values: Floats, count: int) -> None:
    """Shell's sort: quicker than numba's own on the usual handful of values, and far quicker to compile."""
    gap = count // 3 + 1
    while gap:
        for i in range(gap, count):
            at, value = i, values[i]
            while at >= gap and values[at - gap] > value:
                values[at] = values[at - gap]
                at -= gap
            values[at] = value
        gap = gap // 3 + 1 if gap > 1 else 0


@compiled
def weighted_limit(scores: Floats, role: Floats, a1: float, a2: float, band: float, ceiling: float) -> float:
    """The cut of the training scores that minimises error, midway between its two neighbours.

    Scores within `band` are tied: rows on the sphere differ only by the solver's error, so no cut parts them.
    """
    n, normals, faults, size = len(role), 0, 0, 0.0
    none, top_key = sort_key(-1e300), sort_key(-1e300)
    for j in range(n):
        normals += role[j] > 0
        faults += role[j] < 0
        size += abs(scores[j]) if role[j] > 0 else 0.0
        top_key = max(top_key, sort_key(scores[j]) if role[j] > 0 else none)
    band, top = band + _ROUNDING * size / normals, from_key(top_key)

    # A best cut lies just below a fault. Of the faults above every normal row, only the lowest can matter.
    mixed, count, clear = np.empty(faults + 1), 0, ceiling
    for j in range(n):
        if role[j] < 0 and scores[j] > top + band:
            clear = min(clear, scores[j])
        elif role[j] < 0:
            mixed[count] = min(scores[j], ceiling)
            count += 1
    mixed[count] = clear
    _sort(mixed, count + 1)
    passed = np.zeros(count + 2)  # normal rows by the number of cuts that they reach
    high, found = np.empty(n), 0
    for j in range(n):
        high[np.uint64(found)] = scores[j]
        found += (role[j] > 0) & (scores[j] >= mixed[0] - band)
    for score in high[:found]:
        at, width = 0, count + 1
        while width > 1:
            at += (width // 2) * (score >= mixed[np.uint64(at + width // 2)] - band)
            width -= width // 2
        passed[at] += 1

    best_error, best_cut, alarms, missed = 2.0, ceiling, 0.0, count
    for f in range(count, -1, -1):
        alarms += passed[f]
        while missed > 0 and mixed[missed - 1] >= mixed[f] - band:
            missed -= 1
        error = a1 * alarms / normals + a2 * missed / faults
        if error < best_error - 1e-12:
            best_error, best_cut = error, mixed[f] - band

    cut, last = sort_key(best_cut), sort_key(ceiling)
    below, above, least, most = none, last, last, none
    for j in range(n):
        key, used = sort_key(scores[j]), role[j] != 0
        least, most = min(least, key if used else last), max(most, key if used else none)
        below = max(below, key if used & (key < cut) else none)
        above = min(above, key if used & (key >= cut) else last)
    under, over, lowest, highest = from_key(below), from_key(above), from_key(least), from_key(most)
    # Beyond the last score, the scores' range stands in for the missing neighbour.
    extent = max(highest - lowest, band)
    under = under if under > -1e300 else lowest - extent
    return (under + min(over, highest + extent)) / 2
