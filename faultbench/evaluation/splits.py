"""Folds as blocks of rows. On process data neighbours are alike, so shuffled folds flatter a model."""

from dataclasses import replace

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, stretches
from faultbench.data.dataset import Dataset
from faultbench.features.scaling import Scaler

ALIKE = "Neighbouring rows are much alike, as if from one batch"
_ROWS_JUDGED = 5000


def block_folds(strata: np.ndarray, folds: int, groups: Ints | None = None, seed: int | None = None) -> Ints:
    """The rows of each stratum, in file order, go to fold floor(rank * folds / count).

    A group is never split, and counts under its rarest stratum. A seed shuffles the order first.
    Folds are numbered without gaps, so there may be fewer than asked for.
    """
    codes = np.unique(strata, return_inverse=True)[1]
    unit_of = np.arange(len(codes)) if groups is None else _in_order_of_appearance(groups)
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    stratum_of = np.full(unit_of.max() + 1, len(rarity))
    np.minimum.at(stratum_of, unit_of, rarity[codes])
    order = (
        np.arange(len(stratum_of))
        if seed is None
        else np.random.default_rng(seed).permutation(len(stratum_of))
    )
    fold_of = np.empty(len(order), np.int64)
    for stratum in np.unique(stratum_of):
        units = order[stratum_of[order] == stratum]
        fold_of[units] = np.arange(len(units)) * folds // len(units)
    return np.unique(fold_of, return_inverse=True)[1][unit_of]


def label_folds(data: Dataset, folds: int, seed: int | None = None, least: int = 1) -> Ints | None:
    """Blocks by label that leave `least` rows of each class to train on; None if there are none such."""
    if data.is_fault.any():
        folds = min(folds, int(data.is_fault.sum()), int((~data.is_fault).sum()))
    # Many rare labels would all start in the first fold; they then count as one.
    for strata in (data.is_fault if data.labels is None else data.labels, data.is_fault):
        fold_of = block_folds(strata, folds, data.groups, seed)
        if _trains_on_both(fold_of, data, least):
            return fold_of
    return None


def outer_folds(data: Dataset, folds: int, seed: int | None = None) -> Ints | None:
    """For ordered rows, blocks of time; blocks by label would put single faults side by side."""
    if data.ordered and seed is None and data.groups is None:
        evenly = np.arange(len(data)) * min(folds, len(data)) // len(data)
        whole = evenly.copy()
        for episode in fault_episodes(data):
            whole[episode] = evenly[(episode.start + episode.stop) // 2]
        for fold_of in (np.unique(whole, return_inverse=True)[1], evenly):
            if _trains_on_both(fold_of, data, least=2, share=0.25):
                return fold_of
    return label_folds(data, folds, seed, least=2)


def fault_episodes(data: Dataset) -> list[slice]:
    """The runs of fault rows; a new sequence ends a run."""
    codes = data.is_fault + (0 if data.sequences is None else 2 * data.sequences)
    return [run for run in stretches(codes, len(data)) if data.is_fault[run.start]]


def with_restarts(data: Dataset, kept: Bools) -> Dataset:
    """The kept rows, with a new sequence after each gap, so that no filter takes the leap for a fault."""
    starts = np.append(True, ~kept[:-1])
    if data.sequences is not None:
        starts[1:] |= data.sequences[1:] != data.sequences[:-1]
    return replace(data, sequences=starts.cumsum()).take(kept)


def _trains_on_both(fold_of: Ints, data: Dataset, least: int, share: float = 0.0) -> bool:
    for members in (data.is_fault, ~data.is_fault):
        if count := members.sum():
            if count - np.bincount(fold_of[members]).max() < max(least, share * count):
                return False
            if data.groups is not None:
                firsts = np.unique(data.groups[members], return_index=True)[1]
                if len(firsts) - np.bincount(fold_of[members][firsts]).max() < least:
                    return False
    return True


def _in_order_of_appearance(groups: Ints) -> Ints:
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def neighbours_are_alike(values: Floats) -> bool:
    """Of independent rows, the mean squared step is twice the variance."""
    values = values[:_ROWS_JUDGED]
    scaled = Scaler.fit(values).transform(values)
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
