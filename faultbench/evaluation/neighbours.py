"""Whether rows that state no order still come in runs, as those of one batch, coil or alloy do."""

import numpy as np

from faultbench.arrays import Floats
from faultbench.datasets.dataset import Dataset
from faultbench.preprocess.scaling import Scaler

ALIKE = "Neighbouring rows are much alike, as if from one batch"
_ROWS_JUDGED = 5000


def neighbours_are_alike(values: Floats) -> bool:
    """Of independent rows, the mean squared step is twice the variance."""
    values = values[:_ROWS_JUDGED]
    scaled = Scaler.fit(values).apply(values)
    variance, steps = scaled.var(axis=0), (np.diff(scaled, axis=0) ** 2).mean(axis=0)
    return bool(np.sum(steps < 0.6 * variance) > np.sum(variance > 0) / 2)


def blocks_note(reason: str) -> str:
    return (
        f"{reason}, so whole blocks of them are held out, and the error is that on new batches. For the "
        "lower error on more rows from the same batches, set validation.shuffle: true."
    )


def notes_on_blocks(data: Dataset, shuffle: bool) -> list[str]:
    """For labelled rows, which go to folds in blocks unless told otherwise."""
    if shuffle or data.ordered or data.groups is not None:
        return []
    strata = data.is_fault if data.labels is None else data.labels
    values, counts = np.unique(strata, return_counts=True)
    commonest = data.values[strata == values[counts.argmax()]]
    return [blocks_note(ALIKE)] if len(commonest) > 2 and neighbours_are_alike(commonest) else []
