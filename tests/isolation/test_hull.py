import numpy as np
import pytest
from scipy import optimize
from sklearn.datasets import make_moons
from sklearn.svm import SVC

from faultbench.config.isolation import Hull
from faultbench.features.kernels import Kernel
from faultbench.models.svm import Svm, approximate_hull, vertices


def distance_to_hull(point, others):
    """Squared, by least squares with the weights' sum held at 1."""
    weights = optimize.nnls(np.vstack([others.T, np.full(len(others), 1e4)]), np.append(point, 1e4))[0]
    return ((weights @ others - point) ** 2).sum()


@pytest.mark.parametrize("spanned", [1, 2, 3])
def test_vertices_are_the_rows_that_no_others_mix_to(spanned):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, spanned)) @ rng.normal(size=(spanned, 3))
    outside = [at for at in range(50) if distance_to_hull(rows[at], np.delete(rows, at, 0)) > 1e-10]
    assert vertices(rows).tolist() == outside


@pytest.mark.parametrize("name", ["linear", "rbf"])
def test_dropped_rows_lie_within_the_tolerance(name):
    rows = np.random.default_rng(0).normal(size=(250, 2))
    points = rows
    if name == "rbf":  # coordinates in the feature space
        spreads, axes = np.linalg.eigh(np.exp(-((rows[:, None] - rows) ** 2).sum(axis=2) / 4))
        points = (axes * np.sqrt(spreads.clip(0)))[:, -60:]
    kept = approximate_hull(rows, Kernel(name, 2), 0.01, 1)
    assert len(kept) < 100
    assert max(distance_to_hull(point, points[kept]) for point in points) <= 0.01


@pytest.mark.parametrize(("variables", "C"), [(2, 1e4), (3, 1e4), (3, 0.01), (8, 10)])
def test_separable_classes_get_the_hyperplane_of_all_rows(variables, C):
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=3000)
    rows = rng.normal(size=(3000, variables)) + 10 * classes[:, None] / np.sqrt(variables)
    vote, kept, exact = Svm(Kernel("linear"), C).fit_on_hulls(rows, classes, Hull())
    whole = SVC(kernel="linear", C=C).fit(rows, classes)
    assert exact and len(kept) < 600
    np.testing.assert_allclose(vote.predict(rows)[:, 1], whole.decision_function(rows), atol=0.01)
    if C == 1e4:
        assert set(kept) == {
            own[at] for c in (0, 1) for own in [np.flatnonzero(classes == c)] for at in vertices(rows[own])
        }


@pytest.mark.parametrize("space", ["kernel", "input"])
def test_overlapping_classes_lose_under_half_a_point(space):
    rows, classes = make_moons(14_000, noise=0.25, random_state=0)
    vote, kept, _ = Svm(Kernel(), 10).fit_on_hulls(rows[:7000], classes[:7000], Hull(space=space))
    whole = SVC(C=10, gamma=1).fit(rows[:7000], classes[:7000]).score(rows[7000:], classes[7000:])
    assert len(kept) <= 0.3 * 7000
    assert (vote.predict(rows[7000:]).argmax(axis=1) == classes[7000:]).mean() > whole - 0.005
