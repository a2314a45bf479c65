from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from faultbench import progress
from faultbench.kinds.detection.selection import selection_for
from faultbench.selection.local import best_by_size
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers import OPTIMIZERS, OWN_KEYS
from faultbench.selection.optimizers.baselines import mutual_information
from faultbench.selection.space import Candidate, Space
from tests.support import config, planted

SEARCHERS = sorted(set(OPTIMIZERS) - {"none"})
SMALL_GRID = {"C": [1e-4, 0.2], "s": [2]}


def search(data, **blocks):
    selection = selection_for(data, config(**{"classifier": "svdd", **blocks}))
    objective = selection.objective()
    return selection, objective, selection.search(objective)


def brute_force(selection, variables, beta, allowed=lambda subset, f1: True):
    found = []
    for size in range(1, variables + 1):
        for subset in combinations(range(variables), size):
            for setting in selection.space.settings:
                *_, f1 = selection.errors.running(Candidate(subset, setting))
                if allowed(subset, f1):
                    found.append(
                        (round(beta * f1 + (1 - beta) * size / variables, 12), size, subset, setting)
                    )
    f, _, subset, setting = min(found)
    return f, Candidate(subset, setting)


def only_together(seed):
    """v2 and v5 agree in normal rows and disagree in faults; alone, each looks the same in both."""
    data = planted(seed, rows=120, variables=8, faults=30, shift=0)
    sign = np.sign(data.values[:, 0] + 1e-9) * np.random.default_rng(seed + 100).choice([-1, 1], 120)
    data.values[:, 2] = sign + 0.2 * data.values[:, 2]
    data.values[:, 5] = np.where(data.is_fault, -sign, sign) + 0.2 * data.values[:, 5]
    return data


@pytest.mark.parametrize(
    ("data", "beta"),
    [
        (planted(0, 90, 10, shift=2, columns=(3, 8)), 0.9),
        (planted(1, 90, 7, shift=0), 0.97),
        (planted(2, 90, 6, shift=3), 1.0),
        (only_together(3), 0.8),
    ],
    ids=["two fault types", "noise", "free variables", "only together"],
)
def test_exact_equals_brute_force(data, beta):
    # A budget of 20 leaves nearly all of the work to the enumeration.
    optimizer = {"name": "exact", "population": 5, "iterations": 4}
    selection, objective, record = search(
        data, optimizer=optimizer, classifier=SMALL_GRID, weights={"beta": beta}
    )
    assert (record.objective, objective.best.candidate) == brute_force(selection, len(data.names), beta)
    assert record.certified


def test_auto_finds_and_proves_a_pair_that_helps_only_together():
    _, objective, record = search(only_together(4))
    assert objective.best.candidate.variables == (2, 5)
    assert record.certified


def test_auto_reports_its_gap_when_the_budget_ends_first():
    data = planted(0, 90, 8, shift=1.5, columns=(1, 2, 3))
    blocks = {"classifier": SMALL_GRID, "weights": {"beta": 0.9}}
    selection, _, record = search(data, optimizer={"population": 10, "iterations": 9}, **blocks)
    assert (record.certified, record.evaluations) == (False, 90)
    assert 0 < record.lower_bound <= brute_force(selection, 8, 0.9)[0] <= record.objective


def test_exact_gives_its_best_so_far_when_asked_to_wrap_up(monkeypatch):
    monkeypatch.setattr(progress.wrap_up, "is_set", lambda: True)
    _, _, record = search(planted(variables=30, shift=1), optimizer={"name": "exact", "iterations": 2})
    assert not record.certified
    assert record.lower_bound < record.objective < 0.5


def test_exact_respects_the_constraints():
    data = planted(5, 90, 6, shift=3, columns=(0, 4))
    constraints = {"keep": "v2", "max_variables": 4, "max_f1": 0.2}
    blocks = {"classifier": SMALL_GRID, "weights": {"beta": 0.1}, "constraints": constraints}
    selection, objective, record = search(data, optimizer={"name": "exact", "iterations": 1}, **blocks)
    expected = brute_force(
        selection, 6, 0.1, lambda subset, f1: 2 in subset and len(subset) <= 4 and f1 <= 0.2
    )
    assert (record.objective, objective.best.candidate) == expected
    assert {0, 2, 4} <= set(expected[1].variables)


