"""The isolation experiment: its tasks, and the outcome that their results add up to."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from faultbench.config.isolation import IsolationConfig
from faultbench.datasets.dataset import Dataset
from faultbench.detectors.warm_up import warm_up
from faultbench.errors import InputError
from faultbench.experiment import Outcome, Task, Trial
from faultbench.isolation import evidence
from faultbench.isolation.checks import checked
from faultbench.isolation.findings import Findings
from faultbench.isolation.hull import load_compiled
from faultbench.isolation.hull_trial import try_hull
from faultbench.isolation.tasks import hold_out
from faultbench.isolation.training import train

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

    def summarise(self, results: Mapping[str, Any]) -> Outcome:
        findings = self._findings(results)
        return Outcome(
            findings.summary(), evidence.report(findings), findings.full.model, evidence.caution(findings)
        )

    def trial(self, results: Mapping[str, Any]) -> Trial:
        findings = self._findings(results)
        full, record = findings.full, findings.full.choice.record
        searched = record and self.config.optimizer.name != "none"
        return Trial(
            held_out=findings.error.value if findings.error else None,
            seconds=full.seconds["search_s"] + full.seconds["fit_s"],
            selected=tuple(findings.selected),
            hyperparameters=full.hyperparameters,
            objective=record.objective if record else None,
            search_error=record.error if record else None,
            certified=record.certified if record else None,
            unique_evaluations=record.unique_evaluations if record else None,
            curve=record.best_by_iteration(self.config.optimizer.iterations) if record and searched else None,
        )

    def _findings(self, results: Mapping[str, Any]) -> Findings:
        folds = [results[name] for name in self._folds]
        return Findings(
            self.config, self._problem, results[_ALL_ROWS], self._fold_of, folds, results.get(_HULL, [])
        )
