"""Compile or load the solver before any worker starts, so that it happens once and is never timed."""

from collections.abc import Callable
from functools import cache

import numpy as np

from faultbench.compiled import is_cached
from faultbench.detectors.base import FoldPlan
from faultbench.detectors.mddm import Mddm
from faultbench.detectors.solvers.fold_loop import Scoring, count_fold, solve_folds
from faultbench.detectors.svdd import Svdd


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
    next(Svdd().fold_errors(columns, plan, scoring, 0.0))
    count_fold(scoring, *next(Mddm().fold_scores(columns, plan)), np.zeros(3, np.int64))
