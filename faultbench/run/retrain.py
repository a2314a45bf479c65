"""Run a model's config again with more rows."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd

from faultbench.arrays import Bools
from faultbench.config.common import BaseConfig
from faultbench.config.loader import load_config
from faultbench.data.dataset import Dataset
from faultbench.data.names import match_columns
from faultbench.data.prepare.files import data_files
from faultbench.data.prepare.periods import OUTSIDE
from faultbench.data.prepare.row_labels import NORMAL
from faultbench.data.read.sources import source_name
from faultbench.data.rows import Rows
from faultbench.data.spec import DataFile, DatasetSpec
from faultbench.errors import InputError
from faultbench.evaluation.baseline import end_of
from faultbench.kinds.experiment import Outcome
from faultbench.run import old_and_new, runner
from faultbench.storage.model_file import SavedModel, load_model, model_file
from faultbench.storage.results_folder import SUMMARY, digest_of
from faultbench.wording import counted


def retrain(
    model: Path,
    source: Path,
    period: dict[str, str | None],
    overrides: Sequence[str],
    options: runner.Options,
) -> runner.Finished:
    """`period` holds the `from` and `to` of the rows of `source` to add."""
    old, folder = load_model(model), model_file(model).parent
    if not (folder / runner.CONFIG_FILE).is_file():
        raise InputError(
            f"{folder} has no {runner.CONFIG_FILE}. Give the results folder that `faultbench run` wrote."
        )
    config = load_config(folder / runner.CONFIG_FILE, overrides)
    if config.dataset.builtin:
        raise InputError(f"{model} was trained on a built-in set, to which no rows can be added.")
    if not (source.is_file() or (old.dataset.tag_files and source.is_dir())):
        raise InputError(f"{source}: no such file. Give the path of a data file.")
    out = options.out or _next_folder(folder)
    options = replace(options, out=out, replace=options.replace or out.resolve() == folder.resolve())
    notes: list[str] = []
    config, known = _as_trained(config, old, folder, notes)
    with closing(Rows(source, old.dataset, layouts=old.layouts, conventions=old.conventions)) as rows:
        label = _label_for(rows, config.dataset, old, notes)
        config = _without_further_columns(config, known, rows)
    with _kept_in(out, source) as copy:
        entry = DataFile.model_validate({"path": copy, "label": label, **period})
        config, data, added = _with_rows_added(config, known, entry, notes)

    try:
        lines = old_and_new.compared(config, old, data, added, source, options)
    except InputError as error:
        lines = []
        notes.append(f"The two models could not be compared: {error}")

    def with_comparison(outcome: Outcome) -> Outcome:
        answer = [
            *old_and_new.verdict(lines),
            f"Added {counted(int(added.sum()), 'row')} from {source.name}.",
        ]
        # The copy goes by DATA's name, and the answer says which of its rows count.
        said = (note.replace(source_name(copy), source.name) for note in outcome.report.notes)
        kept = "in earlier/" if out.resolve() == folder.resolve() else f"in {folder}"
        report = replace(
            outcome.report,
            answer=[*answer, f"The old model is kept {kept}.", *outcome.report.answer],
            sections=[*old_and_new.sections(lines), *outcome.report.sections],
            notes=[*notes, *dict.fromkeys(note for note in said if OUTSIDE not in note)],
        )
        summary = {"old_model": str(model), "added_rows": int(added.sum()), "old_and_new": lines}
        return replace(outcome, summary=outcome.summary | {"retrain": summary}, report=report)

    return runner.train(config, out.resolve().name, options, data, with_comparison)


@contextmanager
def _kept_in(out: Path, source: Path) -> Iterator[Path]:
    """A copy, so that the config gives this model again after tonight's export has replaced the file."""
    files = [entry.path for entry in data_files(DatasetSpec(path=source))]  # a folder holds one for each tag
    digest = hashlib.sha256(repr([(file.name, digest_of(file)) for file in files]).encode()).hexdigest()
    kept = (out / "added" / digest[:12]).absolute()
    copy = kept / source.name if source.is_file() else kept
    if copy.exists():
        yield copy
        return
    (partial := kept.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, partial / file.name)
    try:
        partial.replace(kept)
        yield copy
    except InputError:
        shutil.rmtree(kept)
        with suppress(OSError):
            for folder in kept.parents[:2]:
                folder.rmdir()
        raise


