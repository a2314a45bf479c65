"""The isolation experiment: its tasks, and the outcome that their results add up to."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from faultbench.config.isolation import IsolationConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.isolation.checks import checked
from faultbench.kinds.isolation.hull_trial import try_hull
from faultbench.kinds.isolation.report import build_report, caution
from faultbench.kinds.isolation.results import Results
from faultbench.kinds.isolation.tasks import hold_out
from faultbench.kinds.isolation.training import train
from faultbench.models.hull import load_compiled
from faultbench.selection.fold_loop import warm_up

_ALL_ROWS, _HULL = "all rows", "hull"


class IsolationExperiment:
    def __init__(self, config: IsolationConfig, data: Dataset, brief: bool = False) -> None:
        self.config, self._problem = checked(config, data)
        self._on_hulls = config.classifier.name == "svm" and config.classifier.hull is not None
        self._brief = brief
        self._fold_of = np.full(len(data), -1)
        if folds := config.validation.outer_folds:
            self._fold_of = self._problem.folds(folds, config.shuffle_seed)
            if not self._fold_of.any():
                raise InputError(
                    f"{data.source}: too few {'rows' if data.groups is None else 'groups'} of each class "
                    "for a held-out estimate. Add data, or set validation.outer_folds to 0."
                )
        self._folds = [f"fold {fold + 1}" for fold in range(self._fold_of.max() + 1)]

    @property
    def use_threads(self) -> bool:
        return self.config.classifier.name not in ("boosting", "gmm", "mlp")  # these hold the GIL

    def prepare(self, announce: Callable[[str], None]) -> None:
        if self.config.classifier.name == "svdd":
            warm_up(announce)
        if self._on_hulls:
            load_compiled()

    def tasks(self) -> list[Task]:
        given = (self._problem, self.config)
        tasks = [Task(_ALL_ROWS, train, given)]
        tasks += [
            Task(name, hold_out, (*given, self._fold_of == fold)) for fold, name in enumerate(self._folds)
        ]
        if self._on_hulls and not self._brief:
            tasks.append(Task(_HULL, try_hull, (*given, self._fold_of == 0)))
        return tasks

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        results = self._results(done)
        return Outcome(results.summary(), build_report(results), results.full.model, caution(results))

    def trial(self, done: Mapping[str, Any]) -> Trial:
        results = self._results(done)
        full, record = results.full, results.full.choice.record
        searched = record and self.config.optimizer.name != "none"
        return Trial(
            held_out=results.error.value if results.error else None,
            seconds=full.seconds["search_s"] + full.seconds["fit_s"],
            selected=tuple(results.selected),
            hyperparameters=full.hyperparameters,
            objective=record.objective if record else None,
            search_error=record.error if record else None,
            certified=record.certified if record else None,
            unique_evaluations=record.unique_evaluations if record else None,
            curve=record.best_by_iteration(self.config.optimizer.iterations) if record and searched else None,
        )

    def _results(self, done: Mapping[str, Any]) -> Results:
        folds = [done[name] for name in self._folds]
        return Results(self.config, self._problem, done[_ALL_ROWS], self._fold_of, folds, done.get(_HULL, []))
