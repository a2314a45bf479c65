"""Errors counted fold by fold. For SVDD the whole loop is compiled, which lets threads run side by side."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from faultbench.alarms.limits import own_limit, weighted_limit
from faultbench.arrays import Bools, Floats, Ints
from faultbench.compiled import compiled, is_cached
from faultbench.models.one_class.mddm import Mddm
from faultbench.models.one_class.solvers import smo
from faultbench.models.one_class.solvers.distances import Distances, distances
from faultbench.models.one_class.solvers.workspace import FoldPlan
from faultbench.models.one_class.svdd import Svdd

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
    """Add the next fold's errors to `counts`, and return error so far."""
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
    """Go on until the last fold, or until the error reaches `pause_at`. `state` is b and its reach."""
    while True:
        fold, b, reach = counts[FOLDS_DONE], state[0], state[1]
        boundary, band = smo.solve(d, scoring.roles[fold], bounds[fold], C2, b, reach, smo.SEARCH_TOLERANCE)
        error = count_fold(scoring, reach, boundary, band, counts)
        if error >= pause_at or fold + 1 == len(bounds):
            return error


def svdd_errors(
    svdd: Svdd, columns: Floats, plan: FoldPlan, scoring: Scoring, pause_at: float
) -> Iterator[float]:
    """As counting the errors of `fold_scores`, but silent until the weighted error reaches `pause_at`."""
    d, bounds = distances(svdd.kernel, columns, plan.space), np.maximum(svdd.C, plan.least_bounds)
    state, counts = plan.state, np.zeros(3, np.int64)
    state.fill(0)
    while counts[FOLDS_DONE] < plan.folds:
        yield solve_folds(d, scoring, bounds, float(svdd.C2 or svdd.C), state, counts, pause_at)


def warm_up(announce: Callable[[str], None]) -> None:
    if not is_cached(solve_folds):
        announce("Compiling the solver. This takes a few seconds, and later runs reuse it.")
    load_solver()


@cache
def load_solver() -> None:
    rows = np.arange(48)
    plan = FoldPlan(rows < 4, rows % 2)
    columns = plan.columns(np.random.default_rng(0).normal(size=(48, 4)))
    scoring = Scoring(plan.roles, plan.fold_of, plan.normals, True, 0.5, 0.5, np.zeros(48, bool))
    next(svdd_errors(Svdd(), columns, plan, scoring, 0.0))
    count_fold(scoring, *next(Mddm().fold_scores(columns, plan)), np.zeros(3, np.int64))
