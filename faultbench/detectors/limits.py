"""Limits on a score. A row alarms when its score is above the limit.

An RBF score levels off far from the data. That level is the `ceiling`, and every limit stays below it.
"""

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.compiled import compiled

_ROUNDING = 1e-11


def own_limit(boundary: float, band: float, ceiling: float) -> float:
    """The detector's own boundary. Rows on it, to within the solver's accuracy, are normal."""
    return min(boundary + band + _ROUNDING * abs(boundary), ceiling - _ROUNDING * abs(ceiling))


def false_alarm_limit(fresh_scores: Floats, rate: float, ceiling: float) -> float:
    """The i-th largest of n scores is exceeded by i / (n + 1) of new rows, which is Weibull's quantile."""
    n = len(fresh_scores)
    return own_limit(
        float(np.interp((1 - rate) * (n + 1), np.arange(1, n + 1), np.sort(fresh_scores))), 0.0, ceiling
    )


@compiled
def weighted_limit(scores: Floats, role: Floats, a1: float, a2: float, band: float, ceiling: float) -> float:
    """The cut of the training scores that minimises f1, midway between its two neighbours.

    Scores within `band` are tied: rows on the sphere differ only by the solver's error, so no cut parts them.
    """
    n, normals, faults, size = len(role), 0, 0, 0.0
    cuts = np.empty(n)
    for j in range(n):
        if role[j] > 0:
            normals += 1
            size += abs(scores[j])
        elif role[j] < 0:  # a best cut lies just below a fault; insert it in order
            at, score = faults, min(scores[j], ceiling)
            while at > 0 and cuts[at - 1] > score:
                cuts[at] = cuts[at - 1]
                at -= 1
            cuts[at] = score
            faults += 1
    band += _ROUNDING * size / normals

    best_error, best_cut, missed = 2.0, ceiling, 0
    for f in range(faults + 1):
        cut = (cuts[f] if f < faults else ceiling) - band
        while missed < faults and cuts[missed] < cut:
            missed += 1
        if a2 * missed / faults > best_error:
            break
        alarms = 0
        for j in range(n):
            alarms += (role[j] > 0) & (scores[j] >= cut)
        error = a1 * alarms / normals + a2 * missed / faults
        if error < best_error + 1e-12:
            best_error, best_cut = error, cut

    under, over, lowest, highest = -1e300, ceiling, ceiling, -1e300
    for j in range(n):
        if role[j] != 0:
            lowest, highest = min(lowest, scores[j]), max(highest, scores[j])
            if scores[j] < best_cut:
                under = max(under, scores[j])
            else:
                over = min(over, scores[j])
    # Beyond the last score, the scores' range stands in for the missing neighbour.
    extent = max(highest - lowest, band)
    under = under if under > -1e300 else lowest - extent
    return (under + min(over, highest + extent)) / 2


@compiled
def count_errors(scores: Floats, limit: float, fold_of: Ints, fold: int, normals: int) -> tuple[int, int]:
    """False alarms and misses among a fold's rows; the first `normals` rows are the normal ones."""
    false_alarms = misses = 0
    for j in range(normals):
        false_alarms += (fold_of[j] == fold) & (scores[j] > limit)
    for j in range(normals, len(fold_of)):
        misses += (fold_of[j] == fold) & (scores[j] <= limit)
    return false_alarms, misses
