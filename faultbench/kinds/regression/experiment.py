"""The regression experiment: one fit on all rows, and one for each model and split."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from faultbench.config.regression import Learner, RegressionConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.regression.checks import checked
from faultbench.kinds.regression.report import build_report, caution
from faultbench.kinds.regression.results import Results
from faultbench.kinds.regression.training import hold_out, train

_ALL_ROWS = "all rows"


class RegressionExperiment:
    use_threads = False

    def __init__(self, config: RegressionConfig, data: Dataset, brief: bool = False) -> None:
        self.config, self._data, self._tests = checked(config, data)
        if brief and not self._tests:
            raise InputError("validation.outer_folds is 0, so there is no error to compare models by.")
        # None stands for the config's own model, which is scored with its intervals.
        self._models: dict[str, Learner | None] = {config.model.title: config.model if brief else None}
        for rival in [] if brief else config.rivals:
            self._models[rival.title + " (rival)" * (rival.title in self._models)] = rival

    def prepare(self, announce: Callable[[str], None]) -> None:
        pass

    def tasks(self) -> list[Task]:
        return [Task(_ALL_ROWS, train, (self._data, self.config))] + [
            Task(_task_name(title, split), hold_out, (self._data, self.config, test, rival))
            for title, rival in self._models.items()
            for split, test in enumerate(self._tests)
        ]

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        results = self._results(done)
        return Outcome(results.summary(), build_report(results), results.full.model, caution(results))

    def trial(self, done: Mapping[str, Any]) -> Trial:
        results = self._results(done)
        full, errors = results.full, results.split_rmse.iloc[:, 0]
        keys = [hashlib.sha256(np.packbits(test).tobytes()).hexdigest() for test in self._tests]
        return Trial(
            held_out=errors.mean(),
            seconds=full.seconds,
            selected=tuple(full.model.names),
            hyperparameters=full.hyperparameters,
            objective=full.record.objective if full.record else None,
            search_error=full.record.error if full.record else None,
            unique_evaluations=full.record.unique_evaluations if full.record else None,
            split_errors=dict(zip(keys, errors, strict=True)),
            overlap=results.overlap,
        )

    def _results(self, done: Mapping[str, Any]) -> Results:
        scored = {
            title: [done[_task_name(title, split)] for split in range(len(self._tests))]
            for title in self._models
        }
        return Results(self.config, self._data, done[_ALL_ROWS], self._tests, scored)


def _task_name(title: str, split: int) -> str:
    return f"{title}, split {split + 1}"
