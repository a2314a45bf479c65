"""The solver's memory and its layout of rows and folds, allocated once for a search, in bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.models.detector import FAR

_CACHE_BYTES = 200 * 2**20
_MAX_FREE = 1200
_SLACK = 8  # the unrolled loops read a little past a vector's end

# Rows of `vectors`. RISE and FALL are 0 where a multiplier can move that way, and SHUT where it cannot.
# The others are by member of the basis; PENDING is what its multiplier has moved since the reach was updated.
LOW, HIGH, RISE, FALL, SLOPE, ALONG, STEP, CHANGE, PENDING, OVERLAP = range(10)
# Rows of `ledger`. SLOT and PINNED are by row of data, OWNER by place in the cache, the rest by free row.
SLOT, PINNED, OWNER, FREE, FREE_SLOT, SHORTLIST, COUNTERS = range(7)
# Entries of ledger[COUNTERS]: rows computed so far, rows in the basis, and whether SMO has stalled.
LOADED, BASIS_SIZE, STALLED = range(3)


class Workspace(NamedTuple):
    cache: Floats  # rows of D
    vectors: Floats
    ledger: Ints
    basis: Floats
    block: Floats  # D among the members of the basis


def workspace(rows: int) -> Workspace:
    places = min(rows, max(16, _CACHE_BYTES // (8 * rows)))
    free = min(_MAX_FREE, rows if places == rows else places // 2)
    return Workspace(
        aligned(places, rows),
        aligned(10, rows + _SLACK),
        np.empty((7, rows + _SLACK), np.int64),
        aligned(free, free),
        aligned(free, free),
    )


def aligned(rows: int, columns: int) -> Floats:
    """Starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(rows * columns + 8)
    skip = -memory.ctypes.data // 8 % 8
    return memory[skip : skip + rows * columns].reshape(rows, columns)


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
    unseen, ceiling = np.zeros(plan.rows), np.inf
    for fold, (scores, _, _) in enumerate(folds):
        np.copyto(unseen, scores[: plan.rows], where=plan.fold_of == fold)
        ceiling = min(ceiling, scores[-1])
    return unseen, ceiling
