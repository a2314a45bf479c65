"""Compile or load the solver before any worker starts, so that it happens once and is never timed."""

from collections.abc import Callable
from functools import cache

import numpy as np

from faultbench.compiled import is_cached
from faultbench.detectors.base import FoldPlan
from faultbench.detectors.limits import count_errors, weighted_limit
from faultbench.detectors.mddm import Mddm
from faultbench.detectors.solvers import smo
from faultbench.detectors.svdd import Svdd


def warm_up(detector: str, announce: Callable[[str], None]) -> None:
    if not is_cached(smo.solve):
        announce("Compiling the solver. This takes a few seconds, and later runs reuse it.")
    load_solver(detector)


@cache
def load_solver(detector: str) -> None:
    rows = np.arange(48)
    plan = FoldPlan(rows < 4, rows % 2)
    columns = plan.columns(np.random.default_rng(0).normal(size=(48, 4)))
    scores, _, band = next((Mddm() if detector == "mddm" else Svdd()).fold_scores(columns, plan))
    limit = weighted_limit(scores, plan.roles[0], 0.5, 0.5, band, scores[-1])
    count_errors(scores, limit, plan.fold_of, 0, plan.normals)
