"""A fold starts from the last fold's solution, and must end where a fresh start would."""

import numpy as np
import pytest

from faultbench.features.kernels import Kernel
from faultbench.models.one_class.solvers.distances import FoldPlan
from faultbench.models.one_class.svdd import Svdd
from tests.models.test_svdd import SEARCH, problem, textbook_scores


# With 56 normal rows the folds train on 49, 42, 35 and 42, so 1/n moves, and passes C = 0.025.
@pytest.mark.parametrize("C", [1e-4, 0.025, 0.1, 10])
@pytest.mark.parametrize("kernel", [Kernel("rbf", 1.5), Kernel("linear")], ids=repr)
def test_each_fold_matches_the_textbook_dual_of_its_training_rows(kernel, C):
    rows, is_fault, _ = problem(3)
    fold_of = np.repeat(range(4), [8, 16, 24, 16])
    plan = FoldPlan(is_fault, fold_of)
    for fold, scored in enumerate(Svdd(kernel, C).fold_scores(plan.columns(rows), plan)):
        train = fold_of != fold
        expected = textbook_scores(kernel, C, rows[train], is_fault[train], rows[plan.order])
        assert np.ptp(scored.scores[: plan.rows] - expected) / 2 <= SEARCH * np.ptp(expected), fold


def test_with_no_row_on_the_sphere_it_passes_midway_between_those_inside_and_outside():
    rows = np.array([[-3.0], [-1], [0], [1], [3]])
    fit = Svdd(Kernel("linear"), C=0.5).fit(rows, np.zeros(5, bool))
    assert fit.boundary == pytest.approx((1**2 + 3**2) / 2)
