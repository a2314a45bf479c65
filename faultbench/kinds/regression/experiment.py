"""The regression experiment: whether it can run, which rows are held out together, and its tasks."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from faultbench.arrays import LARGEST, Bools
from faultbench.config.regression import RegressionConfig, Regressor
from faultbench.data.dataset import Dataset
from faultbench.data.names import folded, require_columns
from faultbench.data.prepare.variables import likely_time_column
from faultbench.errors import InputError
from faultbench.evaluation.splits import ALIKE, blocks_note, neighbours_are_alike
from faultbench.features.cleaning import without_error_codes
from faultbench.features.encoding import Transform, can_take
from faultbench.kinds.constraints import with_constraints_settled
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.held_out import HeldOutExperiment, tests_of
from faultbench.kinds.regression.report import build_report, caution
from faultbench.kinds.regression.results import Results
from faultbench.kinds.regression.training import STRETCHES, folds_of, grids_of, score_fold, train
from faultbench.models.regressors import load_regressors
from faultbench.wording import quoted

_FEWEST_ROWS = 20


class RegressionExperiment(HeldOutExperiment):
    train, score, take = staticmethod(train), staticmethod(score_fold), staticmethod(Dataset.take)
    use_threads = True

    def __init__(self, config: RegressionConfig, data: Dataset, brief: bool = False) -> None:
        super().__init__(*checked(config, data), brief)
        if brief and not self.tests:
            raise InputError("validation.outer_folds is 0, so there is no error to compare models by.")
        self._rivals = {
            f"{rival.title} (rival)" if rival.title == config.model.title else rival.title: rival
            for rival in ([] if brief else config.rivals)
        }

    def prepare(self, announce: Callable[[str], None]) -> None:
        load_regressors(announce)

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
        trial = results.trial(results.models["rmse"][0], results.full.seconds["search_s"])
        return replace(trial, split_errors=dict(zip(keys, errors, strict=True)), overlap=results.overlap)

    def _results(self, done: Mapping[str, Any]) -> Results:
        rivals = {title: self.folds(done, f"{title}, split") for title in self._rivals}
        return Results(*self.gathered(done, self.rows), {self.config.model.title: self.folds(done)} | rivals)


def checked(config: RegressionConfig, data: Dataset) -> tuple[RegressionConfig, Dataset, list[Bools]]:
    """Also returns the held-out rows of each split."""
    data = without_error_codes(data, config.target)
    require_usable_target(data, config.target)
    if len(data) < _FEWEST_ROWS:
        raise InputError(
            f"{data.source} has {len(data)} usable rows; a regression needs {_FEWEST_ROWS} or more."
        )
    if not (np.fmin.reduce(data.values) < np.fmax.reduce(data.values)).any():
        raise InputError(
            f"{data.source} has no input that varies, to predict '{config.target}' from. "
            "Check dataset.ignore and dataset.variables, or run `faultbench inspect` on it."
        )
    notes = [*data.notes, *_learner_notes(config.model, len(data))]
    if (shuffle := config.validation.shuffle) is None:
        reason = why_not_shuffled(data) if config.dataset.ordered is None and not data.ordered else None
        shuffle = not (data.ordered or reason)
        notes += [blocks_note(reason)] if reason else []
    filled = {
        "transforms": _transforms(config, data),
        "validation": config.validation.model_copy(update={"shuffle": shuffle}),
    }
    config = with_constraints_settled(config, data).model_copy(update=filled)
    data = replace(data, notes=tuple(notes))
    data = with_copies_grouped(data) if shuffle else data
    tests = held_out_rows(data, config)
    for training in [~test for test in tests] or [np.ones(len(data), bool)]:
        if training.sum() < _FEWEST_ROWS // 2 or (
            data.groups is not None and not np.ptp(data.groups[training])
        ):
            raise InputError(
                f"{data.source}: a split leaves too little to train on; it takes {_FEWEST_ROWS // 2} rows "
                "from 2 groups. Add data, or choose a dataset.group with more values."
            )
    return config, data, tests


def require_usable_target(data: Dataset, name: str) -> None:
    assert data.target is not None
    if data.target.min() == data.target.max():
        raise InputError(
            f"{data.source}: '{name}' is always {data.target[0]:g}, so there is nothing to predict. "
            "Check dataset.target."
        )
    if (largest := np.abs(data.target).max()) > LARGEST:
        raise InputError(
            f"{data.source}: '{name}' reaches {largest:g}. If that is an error code, list it in "
            "dataset.missing."
        )


def _transforms(config: RegressionConfig, data: Dataset) -> dict[str, Transform]:
    """Under the table's own spelling of each name."""
    assert data.target is not None
    found = {}
    for given, transform in config.transforms.items():
        if folded(given) == folded(config.target):
            name, values = config.target, data.target
        else:
            [name] = require_columns([given], [*data.names, config.target], f"transforms: {data.source}")
            values = data.values[:, data.names.index(name)]
        if name in data.levels and transform != "none":
            raise InputError(f"transforms: '{name}' holds text, which has no {transform}. Remove it there.")
        if not can_take(transform, values):
            remedy = "Use log1p or sqrt" if np.nanmin(values) == 0 else "Remove the transform"
            raise InputError(
                f"transforms: '{name}' goes down to {np.nanmin(values):g} in {data.source}, which has no "
                f"{transform}. {remedy}, or list that value in dataset.missing."
            )
        found[name] = transform
    return found


