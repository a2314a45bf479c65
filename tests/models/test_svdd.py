import numpy as np
import pytest
from qpsolvers import solve_qp
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.svm import OneClassSVM

from benchmarks.common import THESIS_GRID
from faultbench.features.kernels import Kernel
from faultbench.models.one_class.solvers import distances
from faultbench.models.one_class.solvers.distances import FoldPlan
from faultbench.models.one_class.svdd import Svdd

# The accuracy that docs/method.md states, as a share of the scores' range.
FIT, SEARCH = 1e-3, 1e-2


def problem(variables, duplicated=False, rows=64):
    rng = np.random.default_rng(variables)
    values, is_fault = rng.normal(size=(rows + 40, variables)), np.arange(rows + 40) % 8 == 0
    values[is_fault, 0] += 2
    if duplicated:  # among them faults that equal normal rows
        values[rows // 2 : rows] = values[1 : rows // 2 + 1]
    return values[:rows], is_fault[:rows], values


def gram(kernel, a, b):
    """Less 1, which changes nothing when the multipliers sum to 1."""
    if kernel.name == "rbf":
        return np.expm1(-cdist(a, b, "sqeuclidean") / kernel.s**2)
    return a @ b.T if kernel.name == "linear" else (1 + a @ b.T / kernel.s**2) ** kernel.degree - 1


def textbook_scores(kernel, C, train, is_fault, rows):
    """The dual as the literature writes it, sharing no code with the product."""
    pytest.importorskip("osqp")
    K = gram(kernel, train, train)
    unit = np.abs(K).mean()
    high = np.where(is_fault, 0, max(C, 1 / (~is_fault).sum()))
    if high.sum() < 1 + 1e-9:
        b = high
    else:
        centring = np.eye(len(K)) - 1 / len(K)
        curvature = centring @ K @ centring * 2 / unit + 1e-13 * np.eye(len(K))
        b = solve_qp(
            sparse.csc_matrix((curvature + curvature.T) / 2),
            (2 * K.mean(axis=1) - K.diagonal()) / unit,
            A=sparse.csc_matrix(np.ones((1, len(K)))),
            b=np.ones(1),
            lb=np.where(is_fault, -C, 0.0),
            ub=high,
            solver="osqp",
            **{"eps_abs": 1e-10, "eps_rel": 1e-10, "polishing": True, "max_iter": 2_000_000},
        )
    return gram(kernel, rows, rows).diagonal() - 2 * gram(kernel, rows, train) @ b + b @ K @ b


@pytest.mark.parametrize(("variables", "duplicated"), [(1, False), (3, True), (12, False), (12, True)])
def test_scores_and_decisions_match_tight_osqp_over_the_whole_grid(variables, duplicated):
    train, is_fault, rows = problem(variables, duplicated)
    plan = FoldPlan(np.append(is_fault, [False] * 40), np.repeat([-1, 0], [len(train), 40]))
    for C in THESIS_GRID["C"]:
        for s in THESIS_GRID["s"]:
            detector = Svdd(Kernel("rbf", s), C)
            expected = textbook_scores(detector.kernel, C, train, is_fault, rows)
            fit = detector.fit(train, is_fault)
            scores, band = fit.scorer.score(rows), FIT * np.ptp(expected)
            assert np.abs(scores - expected).max() <= band, (C, s)
            clear = np.abs(expected - fit.boundary) > band
            assert ((scores > fit.boundary) == (expected > fit.boundary))[clear].all()
            in_search = next(detector.fold_scores(plan.columns(rows), plan)).scores[: plan.rows]
            assert np.ptp(in_search - expected[plan.order]) / 2 <= SEARCH * np.ptp(expected), (C, s)


@pytest.mark.parametrize("solver", ["smo", "osqp"])
@pytest.mark.parametrize(
    "kernel", [Kernel("rbf", 2), Kernel("linear"), Kernel("poly", 2, 2), Kernel("poly", 5, 3)]
)
def test_each_kernel_and_solver_matches_the_textbook_dual(kernel, solver):
    train, is_fault, rows = problem(3)
    expected = textbook_scores(kernel, 0.2, train, is_fault, rows)
    scores = Svdd(kernel, 0.2, solver=solver).fit(train, is_fault).scorer.score(rows)
    assert scores == pytest.approx(expected, abs=FIT * np.ptp(expected))


@pytest.mark.parametrize("duplicated", [False, True])
def test_without_faults_it_is_a_one_class_svm(duplicated):
    train, _, rows = problem(4, duplicated, rows=120)
    for C in (0.01, 0.03, 0.1, 1):
        for s in THESIS_GRID["s"]:
            # libsvm keeps kernel entries in single precision, so it is given K - 1 at a unit scale.
            unit, nu = np.abs(gram(Kernel("rbf", s), train, train)).mean(), 1 / (C * len(train))
            svm = OneClassSVM(kernel="precomputed", nu=nu, tol=1e-9).fit(
                gram(Kernel("rbf", s), train, train) / unit
            )
            expected = -2 * C * unit * svm.decision_function(gram(Kernel("rbf", s), rows, train) / unit)
            fit = Svdd(Kernel("rbf", s), C).fit(train, np.zeros(len(train), bool))
            assert fit.scorer.score(rows) - fit.boundary == pytest.approx(
                expected, abs=FIT * np.ptp(expected)
            )


def test_a_wide_table_matches_the_textbook_dual():
    train, is_fault, rows = problem(100)
    expected = textbook_scores(Kernel("rbf", 15), 0.1, train, is_fault, rows)
    scores = Svdd(Kernel("rbf", 15), 0.1).fit(train, is_fault).scorer.score(rows)
    assert scores == pytest.approx(expected, abs=FIT * np.ptp(expected))


def test_c_below_one_over_n_gives_equal_multipliers():
    train, is_fault, _ = problem(3)
    fit = Svdd(Kernel(), 1e-4).fit(train, is_fault)
    assert np.array_equal(fit.scorer.support, train[~is_fault])
    assert fit.scorer.weights == pytest.approx(np.full(56, 1 / 56), rel=1e-12)
    assert fit.used["C_used"] == 1 / 56


@pytest.mark.parametrize(("variables", "s"), [(1, 1), (1, 450), (2, 8)])
def test_many_vectors_of_low_rank_are_stored_as_a_few_with_the_same_scores(variables, s):
    train, is_fault, rows = problem(variables, rows=600)
    rows = np.vstack([rows, 3 * rows])
    scorer = Svdd(Kernel("rbf", s), 1e-4).fit(train, is_fault).scorer
    expected = textbook_scores(Kernel("rbf", s), 1e-4, train, is_fault, rows)
    assert len(scorer.support) < 50
    assert scorer.score(rows) == pytest.approx(expected, abs=1e-6 * np.ptp(expected))


def test_faults_have_a_bound_of_their_own():
    train, is_fault, _ = problem(2)
    weights = Svdd(Kernel("rbf", 3), C=0.5, C2=0.05).fit(train, is_fault).scorer.weights
    assert (weights.min(), weights.sum()) == pytest.approx((-0.05, 1))
    assert 0.05 < weights.max() <= 0.5


@pytest.mark.parametrize(("C", "s"), [(1e-4, 2), (0.05, 1), (10, 3), (100, 50)])
def test_a_cache_of_a_few_rows_changes_nothing(monkeypatch, C, s):
    train, is_fault, rows = problem(4, rows=200)
    whole = Svdd(Kernel("rbf", s), C).fit(train, is_fault).scorer.score(rows)
    monkeypatch.setattr(distances, "_CACHE_BYTES", 8 * 208 * 150)
    assert len(FoldPlan(is_fault).space.cache) == 150
    cramped = Svdd(Kernel("rbf", s), C).fit(train, is_fault).scorer.score(rows)
    assert cramped == pytest.approx(whole, abs=FIT * np.ptp(whole))
