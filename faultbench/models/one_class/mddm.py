"""The Mahalanobis data description machine: SVDD under the normal rows' metric in feature space.

Its kernel is K - K Z (rI + Z K Z)^-1 Z K with Z = (I - E/m) / sqrt(m). In terms of the scatter matrix
S = m Sigma, the metric is `load` (S + `load` I)^-1 with `load` = m r.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from faultbench.arrays import Bools, Floats, Ints
from faultbench.features.kernels import Kernel
from faultbench.models.detector import Fit
from faultbench.models.one_class.scorers import Ellipsoid
from faultbench.models.one_class.solvers import smo
from faultbench.models.one_class.solvers.distances import NO_BASE, FoldPlan, FoldScores, distances, fill_rows
from faultbench.models.one_class.solvers.pivoted_cholesky import in_blocks_of_pivots
from faultbench.models.one_class.svdd import Solver, solve_dual, usable_bound

MAX_RANK = 2000
_DENSE_ROWS = 4000  # up to here, a kernel of high rank is inverted once and downdated for each fold
_LINEAR = Kernel("linear")


class _Factor(NamedTuple):
    coordinates: Floats  # rank x rows
    pivots: Ints
    off_span: Floats
    complete: bool


class _Metric(NamedTuple):
    """One fold's kernel: base + columns' columns, with this diagonal."""

    columns: Floats
    diagonal: Floats
    base: Floats = NO_BASE


@dataclass(frozen=True)
class Mddm:
    """The score is (phi(x) - a)' r (Sigma + rI)^-1 (phi(x) - a) for the centre a (Navarro Acosta, 2018)."""

    kernel: Kernel = field(default_factory=Kernel)
    C: float = 0.1
    ridge: float = 0.01  # r as a share of the covariance's trace
    solver: Solver = "smo"
    negatives: bool = False  # faults push the boundary, as in SVDD; the metric stays the normal rows'
    C2: float | None = None  # the bound on their multipliers, by default C. Giving it turns them on

    @property
    def _fault_bound(self) -> float:
        return float(self.C2 or (self.C if self.negatives else 0.0))

    def _learnt(self, plan: FoldPlan) -> int:
        """How many of the plan's first rows may get a multiplier."""
        return plan.rows if self._fault_bound else plan.normals

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        if not self._fault_bound:
            rows, is_fault = rows[~is_fault], is_fault[~is_fault]
        plan = FoldPlan(is_fault)
        factor = self._factor(plan.columns(rows), plan, MAX_RANK)
        load = self._load(factor, plan)
        whitening = _whitening(factor.coordinates[:, : plan.normals], load)
        metric, b = _whitened(factor, whitening), np.zeros(plan.width)
        reach, boundary, band = self._solve(metric, plan, 0, b, smo.FIT_TOLERANCE)
        scorer = Ellipsoid.of(
            self.kernel,
            landmarks=rows[plan.order[[0, *factor.pivots]]],
            to_features=_invert_lower(np.tril(factor.coordinates[:, factor.pivots].T)).T,
            whitening=whitening.T,
            centre=metric.columns @ b,
        )
        offset = float(b @ reach / 2)
        used = {"C_used": usable_bound(self.C, plan.normals), "r": load / plan.normals}
        return Fit(scorer, boundary - offset, band, offset, used, levels_off=True)

    def fold_scores(self, columns: Floats, plan: FoldPlan) -> Iterator[FoldScores]:
        """Each fold has its own covariance. Like the scaling, `load` is set once for all of them."""
        dense = plan.width <= _DENSE_ROWS
        factor = self._factor(columns, plan, max(plan.normals // 6, 16) if dense else MAX_RANK)
        if dense and not factor.complete:
            metrics = self._dense_metrics(columns, plan)
        else:
            load = self._load(factor, plan)
            metrics = (_whitened(factor, _whitening(factor.coordinates[:, r > 0], load)) for r in plan.roles)
        b = np.zeros(plan.width)
        for fold, metric in enumerate(metrics):
            yield self._solve(metric, plan, fold, b, smo.SEARCH_TOLERANCE)

    def _factor(self, columns: Floats, plan: FoldPlan, max_rank: int) -> _Factor:
        max_rank = min(max_rank, self._learnt(plan))
        coordinates, pivots = np.empty((max_rank, plan.width)), np.empty(max_rank, np.int64)
        off_span = np.empty(plan.width)
        d = distances(self.kernel, columns, plan.space)
        # What is left out is a millionth of r, which is the scale of the scores.
        share = max(1e-6 * self.ridge, 1e-13)
        rank, complete = in_blocks_of_pivots(d, self._learnt(plan), share, coordinates, pivots, off_span)
        return _Factor(coordinates[:rank], pivots[:rank], off_span, complete)

    def _load(self, factor: _Factor, plan: FoldPlan) -> float:
        normal = slice(plan.normals)
        trace = factor.coordinates[:, normal].var(axis=1).sum() + factor.off_span[normal].mean()
        return float(self.ridge * trace * plan.normals)

    def _dense_metrics(self, columns: Floats, plan: FoldPlan) -> Iterator[_Metric]:
        m, n = plan.normals, self._learnt(plan)
        gram = np.empty((n, plan.width))
        fill_rows(distances(self.kernel, columns, plan.space), gram)
        # From distances to inner products about the mean of the normal rows.
        means = gram[:m].mean(axis=0)
        norms = means - means[:m].mean() / 2
        gram -= norms
        gram -= norms[:n, None]
        gram *= -0.5
        load = self.ridge * norms[:m].sum()
        inverse = _invert_definite(gram[:m, :m], load)
        others = gram[:m, m:].copy()
        base, solved = gram, inverse @ others
        np.multiply(inverse, -(load**2), out=base[:m, :m])
        base[range(m), range(m)] += load
        base[:m, m:] = load * solved
        base[m:, :m] = base[:m, m:n].T
        base[m:, m:] -= others[:, : n - m].T @ solved
        diagonal = np.concatenate([base.diagonal()[:m], norms[m:] - np.einsum("ij,ij->j", others, solved)])
        # Taking rows F out of the scatter adds base_F' (load^2 inverse_FF - load E / m)^-1 base_F (Woodbury).
        for role in plan.roles:
            out = np.flatnonzero(role[:m] == 0)
            added = _inverse_root(load**2 * inverse[out][:, out] - load / m) @ base[out]
            yield _Metric(added, diagonal + _LINEAR.diagonal(added.T), base)

    def _solve(self, metric: _Metric, plan: FoldPlan, fold: int, b: Floats, tolerance: float) -> FoldScores:
        role = plan.roles[fold]
        bound = float(usable_bound(self.C, plan.training_normals[fold]))
        # The metric changes with the fold, so the last solution carries over but its reach does not.
        b[:] = bound * (role > 0) if bound * plan.training_normals[fold] < 1 + 1e-9 else b * (role != 0)
        products = (metric.columns @ b) @ metric.columns
        if len(metric.base):
            products += b[: len(metric.base)] @ metric.base
        reach = b.sum() * metric.diagonal + b @ metric.diagonal - 2 * products
        d = distances(_LINEAR, metric.columns, plan.space, metric.diagonal, metric.base)
        return solve_dual(self.solver, d, role, bound, self._fault_bound, b, reach, tolerance)


def _whitened(factor: _Factor, whitening: Floats) -> _Metric:
    columns = whitening @ factor.coordinates
    return _Metric(columns, _LINEAR.diagonal(columns.T) + factor.off_span)


def _whitening(training: Floats, load: float) -> Floats:
    centred = training - training.mean(axis=1, keepdims=True)
    return _inverse_root(centred @ centred.T / (load or 1) + np.eye(len(centred)))


def _inverse_root(definite: Floats) -> Floats:
    """W with W'W = definite^-1."""
    return _invert_lower(lapack.dpotrf(definite, lower=True)[0]) if len(definite) else definite


def _invert_lower(lower: Floats) -> Floats:
    return lapack.dtrtri(lower, lower=True)[0] if len(lower) else lower


def _invert_definite(gram: Floats, load: float) -> Floats:
    shifted = gram.copy()
    shifted[range(len(gram)), range(len(gram))] += load
    # The transpose of a symmetric matrix is itself in LAPACK's order, so nothing is copied.
    lower = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)[0]
    half = lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    inverse[range(len(gram)), range(len(gram))] /= 2
    return inverse
