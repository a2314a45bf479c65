"""One experiment for each value of dataset.by, whatever the kind, and their results side by side."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from faultbench.config.common import BaseConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.kinds.experiment import Experiment, Outcome, Task, Trial, data_summary, experiment_for
from faultbench.report.document import EVERYWHERE, Chart, Part, Report, Table
from faultbench.wording import listed

_MOST_DRAWN = 12  # values whose charts are drawn, as each takes a good part of a second


def experiment_by_value(config: BaseConfig, data: Dataset, brief: bool = False) -> Experiment:
    """As `experiment_for`. With dataset.by, the outcome's model is a dict with one for each value."""
    return (experiment_for if data.by is None else _ByValue)(config, data, brief)


class _ByValue:
    def __init__(self, config: Any, data: Dataset, brief: bool = False) -> None:
        assert data.spec and data.spec.by
        self.config, self._data, self._column = config, data, data.spec.by
        self._experiments: dict[str, Experiment] = {}
        self._refusals = []
        for value in data.conventions.by_values:
            try:
                self._experiments[value] = experiment_for(config, data.of_value(value), brief)
            except InputError as error:
                self._refusals.append(f"There is no model for {self._column} {value}: {error}")
        if not self._experiments:
            raise InputError(f"{self._refusals[0]} For one model of all rows, set dataset.by to false.")

    @property
    def use_threads(self) -> bool:
        return all(experiment.use_threads for experiment in self._experiments.values())

    def prepare(self, announce: Callable[[str], None]) -> None:
        for experiment in self._experiments.values():
            experiment.prepare(announce)

    def tasks(self) -> list[Task]:
        return [
            replace(task, name=f"{value}, {task.name}")
            for value, experiment in self._experiments.items()
            for task in experiment.tasks()
        ]

    def summarise(self, results: Mapping[str, Any]) -> Outcome:
        outcomes = {
            value: one.summarise(self._own(results, value)) for value, one in self._experiments.items()
        }
        whole = side_by_side(self._column, outcomes)
        report = replace(
            whole.report,
            answer=[*whole.report.answer, *self._refusals],
            notes=[*self._data.notes, *whole.report.notes],
        )
        summary = {"kind": self.config.kind, "data": data_summary(self._data)} | whole.summary
        return replace(whole, summary=summary, report=report)

    def trial(self, results: Mapping[str, Any]) -> Trial:
        """The values count equally."""
        trials = [one.trial(self._own(results, value)) for value, one in self._experiments.items()]
        errors = [trial.held_out for trial in trials if trial.held_out is not None]
        return Trial(
            float(np.mean(errors)) if len(errors) == len(trials) else None,
            sum(trial.seconds for trial in trials),
            tuple(dict.fromkeys(name for trial in trials for name in trial.selected)),
            rates={
                key: float(np.mean([trial.rates[key] for trial in trials]))
                for key in trials[0].rates
                if all(isinstance(trial.rates.get(key), float) for trial in trials)
            },
        )

    def _own(self, results: Mapping[str, Any], value: str) -> dict[str, Any]:
        return {task.name: results[f"{value}, {task.name}"] for task in self._experiments[value].tasks()}


def side_by_side(column: str, outcomes: dict[str, Outcome]) -> Outcome:
    """Tables gain a column for the value, and what holds for all values is said once."""
    reports = {value: outcome.report for value, outcome in outcomes.items()}
    figures = pd.DataFrame([report.figures for report in reports.values()])
    figures.insert(0, column, list(reports), allow_duplicates=True)
    sections: list[Part] = [Table("by_value", f"By {column}", figures, places=EVERYWHERE)]
    tables: dict[tuple[Any, ...], dict[str, Table]] = {}
    for number, (value, report) in enumerate(reports.items(), 1):
        for part in report.sections:
            if isinstance(part, Table):
                tables.setdefault(
                    (part.name, part.title if "csv" not in part.places else "", part.places), {}
                )[value] = part
            elif isinstance(part, Chart) and number <= _MOST_DRAWN:
                name = f"{part.name}_{number}_{re.sub(r'[^A-Za-z0-9]+', '_', value)[:40]}"
                sections.append(replace(part, name=name, title=f"{part.title}: {value}"))
            elif number <= _MOST_DRAWN:
                sections.append(replace(part, title=f"{part.title}: {value}"))
    for own in tables.values():
        first = next(iter(own.values()))
        frame = pd.concat([table.frame for table in own.values()], ignore_index=True)
        frame.insert(
            0, column, np.repeat(list(own), [len(t.frame) for t in own.values()]), allow_duplicates=True
        )
        same_caption = all(table.caption == first.caption for table in own.values())
        sections.append(replace(first, frame=frame, caption=first.caption if same_caption else ""))
    answer = [f"Each {column} has its own model: {listed(reports)}."]
    for lines in (slice(1), slice(1, None)):  # each value's verdict comes before any detail
        answer += _by_value({value: report.answer[lines] for value, report in reports.items()})
    notes = _by_value({value: report.notes for value, report in reports.items()})
    cautions = _by_value({value: list(filter(None, [one.caution])) for value, one in outcomes.items()})
    return Outcome(
        {"by": column, "values": {value: outcome.summary for value, outcome in outcomes.items()}},
        Report(next(iter(reports.values())).title, answer, {}, sections, notes),
        {value: outcome.model for value, outcome in outcomes.items() if outcome.model is not None} or None,
        " ".join(cautions) or None,
    )


def _by_value(lines: dict[str, list[str]]) -> list[str]:
    shared = [line for line in next(iter(lines.values())) if all(line in own for own in lines.values())]
    return [f"{value}: {line}" for value, own in lines.items() for line in own if line not in shared] + shared
