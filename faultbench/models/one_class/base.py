"""What every detector offers: one fit, and the scores of each fold of a cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.models.one_class.scorers import Scorer
from faultbench.models.one_class.solvers.workspace import aligned, workspace

FAR = 1e4  # in standard deviations; every limit stays below the score of a row this far out
_LANES = 16  # rows are padded to whole vector registers


class FoldPlan:
    """Rows laid out for the solver: normal rows, then faults, then at least one row that is FAR out.

    One plan serves every candidate of a search, so that its work space is allocated once.
    """

    def __init__(self, is_fault: Bools, fold_of: Ints | None = None) -> None:
        self.order = np.argsort(is_fault, kind="stable")
        self.rows = len(is_fault)
        self.faults = int(is_fault.sum())
        self.normals = self.rows - self.faults
        self.width = (self.rows // _LANES + 1) * _LANES
        # Without folds there is one pass, and it holds nothing out.
        self.fold_of = np.full(self.rows, -1) if fold_of is None else fold_of[self.order]
        self.folds = max(int(self.fold_of.max()) + 1, 1)
        # +1 for a normal training row, -1 for a training fault, 0 for a row that is only scored
        self.roles = np.zeros((self.folds, self.width))
        self.roles[:, : self.rows] = self.fold_of != np.arange(self.folds)[:, None]
        self.roles[:, self.normals :] *= -1
        self.training_normals: list[int] = (self.roles > 0).sum(axis=1).tolist()
        self.least_bounds = 1 / np.array(self.training_normals)
        self.space = workspace(self.width)
        self.state = aligned(2, self.width)  # the multipliers, and their reach

    def columns(self, rows: Floats) -> Floats:
        """Variables x padded rows."""
        columns = np.full((rows.shape[1], self.width), FAR)
        columns[:, : self.rows] = rows[self.order].T
        return columns


class FoldScores(NamedTuple):
    scores: Floats  # of every row of the plan, up to a constant; valid until the next fold is asked for
    boundary: float  # the detector's own limit: R^2, or 1 for the classical limits
    band: float  # scores closer than this cannot be told apart


def out_of_fold(folds: Iterator[FoldScores], plan: FoldPlan) -> tuple[Floats, float]:
    """Each row's score from the fold that held it out, in the plan's order, and the lowest ceiling."""
    fresh, ceiling = np.zeros(plan.rows), np.inf
    for fold, (scores, _, _) in enumerate(folds):
        np.copyto(fresh, scores[: plan.rows], where=plan.fold_of == fold)
        ceiling = min(ceiling, scores[-1])
    return fresh, ceiling


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    boundary: float
    band: float = 0.0
    offset: float = 0.0  # score + offset is comparable between fits on nearly the same rows
    used: dict[str, float] = field(default_factory=dict)  # hyperparameters as they took effect


class Detector(Protocol):
    def fit(self, rows: Floats, is_fault: Bools) -> Fit: ...

    def fold_scores(self, columns: Floats, plan: FoldPlan) -> Iterator[FoldScores]: ...