@pytest.mark.parametrize("name", SEARCHERS)
class TestEveryOptimizer:
    def blocks(self, name, **more):
        return {"optimizer": {"name": name, "population": 12, "iterations": 20, **more}}

    def test_it_finds_a_planted_fault(self, name):
        assert search(planted(shift=7), **self.blocks(name))[1].best.candidate.variables == (1,)

    def test_early_stopping_changes_nothing(self, name):
        data = planted(1, variables=5, shift=2, columns=(1, 4))
        on, off = (search(data, **self.blocks(name, early_stop=stop))[1] for stop in (True, False))
        assert on.improvements == off.improvements
        assert (on.evaluations, on.unique_evaluations) == (off.evaluations, off.unique_evaluations)

    def test_scoring_the_winner_again_gives_its_objective(self, name):
        data = planted(2, variables=5, shift=2)
        _, objective, record = search(data, **self.blocks(name))
        winner = objective.best.candidate
        *_, f1 = selection_for(data, config(classifier="svdd")).errors.running(winner)
        beta = 1 / (1 + 0.02 * 5)
        assert record.objective == pytest.approx(
            beta * f1 + (1 - beta) * len(winner.variables) / 5, abs=1e-11
        )
        assert record.curve[-1, 2] == record.objective
        assert (np.diff(record.curve[:, 2]) <= 0).all()

    def test_it_keeps_to_the_budget_and_the_constraints(self, name):
        constraints = {"keep": ["v0", "v3"], "min_variables": 3, "max_variables": 4}
        _, objective, record = search(
            planted(variables=7, shift=2), constraints=constraints, **self.blocks(name)
        )
        assert name == "exact" or record.evaluations <= 240
        for _, rank in objective.improvements:
            assert {0, 3} <= set(rank.candidate.variables)
            assert rank.size in (3, 4)

    def test_it_copes_with_nothing_to_choose(self, name):
        data = planted(variables=1, columns=(0,))
        assert search(data, classifier={"C": 1, "s": 1}, **self.blocks(name))[2].unique_evaluations == 1


def test_early_stopping_and_the_memo_spare_folds():
    class Counting:
        folds = 0

        def identity(self, candidate):
            return candidate

        def running(self, candidate, pause_at):
            for fold in range(1, 11):
                self.folds += 1
                yield 0.01 * fold * (1 + candidate.variables[0])

    errors = Counting()
    objective = Objective(errors, variables=4, beta=0.5)
    best = objective(Candidate((0,), (0,)))
    assert (best.f, errors.folds) == (0.5 * 0.1 + 0.5 / 4, 10)
    assert objective(Candidate((3,), (0,)), best) is None
    assert errors.folds == 13  # 0.12 after three folds
    assert objective(Candidate((0, 1), (0,)), best) is None  # too large to win, whatever its error
    assert objective(Candidate((3,), (0,)), best) is None
    assert objective(Candidate((0,), (0,))) == best
    assert (errors.folds, objective.evaluations, objective.unique_evaluations) == (13, 5, 3)


def test_bits_hold_grid_indices_least_significant_first_then_the_variables():
    bits = np.array([[1, 1, 0, 0, 0, 1, 0, 1, 1]], bool)
    [candidate] = Space((4, 5, 6), (1, 8, 8)).decode(bits, np.random.default_rng(0))
    assert candidate == Candidate((5, 6), (0, 3, 4))


def test_the_trade_off_shows_that_the_second_fault_type_needs_a_second_variable():
    selection, objective, _ = search(planted(shift=7, faults=40, columns=(1, 4)))
    path = best_by_size(objective, selection.space)
    assert [rank.size for rank in path] == [1, 2, 3, 4]
    assert path[1].candidate.variables == (1, 4)
    assert path[0].error > 0.15 > 0.02 > path[1].error


def test_ties_go_to_the_earlier_column():
    data = planted(shift=9, columns=(4,))
    data = replace(data, values=data.values[:, [0, 1, 4, 3, 4, 5]])
    assert search(data)[1].best.candidate.variables == (2,)


def test_on_many_rows_auto_explores_a_sample_and_measures_its_finds_in_full():
    data = planted(0, rows=1100, variables=30, faults=300, shift=0)
    sign = np.random.default_rng(1).choice([-1, 1], 1100)
    data.values[:, 12] = sign + 0.3 * data.values[:, 12]
    data.values[:, 20] = np.where(data.is_fault, -sign, sign) + 0.3 * data.values[:, 20]
    selection, objective, record = search(data)
    *_, f1 = selection.errors.running(objective.best.candidate)
    assert (objective.best.candidate.variables, record.error) == ((12, 20), f1)
    assert record.unique_evaluations < 1000 < record.evaluations <= 4000
    assert not record.certified  # a sample proves nothing


@pytest.mark.parametrize(("name", "key"), [(name, key) for name, keys in OWN_KEYS.items() for key in keys])
def test_each_key_of_an_optimizer_changes_its_path(name, key):
    others = {"transfer": "flip", "schedule": "reverse", "gompertz_b": [-3, -4], "gompertz_c": [-3, -4]}
    data, blocks = planted(variables=14, shift=2), {"name": name, "population": 8, "iterations": 8}
    plain = search(data, optimizer=blocks)[1]
    assert search(data, optimizer=blocks | {key: others.get(key, 0.5)})[1].visited != plain.visited


def test_forward_selection_is_greedy_and_the_filter_goes_by_single_variables():
    data = planted(0, 300, 6, faults=90, shift=6, columns=(4, 4, 1))
    data.values[:, 2] = data.values[:, 4] + 0.3 * data.values[:, 2]  # nearly a copy, which adds nothing
    two = {"constraints": {"min_variables": 2, "max_variables": 2}}
    assert search(data, optimizer="forward", **two)[1].best.candidate.variables in ((1, 2), (1, 4))
    assert search(data, optimizer="filter", **two)[1].best.candidate.variables == (2, 4)


def test_mutual_information_is_scikit_learns_on_the_same_bins():
    rng = np.random.default_rng(0)
    target = rng.integers(3, size=216)
    column = rng.normal(size=216) * (1 + target)
    bins = np.argsort(np.argsort(column)) // 36
    assert mutual_information(column, target) == pytest.approx(mutual_info_score(bins, target))
