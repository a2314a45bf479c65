from dataclasses import replace

import numpy as np
import pytest

from faultbench.data.dataset import Dataset
from faultbench.kinds.isolation.problem import Problem

LISTED = {
    "redundant": [["heat", "heat_spare"]],
    "residuals": [{"of": "level", "inputs": ["flow", "heat_spare"]}],
}


@pytest.fixture(scope="module", params=[{}, LISTED], ids=["automatic", "listed"])
def model(request, plant, fitted):
    return fitted(plant(0), True, features=request.param)


def judged(model, table, **options):
    return model.score(table[list(model.names)].to_numpy(), **options)


def test_faults_of_another_run_are_named_and_blamed(model, plant):
    table = plant(1)
    verdicts = judged(model, table)
    for label in ("ok", "leak", "shake", "stuck"):
        assert (verdicts.fault == label)[table.quality == label].mean() > 0.85, label
    assert ((verdicts.fault != "ok") == verdicts.alarm).all()
    blamed = verdicts.contributions[(table.quality == "leak")[verdicts.alarm]].mean(axis=0)
    assert model.names[blamed.argmax()] == "level"


def test_a_new_fault_is_unknown(model, plant):
    table = plant(2, ["new"])
    verdicts = judged(model, table)
    assert (verdicts.fault[200:] == "unknown").mean() > 0.95
    assert verdicts.alarm[:200].mean() < 0.03


def test_a_verdict_needs_only_its_row_and_the_memory_before_it(model, plant):
    table = plant(3, ["leak", "new", "stuck"])
    table.iloc[[150, 260, 261, 700], [0, 2]] = np.nan
    table.iloc[400, 1] = 1e12
    whole = judged(model, table)
    for row in range(0, len(table), 7):
        alone = judged(model, table[max(row - model.memory, 0) : row + 1])
        assert (alone.fault[-1], alone.alarm[-1]) == (whole.fault[row], whole.alarm[row])
        assert alone.score[-1] == pytest.approx(whole.score[row])


def test_a_new_sequence_forgets_the_last(model, plant):
    table = plant(4, ["leak", "shake"])
    joined = judged(model, table, sequences=np.arange(len(table)) // 330)
    np.testing.assert_allclose(joined.score[330:], judged(model, table[330:]).score)


def test_the_filter_ignores_a_lone_flag_and_steadies_the_name(clouds, fitted):
    model = fitted(clouds(0), True, features={"windows": []}, alarm={"k": 2, "n": 3, "steady": 5})
    rows = np.zeros((14, 5))
    rows[[2, 6, 7, 8, 10, 11], 0] = rows[9, 1] = 6
    assert model.score(rows).fault.tolist() == ["ok"] * 7 + ["a"] * 6 + ["ok"]


def test_a_fault_that_looks_normal_raises_few_false_alarms(plant, fitted):
    table, healthy = plant(0, ["leak", "ghost", "ghost2"] * 2), plant(5, ["ok"] * 5)
    table = table[(table.quality != "ok") | (table.index < 1000)]
    uncalibrated = judged(fitted(table, True, alarm={"false_alarm": 1}), healthy).alarm.mean()
    assert judged(fitted(table, True), healthy).alarm.mean() < 0.02 < 0.05 < uncalibrated


@pytest.mark.parametrize("normal", ["ok", None])
def test_unordered_rows_of_a_new_kind_are_unknown(clouds, fitted, normal):
    model = fitted(clouds(0, rows=300), normal=normal)
    for shift in (("new", 3, 8), ("reversed", 0, -9)):
        assert (judged(model, clouds(1, [shift])).fault == "unknown").mean() > 0.9
    known = judged(model, clouds(2, rows=300))
    assert (known.fault == "unknown").mean() < 0.01
    assert known.alarm.all() == (normal is None)


def test_a_more_severe_case_keeps_its_name(clouds, fitted):
    assert (judged(fitted(clouds(0)), clouds(1, [("a", 0, 12)])).fault == "a").all()


def test_damaged_parts_are_noticed(model):
    for damage in ({"steady": 0}, {"labels": model.labels[1:]}, {"margins": model.margins[1:]}):
        with pytest.raises(ValueError):
            replace(model, **damage).check()


def test_folds_hold_out_whole_faults_and_windows_stop_at_the_cut(plant):
    labels = plant(0).quality.to_numpy(str)
    problem = Problem.of(Dataset(np.zeros((len(labels), 1)), ("x",), labels != "ok", labels, True))
    fold_of = problem.folds(3, None)
    assert all(np.ptp(fold_of[run]) == 0 for run in problem.episodes if problem.classes[run.start])
    assert problem.take(fold_of != 1).starts.nonzero()[0].tolist() == [0, (fold_of == 0).sum()]
