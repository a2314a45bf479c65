"""Errors counted fold by fold. For SVDD the whole loop is compiled, which lets threads run side by side."""

from typing import NamedTuple

from faultbench.arrays import Bools, Floats, Ints
from faultbench.compiled import compiled
from faultbench.detectors.limits import own_limit, weighted_limit
from faultbench.detectors.solvers import smo
from faultbench.detectors.solvers.distances import Distances

FALSE_ALARMS, MISSES, FOLDS_DONE = range(3)


class Scoring(NamedTuple):
    roles: Floats
    fold_of: Ints
    normals: int  # these rows come first
    weighted: bool  # or else the detector's own limit
    a1: float
    a2: float
    unjudged: Bools  # rows that lack a value, so that a fault among them is missed whatever its score


@compiled
def count_fold(scoring: Scoring, scores: Floats, boundary: float, band: float, counts: Ints) -> float:
    """Add the next fold's errors to `counts`, and return f1 so far."""
    fold, fold_of, normals = counts[FOLDS_DONE], scoring.fold_of, scoring.normals
    if scoring.weighted:
        limit = weighted_limit(scores, scoring.roles[fold], scoring.a1, scoring.a2, band, scores[-1])
    else:
        limit = own_limit(boundary, band, scores[-1])
    false_alarms, misses = counts[FALSE_ALARMS], counts[MISSES]
    for j in range(len(fold_of)):
        false_alarms += (fold_of[j] == fold) & (j < normals) & (scores[j] > limit)
        misses += (fold_of[j] == fold) & (j >= normals) & ((scores[j] <= limit) | scoring.unjudged[j])
    counts[FALSE_ALARMS], counts[MISSES], counts[FOLDS_DONE] = false_alarms, misses, fold + 1
    return scoring.a1 * false_alarms / normals + scoring.a2 * misses / (len(fold_of) - normals)


@compiled
def solve_folds(
    d: Distances, scoring: Scoring, bounds: Floats, C2: float, state: Floats, counts: Ints, pause_at: float
) -> float:
    """Go on through the folds, until the last or until f1 reaches `pause_at`. `state` is b and its reach."""
    while True:
        fold, b, reach = counts[FOLDS_DONE], state[0], state[1]
        boundary, band = smo.solve(d, scoring.roles[fold], bounds[fold], C2, b, reach, smo.SEARCH_TOLERANCE)
        f1 = count_fold(scoring, reach, boundary, band, counts)
        if f1 >= pause_at or fold + 1 == len(bounds):
            return f1
