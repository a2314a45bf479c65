"""Which rows are held out together. Groups, stretches of time and copies of a row are never parted."""

from dataclasses import replace

import numpy as np

from faultbench.arrays import Bools, Ints
from faultbench.config.regression import Validation
from faultbench.datasets.dataset import Dataset
from faultbench.evaluation.folds import block_folds

_STRETCHES = 20  # that random splits of rows in time order draw from


def with_copies_grouped(data: Dataset) -> Dataset:
    """A row that was exported twice would otherwise be scored by a model that had learnt it."""
    if data.groups is not None or data.ordered:
        return data
    assert data.target is not None
    rows = np.ascontiguousarray(np.column_stack([data.values, data.target]))
    distinct, codes = np.unique(rows.view(f"V{rows.strides[0]}").ravel(), return_inverse=True)
    return replace(data, groups=codes) if len(distinct) < len(data) else data


def folds_of(data: Dataset, folds: int, seed: int) -> Ints:
    """Shuffled, or blocks of time when the rows are in time order."""
    return block_folds(np.zeros(len(data), int), folds, data.groups, None if data.ordered else seed)


def held_out_rows(data: Dataset, validation: Validation, seed: int) -> list[Bools]:
    if validation.splits is None:
        if not validation.outer_folds:
            return []
        fold_of = folds_of(data, validation.outer_folds, seed)
        return [fold_of == fold for fold in range(fold_of.max() + 1)]
    unit_of = folds_of(data, _STRETCHES if data.ordered else len(data), seed)
    units = unit_of.max() + 1
    count, rng = max(round(units * validation.test_share), 1), np.random.default_rng(seed)
    return [np.isin(unit_of, rng.choice(units, count, replace=False)) for _ in range(validation.splits)]
