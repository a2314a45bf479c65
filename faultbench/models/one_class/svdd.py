"""Support vector data description with negative examples (Tax and Duin, 2004)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.errors import InputError
from faultbench.features.kernels import Kernel
from faultbench.models.detector import Fit
from faultbench.models.one_class.scorers import Sphere
from faultbench.models.one_class.solvers import smo
from faultbench.models.one_class.solvers.distances import Distances, FoldPlan, FoldScores, distances
from faultbench.models.one_class.solvers.pivoted_cholesky import pivoted_cholesky

Solver = Literal["smo", "osqp"]
_FEW = 100


def usable_bound(C: float, normals: int) -> float:
    """Below 1/n the multipliers could not sum to 1."""
    return max(C, 1 / normals)


def solve_dual(
    solver: Solver,
    d: Distances,
    role: Floats,
    C1: float,
    C2: float,
    b: Floats,
    reach: Floats,
    tolerance: float,
) -> FoldScores:
    """Solve in place, with b in [0, C1] where the role is positive and in [-C2, 0] where it is negative."""
    if solver == "smo":
        return FoldScores(reach, *smo.solve(d, role, C1, C2, b, reach, tolerance))
    if find_spec("osqp") is None:
        raise InputError("classifier.solver: osqp is not installed. Run `pip install osqp`, or use smo.")
    from faultbench.models.one_class.solvers import osqp

    return FoldScores(reach, *osqp.solve(d, np.minimum(role, 0) * C2, np.maximum(role, 0) * C1, b, reach))


def _fewer_vectors(kernel: Kernel, vectors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The same centre from a few of the vectors, where they span the rest. Scoring is that much faster."""
    if len(vectors) < 2 * _FEW or weights.min() < 0:  # weights of both signs would cancel, and lose digits
        return vectors, weights
    plan = FoldPlan(np.zeros(len(vectors), bool))
    factor, pivots = np.empty((_FEW, plan.width)), np.empty(_FEW, np.int64)
    d = distances(kernel, plan.columns(vectors), plan.space)
    rank, spanned = pivoted_cholesky(d, plan.rows, 1e-13, factor, pivots, np.empty(plan.width))
    if not spanned:
        return vectors, weights
    shares = np.linalg.solve(np.triu(factor[:rank, pivots[:rank]]), factor[:rank, : plan.rows] @ weights)
    return vectors[[0, *pivots[:rank]]], np.append(1 - shares.sum(), shares)


@dataclass(frozen=True)
class Svdd:
    """Minimises b'Kb - sum(b_i K_ii) with sum(b) = 1, 0 <= b_i <= max(C, 1/n) for the n normal rows, and
    -C2 <= b_i <= 0 for faults. The score is the squared distance to the centre, sum(b_i phi(x_i))."""

    kernel: Kernel = field(default_factory=Kernel)
    C: float = 0.1
    C2: float | None = None
    solver: Solver = "smo"

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        plan = FoldPlan(is_fault)
        b = np.zeros(plan.width)
        reach, boundary, band = next(self._solve(plan.columns(rows), plan, b, smo.FIT_TOLERANCE))
        support = np.flatnonzero(b)
        offset = float(b @ reach / 2)
        vectors, weights = rows[plan.order[support]], b[support]
        if self.kernel.name == "linear":  # the centre is a point, so one vector scores as well as many
            scorer = Sphere(self.kernel, (weights @ vectors)[None], np.ones(1), 0.0)
        else:
            scorer = Sphere(self.kernel, *_fewer_vectors(self.kernel, vectors, weights), offset)
        used = {"C_used": usable_bound(self.C, plan.normals)}
        return Fit(scorer, boundary - offset, band, offset, used, levels_off=True)

    def fold_scores(self, columns: Floats, plan: FoldPlan) -> Iterator[FoldScores]:
        return self._solve(columns, plan, np.zeros(plan.width), smo.SEARCH_TOLERANCE)

    def _solve(self, columns: Floats, plan: FoldPlan, b: Floats, tolerance: float) -> Iterator[FoldScores]:
        d, reach = distances(self.kernel, columns, plan.space), np.zeros(plan.width)
        C2 = float(self.C2 or self.C)
        for role, normals in zip(plan.roles, plan.training_normals, strict=True):
            yield solve_dual(
                self.solver, d, role, float(usable_bound(self.C, normals)), C2, b, reach, tolerance
            )
