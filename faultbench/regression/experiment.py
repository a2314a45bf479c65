"""The regression experiment: one fit on all rows, and one for each model and split."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from faultbench.config.regression import Learner, RegressionConfig
from faultbench.datasets.dataset import Dataset
from faultbench.errors import InputError
from faultbench.experiment import Outcome, Task, Trial
from faultbench.regression import evidence
from faultbench.regression.checks import checked
from faultbench.regression.findings import Findings
from faultbench.regression.training import hold_out, train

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

    def summarise(self, results: Mapping[str, Any]) -> Outcome:
        findings = self._findings(results)
        return Outcome(
            findings.summary(), evidence.report(findings), findings.full.model, evidence.caution(findings)
        )

    def trial(self, results: Mapping[str, Any]) -> Trial:
        findings = self._findings(results)
        full, errors = findings.full, findings.split_rmse.iloc[:, 0]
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
            overlap=findings.overlap,
        )

    def _findings(self, results: Mapping[str, Any]) -> Findings:
        scored = {
            title: [results[_task_name(title, split)] for split in range(len(self._tests))]
            for title in self._models
        }
        return Findings(self.config, self._data, results[_ALL_ROWS], self._tests, scored)


def _task_name(title: str, split: int) -> str:
    return f"{title}, split {split + 1}"
