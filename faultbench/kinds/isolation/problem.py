"""Rows with their classes, and the ways to split and sample them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, starts_of, stretches
from faultbench.data.dataset import Dataset
from faultbench.data.labels import label_counts
from faultbench.data.names import natural_order
from faultbench.evaluation.splits import block_folds, outer_folds, with_restarts
from faultbench.features.cleaning import without_outliers
from faultbench.features.corrections import Compass

_ONSET_SHARE = 0.1  # the first row after a change of class weighs this share of a usual episode
_LEAVING_WEIGHT = 5


@dataclass(frozen=True)
class Problem:
    data: Dataset
    labels: tuple[str, ...]
    has_normal: bool  # all normal labels are then one class, the first
    classes: Ints

    @classmethod
    def of(cls, data: Dataset) -> Self:
        assert data.labels is not None
        has_normal = bool(data.is_fault.any())
        is_fault = data.is_fault if has_normal else np.ones(len(data), bool)
        faults, codes = np.unique(data.labels[is_fault], return_inverse=True)
        order = sorted(range(len(faults)), key=lambda code: natural_order(str(faults[code])))
        classes = np.zeros(len(data), np.int64)
        classes[is_fault] = np.argsort(order)[codes] + has_normal
        normal = list(label_counts(data.labels[~is_fault]))[:1]
        return cls(data, (*normal, *faults[order].tolist()), has_normal, classes)

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, kept: Bools) -> Self:
        """Windows start afresh after each gap, so that none reaches into the rows left out."""
        data = with_restarts(self.data, kept) if self.data.ordered else self.data.take(kept)
        return replace(self, data=data, classes=self.classes[kept])

    def cleaned(self, compass: Compass) -> Self:
        """To learn from: with the angles unrolled, and without the outliers of normal rows."""
        values = compass.apply(self.data.values)
        if self.has_normal:
            values = without_outliers(values, self.data.is_fault)
        return replace(self, data=replace(self.data, values=values))

    @cached_property
    def conditions(self) -> Ints:
        """The columns that explain the others, and never count for a fault themselves."""
        return np.flatnonzero(np.isin(self.data.names, self.data.conditions))

    @cached_property
    def starts(self) -> Bools:
        """Where a sequence begins."""
        return starts_of(self.data.sequences, len(self))

    @cached_property
    def episodes(self) -> list[slice]:
        """The runs of one class."""
        return stretches(self.starts.cumsum() * len(self.labels) + self.classes, len(self))

    @cached_property
    def fault_length(self) -> float:
        """Of the usual fault episode, in rows."""
        lengths = [
            run.stop - run.start for run in self.episodes if self.classes[run.start] >= self.has_normal
        ]
        return float(np.median(lengths)) if lengths else 0.0

    def settled(self, memory: int) -> Bools:
        """The normal rows with no fault in the `memory` before them; all rows if none is normal."""
        normal = self.classes == 0
        if not (self.has_normal and normal.any()):
            return np.ones(len(self), bool)
        settled = normal.copy()
        for run in self.episodes if memory else ():
            if not self.starts[run.start]:
                settled[run.start : min(run.start + memory, run.stop)] = False
        return settled if 4 * settled.sum() >= normal.sum() else normal

    def folds(self, count: int, seed: int | None) -> Ints:
        """Ordered rows go by whole sequences, stretches of time or faults, if each class is still learnt."""
        data = self.data
        if data.ordered and seed is None and data.groups is None:
            by_sequence = block_folds(np.zeros(len(self)), count, self.starts.cumsum())
            in_time = (
                outer_folds(data, count) if self.has_normal else np.arange(len(self)) * count // len(self)
            )
            by_episode = block_folds(self.classes, count, self._episode_numbers())
            for fold_of in (by_sequence, in_time, by_episode):
                if fold_of is not None and self._teaches_all(fold_of):
                    return fold_of
        return block_folds(self.classes, count, data.groups, seed)

    def sample(self, most: int, window: int) -> Ints:
        """About `most` rows. Rare classes keep theirs, and so do the brief moments that decide delays and
        false alarms: where the class changes, and where that change leaves the longest window."""
        if len(self) <= most:
            return np.arange(len(self))
        weights, rng, chosen = np.ones(len(self)), np.random.default_rng(0), []
        for run in self.episodes if self.data.ordered else ():
            since = np.arange(run.stop - run.start)
            weights[run] += _ONSET_SHARE * self.fault_length / (1 + since)
            weights[run] += _LEAVING_WEIGHT * ((window <= since) & (since < 1.25 * window))
        for code in np.unique(self.classes):
            own = np.flatnonzero(self.classes == code)
            quota = max(len(own) * most // len(self), most // (2 * len(self.labels)), 1)
            chosen.append(own if len(own) <= quota else own[_spread(weights[own], quota, rng)])
        return np.sort(np.concatenate(chosen))

    def _episode_numbers(self) -> Ints:
        return np.repeat(np.arange(len(self.episodes)), [run.stop - run.start for run in self.episodes])

    def _teaches_all(self, fold_of: Ints) -> bool:
        counts = np.zeros((len(self.labels), fold_of.max() + 1))
        np.add.at(counts, (self.classes, fold_of), 1)
        return bool((counts.max(axis=1) <= 0.75 * counts.sum(axis=1)).all())


def _spread(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """One draw from each of `count` stretches of equal weight."""
    edges = weights.cumsum()
    return np.unique(np.searchsorted(edges, (np.arange(count) + rng.random(count)) * edges[-1] / count))