def _learner_notes(block: Regressor, rows: int) -> list[str]:
    learner, notes = block.learner, []
    used = {"name", "label", *(grids_of(learner, block, rows, 1.0) if learner else ())}
    if unused := [key for key in block.model_dump(exclude_defaults=True) if key not in used]:
        notes.append(f"The {block.name} model does not use {quoted(unused)}; check model.name.")
    if learner and learner.max_rows and rows > learner.max_rows:
        notes.append(f"{block.name} is fitted on an even sample of {learner.max_rows:,} rows.")
    return notes


def with_copies_grouped(data: Dataset) -> Dataset:
    """A row that was exported twice would otherwise be scored by a model that had learnt it."""
    if data.groups is not None:
        return data
    assert data.target is not None
    rows = np.ascontiguousarray(np.column_stack([data.values, data.target]))
    distinct, codes = np.unique(rows.view(f"V{rows.strides[0]}").ravel(), return_inverse=True)
    return replace(data, groups=codes) if len(distinct) < len(data) else data


def held_out_rows(data: Dataset, config: RegressionConfig) -> list[Bools]:
    validation = config.validation
    if validation.splits is None:
        if not validation.outer_folds:
            return []
        return tests_of(folds_of(data, validation.outer_folds, config))
    unit_of = folds_of(data, len(data) if validation.shuffle else STRETCHES, config)
    units = unit_of.max() + 1
    count, rng = max(round(units * validation.test_share), 1), np.random.default_rng(config.seed)
    return [np.isin(unit_of, rng.choice(units, count, replace=False)) for _ in range(validation.splits)]


def why_not_shuffled(data: Dataset) -> str | None:
    """For a table that does not say whether its rows have an order."""
    assert data.target is not None
    if time := likely_time_column(data.reading["not_variables"]):
        return f"The rows have times, in '{time}'"
    if data.groups is not None:
        return None
    steps = np.diff(np.column_stack([data.values, data.target]), axis=0)
    rises, falls = np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)
    moves_one_way = np.abs(rises - falls)[np.minimum(rises, falls) == 0].max(initial=0)
    # Blocks of a table that is sorted by a column would each lie outside the range of the others.
    if moves_one_way >= STRETCHES:
        return None
    # A few such moves may be a setting that was changed in a record, or a factor of a designed experiment.
    # Only in a record are the columns that move all the time like their neighbours too.
    judged = data.values[:, 2 * (rises + falls)[:-1] > len(steps)] if moves_one_way else data.values
    return ALIKE if judged.size and neighbours_are_alike(judged) else None
