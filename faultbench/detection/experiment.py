"""The detection experiment: its tasks, and the outcome that their results add up to."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from faultbench.config.detection import DetectionConfig
from faultbench.datasets.dataset import Dataset
from faultbench.detection import evidence
from faultbench.detection.answer import caution
from faultbench.detection.checks import checked
from faultbench.detection.findings import Findings
from faultbench.detection.tasks import hold_out, train_on_all
from faultbench.detectors.warm_up import warm_up
from faultbench.errors import InputError
from faultbench.evaluation.correlation_table import correlate
from faultbench.evaluation.folds import outer_folds
from faultbench.experiment import Outcome, Task, Trial

_ALL_ROWS, _CORRELATIONS = "all rows", "correlations"


class DetectionExperiment:
    use_threads = True

    def __init__(self, config: DetectionConfig, data: Dataset, brief: bool = False) -> None:
        self.config, self._data = checked(config, data)
        self._brief = brief
        self._fold_of = np.full(len(data), -1)
        if folds := config.validation.outer_folds:
            fold_of = outer_folds(self._data, folds, config.shuffle_seed)
            if fold_of is None:
                unit = "rows" if data.groups is None else "groups"
                raise InputError(
                    f"{data.source}: too few {unit} for a held-out estimate, which needs 3 {unit} of "
                    "each class, 2 in every training side. Add data, or set validation.outer_folds to 0."
                )
            self._fold_of = fold_of
        self._folds = [f"fold {fold + 1}" for fold in range(self._fold_of.max() + 1)]
        if brief and not data.is_fault.any():
            raise InputError(f"{data.source} has no fault rows, so there is no error to compare methods by.")

    def prepare(self, announce: Callable[[str], None]) -> None:
        warm_up(announce)

    def tasks(self) -> list[Task]:
        data, config, brief = self._data, self.config, self._brief
        tasks = [Task(_ALL_ROWS, train_on_all, (data, config, brief))]
        for fold, name in enumerate(self._folds):
            tasks.append(Task(name, hold_out, (data, config, self._fold_of == fold, brief)))
        return tasks if brief else [*tasks, Task(_CORRELATIONS, correlate, (data.values,))]

    def summarise(self, results: Mapping[str, Any]) -> Outcome:
        findings = self._findings(results)
        report = evidence.report(findings, results[_CORRELATIONS].table(self._data.names))
        return Outcome(findings.summary(), report, findings.full.model, caution(findings))

    def trial(self, results: Mapping[str, Any]) -> Trial:
        findings = self._findings(results)
        full, error = findings.full, findings.held_out.error if findings.held_out else None
        assert full.record
        return Trial(
            held_out=error.value if error else None,
            seconds=full.seconds["search_s"],
            selected=tuple(findings.selected),
            hyperparameters={k: v for k, v in full.hyperparameters.items() if k not in ("C_used", "r")},
            objective=full.record.objective,
            search_error=full.record.error,
            certified=full.record.certified,
            unique_evaluations=full.record.unique_evaluations,
            curve=full.record.best_by_iteration(self.config.optimizer.iterations),
        )

    def _findings(self, results: Mapping[str, Any]) -> Findings:
        folds = [results[name] for name in self._folds]
        return Findings(self.config, self._data, results[_ALL_ROWS], self._fold_of, folds)
