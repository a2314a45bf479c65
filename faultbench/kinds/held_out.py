"""Nested cross-validation: the whole procedure on all rows, and again without each outer fold to score it.

Detection, isolation and regression differ only in how they train, and in what they say of held-out rows.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from faultbench.arrays import Bools, Ints
from faultbench.data.dataset import Dataset
from faultbench.kinds.experiment import Task, Trial, data_summary
from faultbench.selection.optimizers import SearchRecord

_ALL_ROWS = "all rows"


@dataclass(frozen=True, kw_only=True)
class Trained:
    """What the procedure gives on one set of rows. Each kind adds its `model`."""

    selected: Ints
    hyperparameters: dict[str, Any]
    seconds: dict[str, float]  # by stage, with names that end in _s
    record: SearchRecord | None = None  # None when there was nothing to search


@dataclass(frozen=True, kw_only=True)
class Fold:
    """Each kind adds what a model says of the fold's rows, which it never saw."""

    selected: Ints
    seconds: float = 0.0


@dataclass(frozen=True)
class HeldOutResults:
    config: Any
    data: Dataset
    full: Trained
    tests: list[Bools]  # the rows that each fold holds out
    folds: list[Any]

    def names(self, columns: Any) -> list[str]:
        return [self.data.names[column] for column in columns]

    @property
    def selected(self) -> list[str]:
        return self.names(self.full.selected)

    @cached_property
    def fold_of(self) -> Ints:
        return np.argmax(self.tests, axis=0)

    def pooled(self, by_fold: list[np.ndarray]) -> np.ndarray:
        """What each fold says of its rows, put back in row order."""
        return np.concatenate(by_fold)[np.argsort(np.argsort(self.fold_of, kind="stable"))]

    def of_folds(self, field: str) -> np.ndarray:
        return self.pooled([getattr(fold, field) for fold in self.folds])

    @cached_property
    def stability(self) -> dict[str, float]:
        """The share of outer folds that chose each variable; empty when nothing was chosen."""
        if not (self.folds and self.full.record) or self.config.optimizer.name == "none":
            return {}
        counts = Counter(dict.fromkeys(self.selected, 0))
        counts.update(name for fold in self.folds for name in self.names(fold.selected))
        return {name: count / len(self.folds) for name, count in counts.most_common()}

    def summary(self) -> dict[str, Any]:
        """The keys of result.json that these kinds share."""
        full, record = self.full, self.full.record
        return {
            "kind": self.config.kind,
            "data": data_summary(self.data),
            "selected_variables": self.selected,
            "hyperparameters": full.hyperparameters,
            "objective": record and record.objective,
            "search_error": record and record.error,
            "timing": full.seconds | {"held_out_s": sum(fold.seconds for fold in self.folds)},
        }

    def trial(self, held_out: float | None, seconds: float) -> Trial:
        trial = Trial(
            held_out, seconds, tuple(self.selected), self.full.hyperparameters, notes=self.data.notes
        )
        if (record := self.full.record) is None:
            return trial
        return replace(
            trial,
            objective=record.objective,
            search_error=record.error,
            loss=repr(getattr(self.config, "weights", None)),
            certified=record.certified,
            unique_evaluations=record.unique_evaluations,
            curve=record.best_by_iteration(self.config.optimizer.iterations),
        )


class HeldOutExperiment:
    """A kind sets these three to module-level functions, so that a task can run on any worker."""

    train: Callable[..., Trained]  # (rows, config, brief)
    score: Callable[..., Fold]  # (training rows, held-out rows, config, brief)
    take: Callable[[Any, Bools], Any]  # some of the rows, as one side of a fold

    def __init__(self, config: Any, rows: Any, tests: list[Bools], brief: bool) -> None:
        self.config, self.rows, self.tests, self.brief = config, rows, tests, brief

    def prepare(self, announce: Callable[[str], None]) -> None:
        pass

    def tasks(self) -> list[Task]:
        everything = Task(_ALL_ROWS, self.train, (self.rows, self.config, self.brief))
        return [everything, *self.fold_tasks("fold", self.config, self.brief)]

    def fold_tasks(self, title: str, config: Any, brief: bool) -> list[Task]:
        given = (self.score, self.take, self.rows, config, brief)
        return [
            Task(f"{title} {at}", _hold_out, (*given, test), self.score)
            for at, test in enumerate(self.tests, 1)
        ]

    def folds(self, done: Mapping[str, Any], title: str = "fold") -> list[Any]:
        return [done[f"{title} {at + 1}"] for at in range(len(self.tests))]

    def gathered(
        self, done: Mapping[str, Any], data: Dataset
    ) -> tuple[Any, Dataset, Any, list[Bools], list[Any]]:
        """The fields of HeldOutResults."""
        return self.config, data, done[_ALL_ROWS], self.tests, self.folds(done)


def tests_of(fold_of: Ints) -> list[Bools]:
    return [fold_of == fold for fold in range(fold_of.max() + 1)]


def _hold_out(
    score: Callable[..., Fold],
    take: Callable[[Any, Bools], Any],
    rows: Any,
    config: Any,
    brief: bool,
    test: Bools,
) -> Fold:
    began = time.perf_counter()
    fold = score(take(rows, ~test), take(rows, test), config, brief)
    return replace(fold, seconds=time.perf_counter() - began)
