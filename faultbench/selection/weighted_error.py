"""The cross-validated error of a detector with its limit: a1 * false-alarm rate + a2 * miss rate."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from faultbench.alarms.calibration import Calibration
from faultbench.alarms.limits import false_alarm_limit
from faultbench.arrays import Bools, Floats
from faultbench.models.detector import UNBOUNDED
from faultbench.models.one_class.solvers.workspace import FoldPlan, FoldScores, aligned, out_of_fold
from faultbench.models.one_class.svdd import Svdd
from faultbench.selection.cross_validation import CrossValidation, Predict
from faultbench.selection.fold_loop import Scoring, count_fold, svdd_errors
from faultbench.selection.space import Candidate


@dataclass(frozen=True)
class WeightedError:
    """A candidate's first setting picks among the `variants`. Rows are in the plan's order."""

    variants: list[Floats]  # variables x padded rows, under each amount of denoising
    plan: FoldPlan
    detector: Callable[[Candidate], Any]
    calibration: Calibration
    # Which rows lack a value that a candidate reads. A fault among them is missed, or the search would take
    # its filled-in median for its signature. None when no fault lacks a value.
    unjudged: Callable[[Candidate], Bools] | None = None

    def cross_validation(
        self, identity: Callable[[Candidate], Hashable], warm_starts: bool
    ) -> CrossValidation:
        is_fault, fast_path = np.arange(self.plan.rows) >= self.plan.normals, self._with_warm_starts
        return CrossValidation(
            lambda candidate: self._columns(candidate)[:, : self.plan.rows].T,
            self._fit,
            is_fault,
            self.plan.fold_of,
            self._loss,
            identity,
            fast_path if warm_starts else None,
        )

    def _fit(self, candidate: Candidate, rows: Floats, is_fault: Bools) -> Predict:
        """Scores less their limit. A false-alarm limit is known only after the last fold."""
        if isinstance(self.calibration.rule, float):
            fit = self.detector(candidate).fit(rows, is_fault)
            return lambda held: fit.scorer.score(held) + fit.offset
        done = self.calibration.fit(self.detector(candidate), rows, is_fault)
        return lambda held: done.fit.scorer.score(held) - done.limit

    def _loss(self, candidate: Candidate, scores: Floats, scored: Bools, ceiling: float = UNBOUNDED) -> float:
        rule, normals, (a1, a2) = self.calibration.rule, self.plan.normals, self.calibration.weights
        if isinstance(rule, float) and not scored.all():
            return 0.0
        alarm = scores > (
            false_alarm_limit(scores[:normals], rule, ceiling) if isinstance(rule, float) else 0
        )
        missed = ~alarm | self.unjudged(candidate) if self.unjudged else ~alarm
        return float(a1 * (alarm & scored)[:normals].mean() + a2 * (missed & scored)[normals:].mean())

    def _with_warm_starts(self, candidate: Candidate, pause_at: float) -> Iterator[float]:
        plan, detector, columns = self.plan, self.detector(candidate), self._columns(candidate)
        if isinstance(self.calibration.rule, float):
            scores, ceiling = out_of_fold(detector.fold_scores(columns, plan), plan)
            return iter([self._loss(candidate, scores, np.ones(plan.rows, bool), ceiling)])
        scoring = (
            self._scoring._replace(unjudged=self.unjudged(candidate)) if self.unjudged else self._scoring
        )
        if isinstance(detector, Svdd) and detector.solver == "smo":
            return svdd_errors(detector, columns, plan, scoring, pause_at)
        counts = np.zeros(3, np.int64)
        folds: Iterator[FoldScores] = detector.fold_scores(columns, plan)
        return (count_fold(scoring, *fold, counts) for fold in folds)

    def _columns(self, candidate: Candidate) -> Floats:
        room = self._room[: len(candidate.variables)]
        return self.variants[candidate.setting[0]].take(candidate.variables, axis=0, out=room, mode="clip")

    @cached_property
    def _room(self) -> Floats:
        return aligned(*self.variants[0].shape)

    @cached_property
    def _scoring(self) -> Scoring:
        plan, weighted, (a1, a2) = self.plan, self.calibration.rule == "weighted", self.calibration.weights
        return Scoring(plan.roles, plan.fold_of, plan.normals, weighted, a1, a2, np.zeros(plan.rows, bool))
