"""The order of candidates, on errors that are given in a table."""

import pytest

from faultbench.kinds.detection.selection import selection_for
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers import minimise
from faultbench.selection.space import Candidate, SearchPlan, Space
from tests.support import config, planted

A, B, BOTH = (Candidate(variables, (0,)) for variables in [(0,), (1,), (0, 1)])


class Table(dict):
    """Each candidate's f1, reached in four equal folds."""

    def identity(self, candidate):
        return candidate

    def running(self, candidate, pause_at):
        return (self[candidate] * fold / 4 for fold in range(1, 5))


def winner(errors, **options):
    """The same in either order, with the best so far as the cut-off."""
    found = set()
    for order in (list(errors), list(errors)[::-1]):
        objective = Objective(Table(errors), **{"variables": 2, "beta": 0.5} | options)
        for candidate in order:
            objective(candidate, objective.best if objective.improvements else None)
        found.add(objective.best.candidate)
    [candidate] = found
    return candidate


def test_a_tie_goes_to_less_denoising_and_only_then_to_the_earlier_column():
    assert winner({Candidate((0,), (1,)): 0.2, B: 0.2}) == B
    assert winner({A: 0.2, B: 0.2}) == A


def test_when_none_meets_the_limit_on_f1_the_nearest_wins_whatever_its_size():
    assert winner({A: 0.3, BOTH: 0.2}) == A
    assert winner({A: 0.3, BOTH: 0.2}, max_error=0.1) == BOTH


def test_exact_goes_on_to_larger_subsets_until_one_meets_the_limit_on_f1():
    objective = Objective(Table({A: 0.3, B: 0.3, BOTH: 0.05}), variables=2, beta=0.1, max_error=0.1)
    minimise("exact", objective, Space((0, 1), (1,)), SearchPlan(), 0)
    assert objective.best.candidate == BOTH


def test_the_memo_never_answers_for_another_setting():
    data = planted(variables=2, shift=2, ordered=True)
    selection = selection_for(data, config(denoise={"level": 2}, classifier={"C": [1e-4, 0.008, 0.1]}))
    objective = selection.objective()
    for setting in selection.space.settings:
        *_, f1 = selection.errors.running(candidate := Candidate((0, 1), setting))
        assert objective(candidate).error == pytest.approx(f1), setting
