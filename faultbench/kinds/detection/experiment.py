"""The detection experiment: its tasks, and the outcome that their results add up to."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.correlation import correlate
from faultbench.evaluation.splits import outer_folds
from faultbench.kinds.detection.answer import caution
from faultbench.kinds.detection.checks import checked
from faultbench.kinds.detection.report import build_report
from faultbench.kinds.detection.results import Results
from faultbench.kinds.detection.tasks import hold_out, train_on_all
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.selection.fold_loop import warm_up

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

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        results = self._results(done)
        report = build_report(results, done[_CORRELATIONS].table(self._data.names))
        return Outcome(results.summary(), report, results.full.model, caution(results))

    def trial(self, done: Mapping[str, Any]) -> Trial:
        results = self._results(done)
        full, error = results.full, results.held_out.error if results.held_out else None
        assert full.record
        return Trial(
            held_out=error.value if error else None,
            seconds=full.seconds["search_s"],
            selected=tuple(results.selected),
            hyperparameters={k: v for k, v in full.hyperparameters.items() if k not in ("C_used", "r")},
            objective=full.record.objective,
            search_error=full.record.error,
            certified=full.record.certified,
            unique_evaluations=full.record.unique_evaluations,
            curve=full.record.best_by_iteration(self.config.optimizer.iterations),
        )

    def _results(self, done: Mapping[str, Any]) -> Results:
        folds = [done[name] for name in self._folds]
        return Results(self.config, self._data, done[_ALL_ROWS], self._fold_of, folds)
