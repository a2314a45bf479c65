"""The regression experiment: one fit on all rows, and one for each model and split."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from faultbench.config.regression import RegressionConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.held_out import HeldOutExperiment
from faultbench.kinds.regression.checks import checked
from faultbench.kinds.regression.report import build_report, caution
from faultbench.kinds.regression.results import Results
from faultbench.kinds.regression.training import score_fold, train


class RegressionExperiment(HeldOutExperiment):
    train, score, take = staticmethod(train), staticmethod(score_fold), staticmethod(Dataset.take)
    use_threads = False

    def __init__(self, config: RegressionConfig, data: Dataset, brief: bool = False) -> None:
        super().__init__(*checked(config, data), brief)
        if brief and not self.tests:
            raise InputError("validation.outer_folds is 0, so there is no error to compare models by.")
        self._rivals = {
            f"{rival.title} (rival)" if rival.title == config.model.title else rival.title: rival
            for rival in ([] if brief else config.rivals)
        }

    def tasks(self) -> list[Task]:
        tasks = super().tasks()
        for title, rival in self._rivals.items():
            tasks += self.fold_tasks(f"{title}, split", self.config.model_copy(update={"model": rival}), True)
        return tasks

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        results = self._results(done)
        return Outcome(results.summary(), build_report(results), results.full.model, caution(results))

    def trial(self, done: Mapping[str, Any]) -> Trial:
        results = self._results(done)
        errors = results.split_rmse.iloc[:, 0]
        keys = [hashlib.sha256(np.packbits(test).tobytes()).hexdigest() for test in self.tests]
        trial = results.trial(errors.mean(), results.full.seconds["search_s"])
        return replace(trial, split_errors=dict(zip(keys, errors, strict=True)), overlap=results.overlap)

    def _results(self, done: Mapping[str, Any]) -> Results:
        rivals = {title: self.folds(done, f"{title}, split") for title in self._rivals}
        return Results(*self.gathered(done, self.rows), {self.config.model.title: self.folds(done)} | rivals)
