"""From an experiment to a finished results folder, resuming whatever an earlier attempt finished."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from faultbench import __version__, progress
from faultbench.config.common import BaseConfig
from faultbench.config.loader import dump_config, load_config
from faultbench.data.load import load_dataset
from faultbench.kinds.by_value import experiment_by_value
from faultbench.kinds.experiment import Work
from faultbench.report.curves import curve_charts
from faultbench.report.document import Chart, Report
from faultbench.report.files import PAGE, write_report
from faultbench.run.dispatch import finished_tasks
from faultbench.storage.archive import TaskStore
from faultbench.storage.model_file import MODEL_FILE, SavedModel, save_model
from faultbench.storage.results_folder import Manifest, ResultsFolder
from faultbench.wording import counted

_CONFIG_FILE = "config.yaml"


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


@dataclass(frozen=True)
class Finished:
    folder: Path
    summary: dict[str, Any]
    report: Report


def run_config(
    config: str | Path,
    out: str | Path | None = None,
    jobs: int | None = None,
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """Run a config as `faultbench run` does, and return the content of its result.json.

    `overrides` are `key=value` texts, as for --set. A fault in the config or the data raises InputError.
    """
    path = Path(config)
    return run(load_config(path, overrides), path, Options(Path(out) if out else None, jobs)).summary


def run(config: BaseConfig, path: Path, options: Options) -> Finished:
    began = time.perf_counter()
    data = load_dataset(config.dataset)
    read = {"read_s": time.perf_counter() - began}
    # A results folder's own config.yaml stands for the experiment that it was copied from.
    own = options.out and path.resolve() == options.out.resolve() / _CONFIG_FILE
    name = path.resolve().parent.name if own else path.stem
    options = replace(options, out=options.out or Path("results", name), replace=options.replace or bool(own))
    work = experiment_by_value(config, data)
    # New rows must be put in time order as these were, also when the reader found that column by itself.
    spec = (data.spec or config.dataset).model_copy(
        update={"time": config.dataset.time or data.reading["time"]}
    )
    saved = SavedModel(config.kind, None, spec, data.layouts, conventions=data.conventions)
    faulty = dict(zip(data.names, data.values[data.is_fault].T, strict=True)) if spec.batch else {}
    charts = curve_charts(data.conventions, faulty, "faulty batches")
    return execute(work, "run", name, dump_config(work.config), [data.sha256], options, read, saved, charts)


def execute(
    work: Work,
    command: str,
    name: str,
    config_text: str,
    inputs: Sequence[str],
    options: Options,
    timing: dict[str, float],
    saved: SavedModel | None = None,
    charts: Sequence[Chart] = (),
) -> Finished:
    """`inputs` are whatever else the results depend on, such as the data's hash."""
    out = options.out or Path("results", name)
    fingerprint = hashlib.sha256("\0".join([__version__, config_text, *inputs]).encode()).hexdigest()
    manifest = Manifest(command=command, name=name, fingerprint=fingerprint)
    with ResultsFolder(out, manifest, [_CONFIG_FILE, PAGE], options.replace) as folder:
        began = time.perf_counter()
        work.prepare(options.observer.note)
        prepared = time.perf_counter()
        results = _results(work, TaskStore(folder.tasks), options)
        timing = timing | {"load_code_s": prepared - began, "all_tasks_s": time.perf_counter() - prepared}
        outcome = work.summarise(results)
        (folder.staging / _CONFIG_FILE).write_text(config_text, encoding="utf-8")
        if saved and outcome.model is not None:
            save_model(
                folder.staging / MODEL_FILE, replace(saved.with_model(outcome.model), caution=outcome.caution)
            )
        report = replace(
            outcome.report,
            title=f"{outcome.report.title}: {name}",
            sections=[*charts, *outcome.report.sections],
        )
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
    finishing = finished_tasks(pending, options.jobs, work.use_threads, options.scheduler, observer.advanced)
    with closing(finishing):
        for name, result in finishing:
            results[name] = result
            if not progress.wrap_up.is_set():  # a search that was cut short must not pass for a whole one
                store.save(name, result)
            observer.advanced(name, 1.0, "")
    return results
