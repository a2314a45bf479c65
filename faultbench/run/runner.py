"""From an experiment to a finished results folder, resuming whatever an earlier attempt finished."""

import hashlib
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from faultbench import __version__, progress
from faultbench.config.common import BaseConfig
from faultbench.config.kinds import KINDS
from faultbench.config.loader import dump_config, load_config
from faultbench.config.plugins import SOURCES, load_plugins
from faultbench.data.dataset import Dataset
from faultbench.data.load import load_dataset
from faultbench.errors import NotStorable
from faultbench.evaluation.baseline import Baseline
from faultbench.kinds.by_value import experiment_by_value
from faultbench.kinds.experiment import Outcome, Work
from faultbench.report.curves import curve_charts
from faultbench.report.document import Report
from faultbench.report.files import PAGE, write_report
from faultbench.run.dispatch import finished_on_cluster, finished_tasks
from faultbench.storage.archive import TaskStore
from faultbench.storage.model_file import MODEL_FILE, SavedModel, save_model
from faultbench.storage.results_folder import Manifest, ResultsFolder, default_folder, origin_of
from faultbench.wording import counted

CONFIG_FILE = "config.yaml"


class Observer:
    """Hears how a run is going. This one says nothing."""

    def note(self, text: str) -> None:
        pass

    def started(self, tasks: int) -> None:
        pass

    def advanced(self, task: str, share: float, status: str) -> None:
        """May be called from any thread."""


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    replace: bool = False
    observer: Observer = field(default_factory=Observer)
    started: float = field(default_factory=time.perf_counter)
    origin: str = ""  # as in Manifest


@dataclass(frozen=True)
class Finished:
    folder: Path
    summary: dict[str, Any]
    report: Report

    @property
    def has_model(self) -> bool:
        return (self.folder / MODEL_FILE).exists()


def run_config(
    config: str | Path,
    out: str | Path | None = None,
    jobs: int | None = None,
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """Run a config as `faultbench run` does, and return the content of its result.json.

    `overrides` are `key=value` texts, as for --set. A fault in the config or the data raises InputError.
    """
    load_plugins((), warnings.warn)
    path = Path(config)
    return run(load_config(path, overrides), path, Options(Path(out) if out else None, jobs)).summary


def run(config: BaseConfig, path: Path, options: Options) -> Finished:
    # A results folder's own config.yaml stands for the experiment that it was copied from.
    if options.out and path.resolve() == options.out.resolve() / CONFIG_FILE:
        return train(config, path.resolve().parent.name, replace(options, replace=True))
    out = options.out or default_folder(path.stem, path)
    if not options.out and out.name != path.stem:
        options.observer.note(
            f"{out.with_name(path.stem)} belongs to another {path.name}, so this goes to {out}."
        )
    return train(config, path.stem, replace(options, out=out, origin=origin_of(path, out)))


def training_rows(config: BaseConfig) -> Dataset:
    return load_dataset(config.dataset, KINDS[config.kind].takes_text)


def train(
    config: BaseConfig,
    name: str,
    options: Options,
    data: Dataset | None = None,
    amend: Callable[[Outcome], Outcome] | None = None,
) -> Finished:
    """On the config's rows, or on `data`. `amend` may add to the results before they are written."""
    began = time.perf_counter()
    rows = data or training_rows(config)
    read = {"read_s": time.perf_counter() - began}
    work = experiment_by_value(config, rows)

    def complete(outcome: Outcome) -> Outcome:
        faulty = (
            dict(zip(rows.names, rows.values[rows.is_fault].T, strict=True))
            if rows.conventions.curves
            else {}
        )
        sections = [*curve_charts(rows.conventions, faulty, "faulty batches"), *outcome.report.sections]
        outcome = replace(outcome, report=replace(outcome.report, sections=sections))
        outcome = amend(outcome) if amend else outcome
        return replace(outcome, model=outcome.model and _saved(config, rows, outcome))

    return execute(work, "run", name, dump_config(work.config), [rows.sha256], options, read, complete)


def _saved(config: BaseConfig, data: Dataset, outcome: Outcome) -> SavedModel:
    # New rows must be put in time order as these were, also when the reader found that column by itself.
    spec = (data.spec or config.dataset).model_copy(
        update={"time": config.dataset.time or data.reading["time"]}
    )
    saved = SavedModel(config.kind, None, spec, data.layouts, outcome.caution, data.conventions).with_model(
        outcome.model
    )
    summaries = outcome.summary["values"] if saved.by else {"": outcome.summary}
    baselines = {
        by: Baseline.of(data.of_value(by) if by else data, summaries[by].get("held_out"))
        for by in saved.models
    }
    return replace(saved, baselines=baselines)


def execute(
    work: Work,
    command: str,
    name: str,
    config_text: str,
    inputs: Sequence[str],
    options: Options,
    timing: dict[str, float],
    complete: Callable[[Outcome], Outcome] = lambda outcome: outcome,
) -> Finished:
    """`inputs` are whatever else the results depend on, such as the data's hash."""
    out = options.out or Path("results", name)
    inputs = [*inputs, *map(repr, SOURCES.values())]
    fingerprint = hashlib.sha256("\0".join([__version__, config_text, *inputs]).encode()).hexdigest()
    manifest = Manifest(command=command, name=name, fingerprint=fingerprint, origin=options.origin)
    with ResultsFolder(out, manifest, [CONFIG_FILE, PAGE], options.replace) as folder:
        began = time.perf_counter()
        work.prepare(options.observer.note)
        prepared = time.perf_counter()
        results = _results(work, TaskStore(folder.tasks), options)
        timing = timing | {"load_code_s": prepared - began, "all_tasks_s": time.perf_counter() - prepared}
        outcome = complete(work.summarise(results))
        for file, content in ({CONFIG_FILE: config_text.encode()} | outcome.files).items():
            (folder.staging / file).write_bytes(content)
        report = replace(outcome.report, title=f"{outcome.report.title}: {name}")
        if outcome.model:
            try:
                save_model(folder.staging / MODEL_FILE, outcome.model)
            except NotStorable as reason:
                (folder.staging / MODEL_FILE).unlink(missing_ok=True)
                report = replace(report, answer=[*report.answer, f"No model was saved: {reason}."])
        summary = outcome.summary | {"timing": timing | outcome.summary.get("timing", {})}
        summary = write_report(folder.staging, report, summary, options.started, config_text)
        # Results that were cut short are other results.
        folder.commit(f"interrupted {time.time_ns()}" if progress.wrap_up.is_set() else None)
    for note in folder.notes:
        options.observer.note(note)
    return Finished(out, summary, report)


def _results(work: Work, store: TaskStore, options: Options) -> dict[str, Any]:
    tasks, observer = work.tasks(), options.observer
    results = {task.name: kept for task in tasks if (kept := store.load(task.name, task.returns)) is not None}
    if results:
        observer.note(f"Resuming: {len(results)} of {counted(len(tasks), 'task')} had finished.")
    observer.started(len(tasks))
    for name in results:
        observer.advanced(name, 1.0, "")
    pending = [task for task in tasks if task.name not in results]
    if options.scheduler:
        finishing = finished_on_cluster(pending, options.scheduler, observer.note)
    else:
        finishing = finished_tasks(pending, options.jobs, work.use_threads, observer.advanced)
    with closing(finishing):
        for name, result in finishing:
            results[name] = result
            if not progress.wrap_up.is_set():  # a search that was cut short must not pass for a whole one
                with suppress(NotStorable):  # it would run again after a break
                    store.save(name, result)
            observer.advanced(name, 1.0, "")
    return results
