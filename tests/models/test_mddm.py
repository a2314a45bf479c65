from dataclasses import replace

import numpy as np
import pytest

from faultbench.features.kernels import Kernel
from faultbench.models.one_class.mddm import Mddm
from faultbench.models.one_class.solvers.distances import FoldPlan
from tests.models.test_svdd import gram, problem


def dense_scores(kernel, C, r, normal, rows, faults=None, C2=0):
    """K - K Z (rI + Z K Z)^-1 Z K, then SVDD on it by a general-purpose optimiser."""
    from scipy.optimize import minimize

    learnt = normal if faults is None else np.vstack([normal, faults])
    m, n, everything = len(normal), len(learnt), np.vstack([learnt, rows])
    K = gram(kernel, everything, everything)
    Z = (np.eye(m) - 1 / m) / np.sqrt(m)
    M = K - K[:, :m] @ Z @ np.linalg.solve(r * np.eye(m) + Z @ K[:m, :m] @ Z, Z @ K[:m])
    b = (np.arange(n) < m) / m
    if C * m > 1:
        centring = np.eye(n) - 1 / n
        G = centring @ M[:n, :n] @ centring / r
        b = minimize(
            lambda b: (b @ G @ b - b @ G.diagonal(), 2 * G @ b - G.diagonal()),
            b,
            jac=True,
            bounds=[(0, C)] * m + [(-C2, 0)] * (n - m),
            constraints={"type": "eq", "fun": lambda b: b.sum() - 1},
            options={"ftol": 1e-13, "maxiter": 500},
        ).x
    return M.diagonal()[n:] - 2 * M[n:, :n] @ b + b @ M[:n, :n] @ b


@pytest.mark.parametrize("C", [1e-4, 0.08])
@pytest.mark.parametrize("variables", [1, 8])
@pytest.mark.parametrize(
    "kernel", [Kernel("rbf", 1.5), Kernel("rbf", 100), Kernel("linear"), Kernel("poly", 3)]
)
def test_it_matches_the_dense_formula(kernel, variables, C):
    train, is_fault, rows = problem(variables)
    normal = train[~is_fault]
    K = gram(kernel, normal, normal)
    r = 0.01 * (K.diagonal().mean() - K.mean())
    fit = Mddm(kernel, C, ridge=0.01).fit(train, is_fault)
    expected = dense_scores(kernel, C, r, normal, rows)
    assert fit.used["r"] == pytest.approx(r, rel=1e-5)
    assert fit.scorer.score(rows) == pytest.approx(expected, abs=1e-3 * np.ptp(expected))


def test_with_a_linear_kernel_it_is_the_mahalanobis_distance():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(150, 5)) @ rng.normal(size=(5, 5))
    train = rows[:100]
    fit = Mddm(Kernel("linear"), 1e-4, ridge=1e-9).fit(train, np.zeros(100, bool))
    centred = rows - train.mean(axis=0)
    expected = np.einsum("ij,jk,ik->i", centred, np.linalg.inv(np.cov(train.T, bias=True)), centred)
    assert fit.scorer.score(rows) / fit.used["r"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("variables", "s"), [(1, 3), (8, 3)], ids=["low rank", "full rank"])
@pytest.mark.parametrize(("C", "C2"), [(1e-4, None), (0.1, None), (1e-4, 0.1), (0.1, 0.1)])
def test_each_fold_has_the_covariance_of_its_own_training_rows(variables, s, C, C2):
    rows, is_fault, _ = problem(variables, rows=120)
    fold_of, detector = np.arange(120) // 30, Mddm(Kernel("rbf", s), C, C2=C2)
    plan = FoldPlan(is_fault, fold_of)
    load = detector.fit(rows, is_fault).used["r"] * plan.normals
    for fold, scored in enumerate(detector.fold_scores(plan.columns(rows), plan)):
        train = rows[fold_of != fold], is_fault[fold_of != fold]
        own_load = detector.fit(*train).used["r"] * plan.training_normals[fold]
        fit = replace(detector, ridge=detector.ridge * load / own_load).fit(*train)
        expected = fit.scorer.score(rows[plan.order]) + fit.offset
        assert scored.scores[:120] == pytest.approx(expected, abs=2e-3 * np.ptp(expected))


def test_a_kernel_of_high_rank_matches_the_dense_formula():
    train, is_fault, rows = problem(12, duplicated=True, rows=700)
    fit = Mddm(Kernel("rbf", 4), 1e-4).fit(train, is_fault)
    expected = dense_scores(Kernel("rbf", 4), 1e-4, fit.used["r"], train[~is_fault], rows)
    assert len(fit.scorer.landmarks) > 256
    assert fit.scorer.score(rows) == pytest.approx(expected, abs=1e-4 * np.ptp(expected))


@pytest.mark.parametrize("C2", [None, 0.02])
@pytest.mark.parametrize("variables", [2, 8])
@pytest.mark.parametrize(
    "kernel", [Kernel("rbf", 1.5), Kernel("rbf", 20), Kernel("linear"), Kernel("poly", 3)]
)
def test_with_negatives_it_matches_a_dense_solver(kernel, variables, C2):
    train, is_fault, rows = problem(variables)
    train[np.flatnonzero(is_fault)[:5]] *= 0.2  # faults inside the boundary, which must push it
    fit = Mddm(kernel, 0.08, negatives=True, C2=C2).fit(train, is_fault)
    expected = dense_scores(kernel, 0.08, fit.used["r"], train[~is_fault], rows, train[is_fault], C2 or 0.08)
    assert fit.scorer.score(rows) == pytest.approx(expected, abs=1e-3 * np.ptp(expected))
    without = Mddm(kernel, 0.08).fit(train, is_fault).scorer.score(train)
    if variables == 2:  # with more, a narrow kernel leaves every fault outside anyway
        assert np.abs(fit.scorer.score(train) - without).max() > 1e-2 * fit.boundary
