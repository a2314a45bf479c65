"""A candidate's f1 on the inner folds, fold by fold so that a hopeless one can be dropped early."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from faultbench.alarms.limits import false_alarm_limit
from faultbench.arrays import Bools, Floats
from faultbench.config.detection import FalseAlarm, LimitRule, Weights
from faultbench.kinds.detection.grid import Grid
from faultbench.models.one_class.base import FoldPlan, FoldScores, out_of_fold
from faultbench.models.one_class.solvers.workspace import aligned
from faultbench.models.one_class.svdd import Svdd
from faultbench.selection.fold_loop import Scoring, count_fold, svdd_errors
from faultbench.selection.space import Candidate


@dataclass(frozen=True)
class Gaps:
    """Missing cells. The search must not take a fault's filled-in median for its signature."""

    missing: Bools | None  # variables x rows, in the plan's order; None when no fault lacks a value
    reads_all: list[bool]  # for each amount of denoising

    def unjudged(self, candidate: Candidate) -> Bools:
        assert self.missing is not None
        read = (
            self.missing if self.reads_all[candidate.setting[0]] else self.missing[list(candidate.variables)]
        )
        return np.asarray(read.any(axis=0))


class CrossValidation:
    def __init__(
        self,
        variants: list[Floats],
        plan: FoldPlan,
        grid: Grid,
        rule: LimitRule,
        weights: Weights,
        gaps: Gaps,
    ):
        """`variants` holds the same rows under each amount of denoising, laid out by the plan."""
        self._variants, self._plan, self._rule, self._detector = variants, plan, rule, cache(grid.detector)
        a1, a2 = weights.normalised
        self._scoring = Scoring(
            plan.roles, plan.fold_of, plan.normals, rule == "weighted", a1, a2, np.zeros(plan.rows, bool)
        )
        self._gaps = gaps
        self._columns = aligned(*variants[0].shape)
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
        room = self._columns[: len(candidate.variables)]
        columns = self._variants[denoising].take(candidate.variables, axis=0, out=room, mode="clip")
        scoring = self._scoring
        if self._gaps.missing is not None:
            scoring = scoring._replace(unjudged=self._gaps.unjudged(candidate))
        if isinstance(self._rule, FalseAlarm):
            return iter([self._at_false_alarm_rate(detector.fold_scores(columns, plan), self._rule, scoring)])
        if isinstance(detector, Svdd) and detector.solver == "smo":
            return svdd_errors(detector, columns, plan, scoring, pause_at)
        counts = np.zeros(3, np.int64)
        return (count_fold(scoring, *fold, counts) for fold in detector.fold_scores(columns, plan))

    def _at_false_alarm_rate(self, folds: Iterator[FoldScores], rule: FalseAlarm, scoring: Scoring) -> float:
        normals, (fresh, ceiling) = self._plan.normals, out_of_fold(folds, self._plan)
        alarms = fresh > false_alarm_limit(fresh[:normals], rule.false_alarm, ceiling)
        missed = (~alarms | scoring.unjudged)[normals:]
        return float(scoring.a1 * alarms[:normals].mean() + scoring.a2 * missed.mean())
