"""The forecast experiment: one fit on everything, and rolling-origin validation on the last days."""

from collections.abc import Callable, Mapping
from typing import Any

from faultbench.config.forecast import ForecastConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.forecast.checks import checked
from faultbench.kinds.forecast.model import ForecastModel
from faultbench.kinds.forecast.report import build_report, caution
from faultbench.kinds.forecast.results import Results
from faultbench.kinds.forecast.scenarios import Scenarios, identify
from faultbench.kinds.forecast.training import hold_out, train
from faultbench.models.regressors import load_regressors

_ALL_ROWS, _UNPLANNED, _PLANT = "all rows", "without a plan", "identification"


class ForecastExperiment:
    use_threads = True

    def __init__(self, config: ForecastConfig, data: Dataset, brief: bool = False) -> None:
        self._study, self._brief = checked(config, data), brief
        self.config = self._study.config
        self._scenarios = Scenarios(self._study)
        self._folds = {f"fold {number}": origins for number, origins in enumerate(self._study.folds, 1)}
        if brief and not self._folds:
            raise InputError("validation.days is 0, so there is no error to compare models by.")

    def prepare(self, announce: Callable[[str], None]) -> None:
        load_regressors(announce)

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

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        study, config, results = self._study, self.config, self._results(done)
        model = ForecastModel(
            study.series.clock,
            config.horizon,
            config.interval,
            results.full.ensemble,
            done[_UNPLANNED].ensemble if study.known else None,
            config.unit,
            study.tariff.model_dump(mode="json") if study.tariff else None,
            study.meter,
            study.series.first + len(study.series),
        )
        return Outcome(results.summary(), build_report(results), model, caution(results))

    def trial(self, done: Mapping[str, Any]) -> Trial:
        results = self._results(done)
        assert results.held_out
        return Trial(
            held_out=results.held_out["mae"],
            seconds=results.full.seconds,
            selected=tuple(self.config.known),
            hyperparameters=results.hyperparameters,
            split_errors={str(week): error for week, error in results.weekly_mae.iloc[:, 0].items()},
        )

    def _results(self, done: Mapping[str, Any]) -> Results:
        folds = [done[name] for name in self._folds]
        return Results(self._study, done[_ALL_ROWS], folds, self._scenarios, done.get(_PLANT))
