"""The isolation experiment: its tasks, and the outcome that their results add up to."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from faultbench.config.isolation import IsolationConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.held_out import HeldOutExperiment, tests_of
from faultbench.kinds.isolation.checks import checked
from faultbench.kinds.isolation.hull_trial import try_hull
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.report import build_report, caution
from faultbench.kinds.isolation.results import Results
from faultbench.kinds.isolation.training import score_fold, train
from faultbench.models.forest import load_forest
from faultbench.models.svm import load_compiled
from faultbench.selection.weighted_error import warm_up

_HULL = "hull"


class IsolationExperiment(HeldOutExperiment):
    train, score, take = staticmethod(train), staticmethod(score_fold), staticmethod(Problem.take)

    def __init__(self, config: IsolationConfig, data: Dataset, brief: bool = False) -> None:
        (config, problem), tests = checked(config, data), []
        if folds := config.validation.outer_folds:
            tests = tests_of(problem.folds(folds, config.shuffle_seed))
            if len(tests) < 2:
                raise InputError(
                    f"{data.source}: too few {'rows' if data.groups is None else 'groups'} of each class "
                    "for a held-out estimate. Add data, or set validation.outer_folds to 0."
                )
        super().__init__(config, problem, tests, brief)
        self._learner = config.classifier.learner
        self._on_hulls = config.classifier.hull and "hull" in self._learner.settings
        self.use_threads = not self._learner.holds_gil

    def prepare(self, announce: Callable[[str], None]) -> None:
        if self._learner.warm_starts:
            warm_up(announce)
        if self._learner.forest:
            load_forest(announce)
        if self._on_hulls:
            load_compiled()

    def tasks(self) -> list[Task]:
        if self.brief or not self._on_hulls:
            return super().tasks()
        held = self.tests[0] if self.tests else np.zeros(len(self.rows), bool)
        return [*super().tasks(), Task(_HULL, try_hull, (self.rows, self.config, held))]

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        results = self._results(done)
        return Outcome(results.summary(), build_report(results), results.full.model, caution(results))

    def trial(self, done: Mapping[str, Any]) -> Trial:
        results = self._results(done)
        seconds = results.full.seconds["search_s"] + results.full.seconds["fit_s"]
        trial = results.trial(results.error.value if results.error else None, seconds)
        trial = replace(trial, rates=results.held_out_summary() or {})
        return replace(trial, curve=None) if self.config.optimizer.name == "none" else trial

    def _results(self, done: Mapping[str, Any]) -> Results:
        return Results(*self.gathered(done, self.rows.data), self.rows, done.get(_HULL, []))
