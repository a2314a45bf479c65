"""A candidate's f1 on the inner folds, fold by fold so that a hopeless one can be dropped early."""

from collections.abc import Hashable, Iterator
from functools import cache

import numpy as np

from faultbench.arrays import Floats
from faultbench.config.detection import FalseAlarm, LimitRule, Weights
from faultbench.detection.grid import Grid
from faultbench.detectors.base import FoldPlan, FoldScores, out_of_fold
from faultbench.detectors.limits import false_alarm_limit
from faultbench.detectors.solvers.fold_loop import Scoring, count_fold
from faultbench.detectors.svdd import Svdd
from faultbench.search.space import Candidate


class CrossValidation:
    def __init__(self, variants: list[Floats], plan: FoldPlan, grid: Grid, rule: LimitRule, weights: Weights):
        """`variants` holds the same rows under each amount of denoising, laid out by the plan."""
        self._variants, self._plan, self._rule, self._detector = variants, plan, rule, cache(grid.detector)
        self._scoring = Scoring(
            plan.roles, plan.fold_of, plan.normals, rule == "weighted", *weights.normalised
        )
        # Every C up to 1/n is raised to 1/n, so those values share one answer.
        floor = 1 / max(plan.training_normals)
        self._effective_bounds = [
            [max(grid.bound(bound, width), floor) for width in range(len(grid.widths))]
            for bound in range(len(grid.bounds))
        ]

    def identity(self, candidate: Candidate) -> Hashable:
        denoising, bound, width = candidate.setting
        return candidate.variables, denoising, self._effective_bounds[bound][width], width

    def running(self, candidate: Candidate, pause_at: float = 0.0) -> Iterator[float]:
        plan, (denoising, bound, width) = self._plan, candidate.setting
        detector = self._detector(bound, width, len(candidate.variables))
        columns = self._variants[denoising].take(candidate.variables, axis=0)
        if isinstance(self._rule, FalseAlarm):
            return iter(
                [self._at_false_alarm_rate(detector.fold_scores(columns, plan), self._rule.false_alarm)]
            )
        if isinstance(detector, Svdd) and detector.solver == "smo":
            return detector.fold_errors(columns, plan, self._scoring, pause_at)
        counts = np.zeros(3, np.int64)
        return (count_fold(self._scoring, *fold, counts) for fold in detector.fold_scores(columns, plan))

    def _at_false_alarm_rate(self, folds: Iterator[FoldScores], rate: float) -> float:
        normals, (fresh, ceiling) = self._plan.normals, out_of_fold(folds, self._plan)
        alarms = fresh > false_alarm_limit(fresh[:normals], rate, ceiling)
        return float(
            self._scoring.a1 * alarms[:normals].mean() + self._scoring.a2 * (~alarms[normals:]).mean()
        )
