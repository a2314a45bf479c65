"""The solver's memory: rows of the distance matrix D in a cache of bounded size, and the layout of folds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.compiled import allocation_free, compiled, inlined
from faultbench.features.kernels import Kernel
from faultbench.models.detector import FAR
from faultbench.models.vectorised import one_minus_exp

_CACHE_BYTES = 200 * 2**20
_MAX_FREE = 1200
_SLACK = 8  # the unrolled loops read a little past a vector's end

# Rows of `vectors`. RISE and FALL are 0 where a multiplier can move that way, and SHUT where it cannot.
# The others are by member of the basis; PENDING is what its multiplier has moved since the reach was updated.
LOW, HIGH, RISE, FALL, SLOPE, ALONG, STEP, PENDING, OVERLAP = range(9)
# Rows of `ledger`. SLOT and PINNED are by row of data, OWNER by place in the cache, the rest by free row.
SLOT, PINNED, OWNER, FREE, FREE_SLOT, SHORTLIST, COUNTERS = range(7)
# Entries of ledger[COUNTERS]: rows computed so far, rows in the basis, and whether SMO has stalled.
LOADED, BASIS_SIZE, STALLED = range(3)
LINEAR, RBF, POLY = 0, 1, 2
_FORMS = {"linear": LINEAR, "rbf": RBF, "poly": POLY}
_MANY_FEATURES, _FEW_ROWS = 64, 1024
NO_BASE = np.empty((0, 0))


class Workspace(NamedTuple):
    cache: Floats  # rows of D
    vectors: Floats
    ledger: Ints
    basis: Floats


def workspace(rows: int) -> Workspace:
    places = min(rows, max(16, _CACHE_BYTES // (8 * rows)))
    free = min(_MAX_FREE, rows if places == rows else places // 2)
    return Workspace(
        aligned(places, rows),
        aligned(9, rows + _SLACK),
        np.empty((7, rows + _SLACK), np.int64),
        aligned(free, free),
    )


def aligned(rows: int, columns: int) -> Floats:
    """Starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(rows * columns + 8)
    skip = -memory.ctypes.data // 8 % 8
    return memory[skip : skip + rows * columns].reshape(rows, columns)


_VECTOR = 8
_LANES = 16  # rows are padded to whole vector registers


class FoldPlan:
    """Rows laid out for the solver: normal rows by fold, then faults, then at least one row that is FAR out.

    One plan serves every candidate of a search, so that its work space is allocated once.
    """

    def __init__(self, is_fault: Bools, fold_of: Ints | None = None) -> None:
        self.order = np.lexsort((is_fault,) if fold_of is None else (fold_of, is_fault))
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
        self.fold_starts = np.searchsorted(self.fold_of[: self.normals], np.arange(self.folds + 1))
        self.space = workspace(self.width)
        self.state = aligned(max(self.folds, 2), self.width)  # b and its reach, or each fold's reach

    def columns(self, rows: Floats) -> Floats:
        """Variables x padded rows."""
        columns = np.full((rows.shape[1], self.width), FAR)
        columns[:, : self.rows] = rows[self.order].T
        return columns


class FoldScores(NamedTuple):
    scores: Floats  # of every row of the plan, up to a constant; valid until the next fold is asked for
    boundary: float  # the detector's own limit: R^2
    band: float  # scores closer than this cannot be told apart


def out_of_fold(folds: Iterator[FoldScores], plan: FoldPlan) -> tuple[Floats, float]:
    """Each row's score from the fold that held it out, in the plan's order, and the lowest ceiling."""
    unseen, ceiling = np.zeros(plan.rows), np.inf
    for fold, (scores, _, _) in enumerate(folds):
        np.copyto(unseen, scores[: plan.rows], where=plan.fold_of == fold)
        ceiling = min(ceiling, scores[-1])
    return unseen, ceiling


class Distances(NamedTuple):
    columns: Floats  # features x rows, so that one row of D is a few vector passes
    diagonal: Floats
    base: Floats  # inner products to add to those of `columns`; MDDM keeps here what all folds share
    form: int
    inverse_width: float  # 1 / s^2
    degree: int
    cache: Floats
    vectors: Floats
    ledger: Ints
    basis: Floats


def distances(
    kernel: Kernel, columns: Floats, space: Workspace, diagonal: Floats | None = None, base: Floats = NO_BASE
) -> Distances:
    """A new matrix, which takes over the work space from the last."""
    norms = _start(space.ledger, columns)
    if diagonal is None:
        diagonal = kernel.diagonal(columns.T) if kernel.name == "poly" else norms
    if len(columns) >= _MANY_FEATURES and columns.shape[1] <= _FEW_ROWS and not len(base):
        columns, base = columns[:0], columns.T @ columns  # BLAS makes all rows faster than we would a third
    return Distances(columns, diagonal, base, _FORMS[kernel.name], 1 / kernel.s**2, kernel.degree, *space)


