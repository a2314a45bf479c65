import numpy as np
import pytest

from faultbench.alarms.limits import false_alarm_limit, own_limit, weighted_limit


def f1(limit, scores, role, a1):
    return a1 * (scores[role > 0] > limit).mean() + (1 - a1) * (scores[role < 0] <= limit).mean()


@pytest.mark.parametrize("a1", [0.05, 0.5, 0.95])
def test_the_weighted_limit_is_the_best_of_all_cuts(a1):
    rng = np.random.default_rng(0)
    for _ in range(200):
        role = np.append(rng.choice([1.0, -1.0, 0.0], 30, p=[0.6, 0.25, 0.15]), [1, -1])
        scores = (rng.normal(size=32) - role * rng.uniform(-0.5, 2)).round(1)  # with ties
        limit = weighted_limit(scores, role, a1, 1 - a1, 0.0, 100.0)
        assert f1(limit, scores, role, a1) == pytest.approx(
            min(f1(c, scores, role, a1) for c in [-99, *scores])
        )


def test_it_lies_midway_between_its_training_neighbours():
    scores, role = np.array([1.0, 2, 3, 6, 9]), np.array([1.0, 1, 0, -1, -1])
    assert weighted_limit(scores, role, 0.5, 0.5, 0.0, 100.0) == 4


def test_no_cut_parts_rows_within_the_solvers_error():
    scores, role = np.array([0, 0, 1, 1 + 1e-6, 1 + 2e-6]), np.array([1.0, 1, 1, -1, -1])
    assert weighted_limit(scores, role, 0.5, 0.5, 1e-4, 9.0) == 0.5


def test_every_limit_stays_below_the_ceiling():
    scores, role = np.array([1.9, 1.99, 1.0, 2.5]), np.array([1.0, 1, -1, -1])
    assert weighted_limit(scores, role, 1.0, 0.0, 0.0, 2.0) < 2
    assert own_limit(2.0, 1e-3, 2.0) < 2
    assert false_alarm_limit(np.full(50, 2.0), 0.01, 2.0) < 2


def test_the_false_alarm_limit_is_exceeded_at_its_rate_on_average():
    limits = [false_alarm_limit(row, 0.05, 9.0) for row in np.random.default_rng(0).random((4000, 60))]
    assert 1 - np.mean(limits) == pytest.approx(0.05, abs=0.002)
