"""A comparison runs each entry's own experiment, and keeps only its trial."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from faultbench.config.detection import DetectionConfig
from faultbench.config.search import LabelledConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.splits import notes_on_blocks
from faultbench.kinds.by_value import experiment_by_value
from faultbench.kinds.experiment import Outcome, Task
from faultbench.run.compare.plan import Entry
from faultbench.run.compare.record import Record
from faultbench.run.compare.tables import outcome
from faultbench.run.runner import training_rows


class Comparison:
    use_threads = False

    def __init__(self, entries: list[Entry], record: Record) -> None:
        loaded: dict[str, Dataset] = {}

        def data_of(entry: Entry) -> Dataset:
            if (spec := entry.config.dataset.model_dump_json()) not in loaded:
                loaded[spec] = training_rows(entry.config)
            return loaded[spec]

        # All methods of a case share their folds, so one that needs its blocks keeps them for all.
        in_blocks = {e.case for e in entries if e.repeat == 0 and not _may_shuffle(e, data_of(e))}
        entries = [
            e if e.case in in_blocks or e.repeat == 0 else _with(e, "validation", shuffle=True)
            for e in entries
        ]
        self._entries = _without_guards(entries)
        self._experiments = [experiment_by_value(e.config, data_of(e), brief=True) for e in self._entries]
        self._record, self._hashes = record, {entry.case: data_of(entry).sha256 for entry in entries}
        self._notes = [note for data in loaded.values() for note in data.notes]
        if any(before is not after for before, after in zip(entries, self._entries, strict=True)):
            self._notes.append("Detectors are compared without the guard; set alarm.guard: true to keep it.")
        self.inputs = [
            *(data.sha256 for data in loaded.values()),
            *(e.config.model_dump_json() for e in self._entries),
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
        notes = [*self._notes, *(note for trial in trials for note in trial.notes), *self._record.notes]
        if len(set(self._hashes.values())) < len(self._hashes):
            notes.append("Some configs share their data, so the test over all configs is too confident.")
        whole = outcome(self._entries, trials, list(dict.fromkeys(notes)))
        summary = whole.summary | self._record.summary | {"data_sha256": self._hashes}
        return replace(whole, summary=summary, files=self._record.files)


def _may_shuffle(entry: Entry, data: Dataset) -> bool:
    """Whether the rows have no order, said or seen, and the config leaves the folds open."""
    config = entry.config
    if not isinstance(config, LabelledConfig) or "shuffle" in config.validation.model_fields_set:
        return False  # a regression decides this by itself
    in_runs = data.sequences is not None or config.dataset.faults_from_row is not None
    return not (data.ordered or in_runs or config.needs_order or notes_on_blocks(data, shuffle=False))


def _without_guards(entries: list[Entry]) -> list[Entry]:
    """The guard catches large faults by itself, and would give a useless detector a good score."""
    blocks = [e.config.classifier for e in entries if isinstance(e.config, DetectionConfig)]
    if all(block.name == blocks[0].name and not block.learner.is_plugin for block in blocks):
        return entries
    return [
        e if "guard" in dict(e.config)["alarm"].model_fields_set else _with(e, "alarm", guard=False)
        for e in entries
    ]


def _with(entry: Entry, block: str, **keys: bool) -> Entry:
    changed = getattr(entry.config, block).model_copy(update=keys)
    return replace(entry, config=entry.config.model_copy(update={block: changed}))


def _task_name(entry: Entry, task: Task) -> str:
    return f"{entry.case}, {entry.method}, seed {entry.config.seed}, {task.name}"
