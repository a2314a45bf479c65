"""Which rows are held out together. Groups, stretches of time and copies of a row are never parted."""

from dataclasses import replace

import numpy as np

from faultbench.arrays import Bools, Ints
from faultbench.config.regression import RegressionConfig
from faultbench.data.dataset import Dataset
from faultbench.data.prepare.variables import likely_time_column
from faultbench.evaluation.splits import ALIKE, block_folds, neighbours_are_alike
from faultbench.kinds.held_out import tests_of

_STRETCHES = 20  # stand for batches when rows are not shuffled


def with_copies_grouped(data: Dataset) -> Dataset:
    """A row that was exported twice would otherwise be scored by a model that had learnt it."""
    if data.groups is not None:
        return data
    assert data.target is not None
    rows = np.ascontiguousarray(np.column_stack([data.values, data.target]))
    distinct, codes = np.unique(rows.view(f"V{rows.strides[0]}").ravel(), return_inverse=True)
    return replace(data, groups=codes) if len(distinct) < len(data) else data


def folds_of(data: Dataset, folds: int, config: RegressionConfig) -> Ints:
    """Shuffled, or else blocks of neighbouring rows."""
    seed = config.seed if config.validation.shuffle else None
    return block_folds(np.zeros(len(data), int), folds, data.groups, seed)


def batches_of(data: Dataset, config: RegressionConfig) -> Ints | None:
    """Rows that are held out together, and so are nearer to each other than new rows will be."""
    if data.groups is not None or config.validation.shuffle:
        return data.groups
    return folds_of(data, _STRETCHES, config)


def held_out_rows(data: Dataset, config: RegressionConfig) -> list[Bools]:
    validation = config.validation
    if validation.splits is None:
        if not validation.outer_folds:
            return []
        return tests_of(folds_of(data, validation.outer_folds, config))
    unit_of = folds_of(data, len(data) if validation.shuffle else _STRETCHES, config)
    units = unit_of.max() + 1
    count, rng = max(round(units * validation.test_share), 1), np.random.default_rng(config.seed)
    return [np.isin(unit_of, rng.choice(units, count, replace=False)) for _ in range(validation.splits)]


def why_not_shuffled(data: Dataset) -> str | None:
    """For a table that does not say whether its rows have an order."""
    assert data.target is not None
    if time := likely_time_column(data.reading["not_variables"]):
        return f"The rows have times, in '{time}'"
    # Blocks of a table that is sorted by a column would each lie outside the range of the others.
    steps = np.diff(np.column_stack([data.values, data.target]), axis=0)
    is_sorted = ((steps > 0).any(axis=0) != (steps < 0).any(axis=0)).any()
    if data.groups is None and not is_sorted and neighbours_are_alike(data.values):
        return ALIKE
    return None
