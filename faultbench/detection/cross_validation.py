"""A candidate's f1 on the inner folds, fold by fold so that a hopeless one can be dropped early."""

from collections.abc import Hashable, Iterator

from faultbench.arrays import Floats
from faultbench.config.detection import FalseAlarm, LimitRule, Weights
from faultbench.detection.grid import Grid
from faultbench.detectors.base import FoldPlan, FoldScores, out_of_fold
from faultbench.detectors.limits import count_errors, false_alarm_limit, own_limit, weighted_limit
from faultbench.search.space import Candidate


class CrossValidation:
    def __init__(self, variants: list[Floats], plan: FoldPlan, grid: Grid, rule: LimitRule, weights: Weights):
        """`variants` holds the same rows under each amount of denoising, laid out by the plan."""
        self._variants, self._plan, self._grid, self._rule = variants, plan, grid, rule
        self._a1, self._a2 = weights.normalised
        # Every C up to 1/n is raised to 1/n, so those values share one answer.
        floor = 1 / max(plan.training_normals)
        self._effective_bounds = [max(C, floor) for C in grid.bounds]

    def identity(self, candidate: Candidate) -> Hashable:
        denoising, bound, width = candidate.setting
        return candidate.variables, denoising, self._effective_bounds[bound], width

    def running(self, candidate: Candidate) -> Iterator[float]:
        plan, (denoising, bound, width) = self._plan, candidate.setting
        detector = self._grid.detector(bound, width, len(candidate.variables))
        folds = detector.fold_scores(self._variants[denoising].take(candidate.variables, axis=0), plan)
        if isinstance(self._rule, FalseAlarm):
            yield self._at_false_alarm_rate(folds, self._rule.false_alarm)
            return
        false_alarms = misses = 0
        for fold, (scores, boundary, band) in enumerate(folds):
            if self._rule == "weighted":
                limit = weighted_limit(scores, plan.roles[fold], self._a1, self._a2, band, scores[-1])
            else:
                limit = own_limit(boundary, band, scores[-1])
            new_false_alarms, new_misses = count_errors(scores, limit, plan.fold_of, fold, plan.normals)
            false_alarms += new_false_alarms
            misses += new_misses
            yield self._f1(false_alarms, misses)

    def _at_false_alarm_rate(self, folds: Iterator[FoldScores], rate: float) -> float:
        plan = self._plan
        fresh, ceiling = out_of_fold(folds, plan)
        alarms = fresh > false_alarm_limit(fresh[: plan.normals], rate, ceiling)
        return self._f1(int(alarms[: plan.normals].sum()), int((~alarms[plan.normals :]).sum()))

    def _f1(self, false_alarms: int, misses: int) -> float:
        return self._a1 * false_alarms / self._plan.normals + self._a2 * misses / self._plan.faults
