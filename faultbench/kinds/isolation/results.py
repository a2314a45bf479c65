"""Everything that an isolation run found, gathered from its tasks."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from faultbench.config.isolation import IsolationConfig
from faultbench.evaluation.alarms import NamingScorer, counted_rows, estimate
from faultbench.evaluation.rates import POOLED_WORTH, Rate, rate
from faultbench.kinds.held_out import HeldOutResults
from faultbench.kinds.isolation.hull_trial import SvmRun
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.training import FoldRun, FullRun


@dataclass(frozen=True)
class Results(HeldOutResults):
    config: IsolationConfig
    full: FullRun
    folds: list[FoldRun]
    problem: Problem
    hull: list[SvmRun]

    @property
    def constant_answer(self) -> float:
        """The error of always giving the commonest label."""
        return float(1 - np.bincount(self.problem.classes).max() / len(self.problem))

    @cached_property
    def error(self) -> Rate | None:
        """The share of held-out rows that are named wrongly."""
        if not self.folds:
            return None
        counted = counted_rows(self.of_folds("judged"), self.problem.classes >= self.problem.has_normal)
        groups = self.problem.data.groups
        wrong = (self.of_folds("named") != self._truth)[counted]
        return rate(wrong, None if groups is None else groups[counted], POOLED_WORTH)

    @cached_property
    def not_judged(self) -> float:
        return float(1 - self.of_folds("judged").mean()) if self.folds else 0.0

    @cached_property
    def alarm_rates(self) -> dict[str, Any]:
        """False alarms and misses with their intervals, as far as there is a normal class."""
        if not self.problem.has_normal:
            return {"false_alarm_rate": None, "miss_rate": None}
        alarm, judged, is_fault = self.of_folds("alarm"), self.of_folds("judged"), self.problem.classes > 0
        found = estimate(alarm, judged, is_fault, self.problem.data.groups).summary()
        return {key: value for key, value in found.items() if key.startswith(("false_alarm", "miss"))}

    @cached_property
    def naming(self) -> dict[str, Any]:
        problem = self.problem
        in_runs = problem.data.ordered and not self.config.validation.shuffle
        tally = NamingScorer(list(problem.labels[: problem.has_normal]), in_runs)
        starts = problem.starts | (np.diff(self.fold_of, prepend=-1) != 0)
        tally.add(self._truth, self.of_folds("named"), self.of_folds("alarm"), starts)
        return tally.summary()

    @property
    def splits_episodes(self) -> bool:
        """Whether most faults lie partly in the training rows and partly in the held-out ones."""
        problem = self.problem
        if not (self.folds and problem.data.ordered):
            return False
        faults = [run for run in problem.episodes if problem.classes[run.start] >= problem.has_normal]
        return bool(np.mean([np.ptp(self.fold_of[run]) > 0 for run in faults]) > 0.5)

    def summary(self) -> dict[str, Any]:
        model, record = self.full.model, self.full.record
        return super().summary() | {
            "classes": dict(zip(model.labels, np.bincount(self.problem.classes), strict=True)),
            "normal_class": model.labels[0] if model.has_normal else None,
            "classifier": self.config.classifier.name,
            "blend": {member.name: member.weight for member in model.classifier.members},
            "alarm": {"k": model.rule.k, "n": model.rule.n, "steady": model.steady},
            "state_codes": self.names(model.codes),
            "variables_read": list(model.required),
            "not_judged": self.not_judged,
            "features": len(model.used),
            "held_out": self.held_out_summary(),
            "certified": bool(record and record.certified),
            "hull": [asdict(run) for run in self.hull] or None,
        }

    @cached_property
    def _truth(self) -> np.ndarray:
        return np.array(self.problem.labels)[self.problem.classes]

    def held_out_summary(self) -> dict[str, Any] | None:
        if self.error is None:
            return None
        return {
            "error": self.error.value,
            "interval": [self.error.low, self.error.high],
            **self.alarm_rates,
            "constant_answer": self.constant_answer,
            "folds": len(self.folds),
            **self.naming,
        }
