"""The cross-validated error of a detector with its limit: a1 * false-alarm rate + a2 * miss rate.

For SVDD the whole loop over the folds is compiled, which lets threads run side by side.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from faultbench.alarms.calibration import Calibration
from faultbench.alarms.limits import false_alarm_limit, own_limit, weighted_limit
from faultbench.arrays import Bools, Floats, Ints
from faultbench.compiled import compiled, is_cached
from faultbench.models.detector import UNBOUNDED
from faultbench.models.one_class.mddm import Mddm
from faultbench.models.one_class.solvers import smo
from faultbench.models.one_class.solvers.distances import (
    Distances,
    FoldPlan,
    FoldScores,
    aligned,
    distances,
    mean_distances,
    out_of_fold,
)
from faultbench.models.one_class.svdd import Svdd
from faultbench.selection.objective import CrossValidation, Predict
from faultbench.selection.space import Candidate

FALSE_ALARMS, MISSES, FOLDS_DONE = range(3)


class Scoring(NamedTuple):
    roles: Floats
    fold_of: Ints
    normals: int  # these rows come first
    weighted: bool  # or else the detector's own limit
    a1: float
    a2: float
    unjudged: Bools  # rows that lack a value, so that a fault among them is missed whatever its score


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
    by_rank: bool = False  # with warm starts: 1 - AUC in place of the errors at a limit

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
        """Scores less their limit. One from unseen rows is known only after the last fold."""
        if isinstance(self.calibration.rule, float) or self.calibration.weigh_unseen:
            fit = self.detector(candidate).fit(rows, is_fault)
            return lambda held: fit.scorer.score(held) + fit.offset
        done = self.calibration.fit(self.detector(candidate), rows, is_fault)
        return lambda held: done.fit.scorer.score(held) - done.limit

    def _loss(self, candidate: Candidate, scores: Floats, scored: Bools, ceiling: float = UNBOUNDED) -> float:
        rule, normals, (a1, a2) = self.calibration.rule, self.plan.normals, self.calibration.weights
        if self.calibration.weigh_unseen:
            return self._least_error(candidate, scores, scored)
        if isinstance(rule, float) and not scored.all():
            return 0.0
        alarm = scores > (
            false_alarm_limit(scores[:normals], rule, ceiling) if isinstance(rule, float) else 0
        )
        missed = ~alarm | self.unjudged(candidate) if self.unjudged else ~alarm
        return float(a1 * (alarm & scored)[:normals].mean() + a2 * (missed & scored)[normals:].mean())

    def _least_error(self, candidate: Candidate, scores: Floats, scored: Bools) -> float:
        """At the best cut of the scores so far. Further rows can only raise it."""
        plan, (a1, a2) = self.plan, self.calibration.weights
        scores = np.where(self.unjudged(candidate), -np.inf, scores) if self.unjudged else scores
        normal, faults = (
            np.sort(scores[part][scored[part]]) for part in np.s_[: plan.normals, plan.normals :]
        )
        cuts = np.append(normal, -np.inf)
        alarms, misses = (
            len(normal) - np.searchsorted(normal, cuts, "right"),
            np.searchsorted(faults, cuts, "right"),
        )
        return float((a1 * alarms / plan.normals + a2 * misses / plan.faults).min())

    def _with_warm_starts(self, candidate: Candidate, pause_at: float) -> Iterator[float]:
        plan, detector, columns = self.plan, self.detector(candidate), self._columns(candidate)
        if self.by_rank:
            return iter(
                [self._misranked(candidate, out_of_fold(detector.fold_scores(columns, plan), plan)[0])]
            )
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

    def _misranked(self, candidate: Candidate, scores: Floats) -> float:
        """The share of pairs of a fault and a normal row in which the fault does not score higher.

        At lopsided weights the counted error hangs on one or two rows, and a constant answer ties with all.
        """
        normals = self.plan.normals
        beaten = np.searchsorted(np.sort(scores[:normals]), scores[normals:])
        if self.unjudged:
            beaten[self.unjudged(candidate)[normals:]] = 0
        return float(1 - beaten.mean() / normals)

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
    d: Distances, scoring: Scoring, C1: float, C2: float, state: Floats, counts: Ints, pause_at: float
) -> float:
    """Go on until the last fold, or until the error reaches `pause_at`. `state` is b and its reach."""
    if not counts[FOLDS_DONE]:
        state[:2] = 0
    while True:
        role, b, reach = scoring.roles[counts[FOLDS_DONE]], state[0], state[1]
        normals = 0
        for j in range(len(role)):
            normals += role[j] > 0
        boundary, band = smo.solve(d, role, max(C1, 1 / normals), C2, b, reach, smo.SEARCH_TOLERANCE)
        error = count_fold(scoring, reach, boundary, band, counts)
        if error >= pause_at or counts[FOLDS_DONE] == len(scoring.roles):
            return error


@compiled
def equal_weight_folds(
    d: Distances, scoring: Scoring, starts: Ints, reaches: Floats, counts: Ints, pause_at: float
) -> float:
    """Likewise at C = 1/n. There is nothing to solve, and all folds together cost less than one alone."""
    if not counts[FOLDS_DONE]:
        mean_distances(d, starts, reaches[: len(scoring.roles)])
    while True:
        error = count_fold(scoring, reaches[counts[FOLDS_DONE]], 0.0, 0.0, counts)
        if error >= pause_at or counts[FOLDS_DONE] == len(scoring.roles):
            return error


def svdd_errors(
    svdd: Svdd, columns: Floats, plan: FoldPlan, scoring: Scoring, pause_at: float
) -> Iterator[float]:
    """As counting the errors of `fold_scores`, but silent until the weighted error reaches `pause_at`."""
    d, counts = distances(svdd.kernel, columns, plan.space), np.zeros(3, np.int64)
    while counts[FOLDS_DONE] < plan.folds:
        if 1 / max(plan.training_normals) >= svdd.C:
            yield equal_weight_folds(d, scoring, plan.fold_starts, plan.state, counts, pause_at)
        else:
            yield solve_folds(
                d, scoring, float(svdd.C), float(svdd.C2 or svdd.C), plan.state, counts, pause_at
            )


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
    for C in (0.1, 0.0):
        next(svdd_errors(Svdd(C=C), columns, plan, scoring, 0.0))
    count_fold(scoring, *next(Mddm().fold_scores(columns, plan)), np.zeros(3, np.int64))
