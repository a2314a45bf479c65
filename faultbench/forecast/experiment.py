"""The forecast experiment: one fit on everything, and one for each stretch of the held-out period."""

from collections.abc import Callable, Mapping
from typing import Any

from faultbench.config.forecast import ForecastConfig
from faultbench.datasets.dataset import Dataset
from faultbench.errors import InputError
from faultbench.experiment import Outcome, Task, Trial
from faultbench.forecast import evidence
from faultbench.forecast.checks import checked
from faultbench.forecast.findings import Findings
from faultbench.forecast.identification import identify
from faultbench.forecast.model import ForecastModel
from faultbench.forecast.scenarios import Scenarios
from faultbench.forecast.training import hold_out, train

_ALL_ROWS, _UNPLANNED, _PLANT = "all rows", "without a plan", "identification"


class ForecastExperiment:
    use_threads = False

    def __init__(self, config: ForecastConfig, data: Dataset, brief: bool = False) -> None:
        self._study, self._brief = checked(config, data), brief
        self.config = self._study.config
        self._scenarios = Scenarios(self._study)
        self._folds = {f"fold {number}": origins for number, origins in enumerate(self._study.folds, 1)}
        if brief and not self._folds:
            raise InputError("validation.days is 0, so there is no error to compare models by.")

    def prepare(self, announce: Callable[[str], None]) -> None:
        pass

    def tasks(self) -> list[Task]:
        series, known, config = self._study.series, self._study.known, self.config
        tasks = [Task(_ALL_ROWS, train, (series, known, config))]
        tasks += [
            Task(name, hold_out, (series, known, config, origins)) for name, origins in self._folds.items()
        ]
        if known and not self._brief:
            tasks.append(Task(_UNPLANNED, train, (series.without_known(), (), config)))
        if (arguments := self._scenarios.identification) and not self._brief:
            tasks.append(Task(_PLANT, identify, arguments))
        return tasks

    def summarise(self, results: Mapping[str, Any]) -> Outcome:
        study, config, findings = self._study, self.config, self._findings(results)
        model = ForecastModel(
            study.series.clock,
            config.horizon,
            config.interval,
            findings.full.committee,
            results[_UNPLANNED].committee if study.known else None,
            config.unit,
            study.tariff.model_dump(mode="json") if study.tariff else None,
        )
        return Outcome(findings.summary(), evidence.report(findings), model, evidence.caution(findings))

    def trial(self, results: Mapping[str, Any]) -> Trial:
        findings = self._findings(results)
        assert findings.held_out
        return Trial(
            held_out=findings.held_out["mae"],
            seconds=findings.full.seconds,
            selected=tuple(self.config.known),
            hyperparameters=findings.hyperparameters,
            split_errors={str(week): error for week, error in findings.weekly_mae.iloc[:, 0].items()},
        )

    def _findings(self, results: Mapping[str, Any]) -> Findings:
        folds = [results[name] for name in self._folds]
        return Findings(self._study, results[_ALL_ROWS], folds, self._scenarios, results.get(_PLANT))