def _next_folder(folder: Path) -> Path:
    folder = folder if folder.name not in ("", "..") else folder.resolve()
    name = re.sub(r"_retrained(_\d+)?$", "", folder.name) + "_retrained"
    folders = map(folder.with_name, chain([name], (f"{name}_{number}" for number in count(2))))
    return next(path for path in folders if not model_file(path).is_file())


def _with_files(config: BaseConfig, files: list[DataFile], **keys: None) -> BaseConfig:
    return config.model_copy(update={"dataset": config.dataset.model_copy(update={"path": files, **keys})})


def _as_trained(
    config: BaseConfig, old: SavedModel, folder: Path, notes: list[str]
) -> tuple[BaseConfig, Dataset]:
    """The config with each file's period on its own entry, and the rows that the model knows."""
    spec, keys = config.dataset, ("from_", "to", "faults_from_row")
    files = [
        entry.model_copy(update={key: getattr(entry, key) or getattr(spec, key) for key in keys})
        for entry in data_files(spec)
    ]
    if lost := next((entry.path for entry in files if not entry.path.exists()), None):
        raise InputError(
            f"The model learnt from {lost}, which is gone. Give its place with --set dataset.path=FILE."
        )
    config = _with_files(config, files, **dict.fromkeys(keys))
    data = runner.training_rows(config)
    trained = json.loads((folder / SUMMARY).read_bytes())["data"] if (folder / SUMMARY).is_file() else {}
    if trained.get("rows", len(data)) >= len(data):
        return config, data
    # A log has grown since. Its later rows, faults and all, must not slip in unasked.
    if end := max((baseline.end for baseline in old.baselines.values()), default=""):
        config = _with_files(config, [entry.model_copy(update={"to": entry.to or end}) for entry in files])
        return config, runner.training_rows(config)
    notes.append(f"{data.source} has grown since the model was trained, and all of its rows are learnt from.")
    return config, data.take(np.arange(trained["rows"]))


def _without_further_columns(config: BaseConfig, known: Dataset, rows: Rows) -> BaseConfig:
    """As in `monitor`, a column that only the new rows have is not used."""
    spec = known.spec or config.dataset
    had = [*known.names, *known.conventions.variables, *known.reading["not_variables"], *spec.columns_named()]
    further = set(rows.columns) - set(match_columns(had, rows.columns).values())
    ignore = [*config.dataset.ignore, *sorted(further)]
    return config.model_copy(update={"dataset": config.dataset.model_copy(update={"ignore": ignore})})


def _label_for(rows: Rows, spec: DatasetSpec, old: SavedModel, notes: list[str]) -> str | None:
    """The label that all added rows get, if the config needs one and they have none."""
    labelled = (
        spec.label or spec.label_columns or any(one.label or one.faults_from_row for one in data_files(spec))
    )
    if not labelled or rows.label_columns:
        return None
    if not old.model.has_normal:
        raise InputError(
            f"{rows.source} has no labels, and this model has no normal class to add its rows to."
        )
    notes.append(f"{rows.source} has no labels, so its rows are taken for normal.")
    return (spec.normal or [NORMAL])[0]


def _with_rows_added(
    config: BaseConfig, known: Dataset, entry: DataFile, notes: list[str]
) -> tuple[BaseConfig, Dataset, Bools]:
    """Also which rows are new. One that came twice could be on both sides of a fold."""
    files = data_files(config.dataset)

    def tried(files: list[DataFile]) -> tuple[BaseConfig, Dataset, Bools]:
        data = runner.training_rows(longer := _with_files(config, files))
        names = [name for name in data.names if name in known.names]
        hashes = (_row_hashes(rows, names) for rows in (data, known))
        return longer, data, ~np.isin(*hashes)

    longer, data, added = tried([*files, entry])
    if not added.any():
        raise InputError(
            f"{entry.path.name} adds no rows that the model has not learnt from. Check --from and --to."
        )
    if (repeated := len(data) - int(added.sum()) - len(known)) <= 0:
        return longer, data, added
    if (
        data.time is not None
        and data.time.dtype.kind == "M"
        and data.time[added].min() >= data.time[~added].max()
    ):
        return tried([*files, entry.model_copy(update={"from_": end_of(known)})])
    if repeated >= len(known) and not entry.label:
        return tried([entry])
    notes.append(
        f"{entry.path.name} repeats {counted(repeated, 'row')} of the earlier data, which count twice."
    )
    return longer, data, added


def _row_hashes(data: Dataset, names: list[str]) -> pd.Series:
    columns = names if data.time is None else [*names, "(time)"]
    return pd.util.hash_pandas_object(old_and_new.wide_table(data)[columns], index=False)