@compiled
def _start(ledger: Ints, columns: Floats) -> Floats:
    """Empty the cache, and return each row's squared norm. A small search feels every call to NumPy."""
    norms = np.zeros(columns.shape[1])
    for j in range(ledger.shape[1]):
        ledger[SLOT, j] = -1
        ledger[PINNED, j] = ledger[COUNTERS, j] = 0
    for k in range(len(columns)):
        for j in range(len(norms)):
            norms[j] += columns[k, j] ** 2
    return norms


@allocation_free
def fill_row(d: Distances, i: int, out: Floats) -> None:
    """D[i, j] for the first len(out) rows j."""
    columns, diagonal, n = d.columns, d.diagonal, len(out)
    if len(d.base):
        for j in range(n):
            out[j] = d.base[i, j]
    else:
        for j in range(n):
            out[j] = 0.0
    last = len(columns) - 1
    for k0 in range(0, last + 1, 6):  # six features a pass: the loop is bound by loads and stores
        k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
        k4, k5 = min(k0 + 4, last), min(k0 + 5, last)
        x0, x1, x2 = columns[k0, i], columns[k1, i] * (k1 > k0), columns[k2, i] * (k2 > k1)
        x3, x4, x5 = columns[k3, i] * (k3 > k2), columns[k4, i] * (k4 > k3), columns[k5, i] * (k5 > k4)
        for j in range(n):
            first = x0 * columns[k0, j] + x1 * columns[k1, j] + x2 * columns[k2, j]
            out[j] += first + x3 * columns[k3, j] + x4 * columns[k4, j] + x5 * columns[k5, j]
    own, inverse_width = diagonal[i], d.inverse_width
    if d.form == POLY:
        for j in range(n):
            power = term = out[j] * inverse_width
            for _ in range(d.degree - 1):
                power += term + power * term
            out[j] = power
    if d.form == RBF:
        for j in range(n):
            out[j] = 2 * one_minus_exp(max(own + diagonal[j] - 2 * out[j], 0.0) * inverse_width)
    else:
        for j in range(n):
            out[j] = max(own + diagonal[j] - 2 * out[j], 0.0)
    if i < n:
        out[i] = 0.0


@allocation_free
def fill_rows(d: Distances, out: Floats) -> None:
    for i in range(len(out)):
        fill_row(d, i, out[i])


@allocation_free
def mean_distances(d: Distances, starts: Ints, out: Floats) -> None:
    """Folds x rows: the mean of D over the normal rows outside each fold, which begin at `starts`.

    That is the reach at C = 1/n. D is symmetric, so half of it is enough, and none of it is kept.
    """
    normals, row, total = starts[-1], d.vectors[SLOPE], d.vectors[STEP]
    out[:] = 0.0
    own = 0
    for i in range(out.shape[1]):
        earlier = min(i, normals)
        # A scalar tail would cost more than a few spare cells.
        fill_row(d, i, row[: -(-earlier // _VECTOR) * _VECTOR])
        for fold in range(len(out)):
            part, summed = row[starts[fold] : min(starts[fold + 1], earlier)], 0.0
            for j in range(len(part)):
                summed += part[j]
            out[fold, i] += summed
        while own < len(out) - 1 and i >= starts[own + 1]:
            own += 1
        for j in range(i if i < normals else 0):
            out[own, j] += row[j]
    total[:] = 0.0
    for fold in range(len(out)):
        for j in range(out.shape[1]):
            total[j] += out[fold, j]
    for fold in range(len(out)):
        share = 1 / (normals - starts[fold + 1] + starts[fold])
        for j in range(out.shape[1]):
            out[fold, j] = (total[j] - out[fold, j]) * share


@allocation_free
def _load_row(d: Distances, i: int) -> int:
    """The oldest row that is not pinned makes room."""
    ledger, places = d.ledger, len(d.cache)
    while True:
        loaded = ledger[COUNTERS, LOADED]
        ledger[COUNTERS, LOADED] += 1
        if loaded < places:
            slot = loaded
            break
        slot = loaded % places
        if not ledger[PINNED, ledger[OWNER, slot]]:
            ledger[SLOT, ledger[OWNER, slot]] = -1
            break
    ledger[OWNER, slot], ledger[SLOT, i] = i, slot
    fill_row(d, i, d.cache[slot])
    return slot


@inlined
def slot_of(d: Distances, i: int) -> int:
    """The place of row i in the cache, after computing it if need be."""
    slot = d.ledger[SLOT, i]
    return slot if slot >= 0 else _load_row(d, i)


@inlined
def add_row(d: Distances, i: int, weight: float, reach: Floats) -> None:
    cache, slot = d.cache, slot_of(d, i)
    for j in range(len(reach)):
        reach[j] += weight * cache[slot, j]
