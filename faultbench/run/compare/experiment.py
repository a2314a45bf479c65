"""A comparison runs each entry's own experiment, and keeps only its trial."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from faultbench.config.kinds import KINDS
from faultbench.data.dataset import Dataset
from faultbench.data.load import load_dataset
from faultbench.kinds.by_value import experiment_by_value
from faultbench.kinds.experiment import Outcome, Task
from faultbench.run.compare.plan import Entry
from faultbench.run.compare.tables import outcome


class Comparison:
    use_threads = False

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        loaded: dict[str, Dataset] = {}
        self._experiments = []
        for entry in entries:
            spec = entry.config.dataset.model_dump_json()
            if spec not in loaded:
                loaded[spec] = load_dataset(entry.config.dataset, KINDS[entry.config.kind].takes_text)
            self._experiments.append(experiment_by_value(entry.config, loaded[spec], brief=True))
        self._notes = list(dict.fromkeys(note for data in loaded.values() for note in data.notes))
        self.inputs = [
            *(data.sha256 for data in loaded.values()),
            *(e.config.model_dump_json() for e in entries),
        ]

    def prepare(self, announce: Callable[[str], None]) -> None:
        for entry, experiment in zip(self._entries, self._experiments, strict=True):
            if entry.repeat == 0:
                experiment.prepare(announce)

    def tasks(self) -> list[Task]:
        return [
            replace(task, name=_task_name(entry, task))
            for entry, experiment in zip(self._entries, self._experiments, strict=True)
            for task in experiment.tasks()
        ]

    def summarise(self, results: Mapping[str, Any]) -> Outcome:
        trials = [
            experiment.trial({task.name: results[_task_name(entry, task)] for task in experiment.tasks()})
            for entry, experiment in zip(self._entries, self._experiments, strict=True)
        ]
        return outcome(self._entries, trials, self._notes)


def _task_name(entry: Entry, task: Task) -> str:
    return f"{entry.case}, {entry.method}, seed {entry.config.seed}, {task.name}"
