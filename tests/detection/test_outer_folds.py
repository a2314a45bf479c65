"""A fold's verdicts are those of a model trained on a file that never held its rows."""

from dataclasses import replace

import numpy as np
import pytest

from faultbench.evaluation.splits import outer_folds
from faultbench.kinds.detection.experiment import DetectionExperiment
from faultbench.kinds.detection.training import train
from tests.support import QUICK, config, planted


def hold_out(data, settings, held):
    experiment = DetectionExperiment(settings, data)
    experiment.tests = [held]
    [task] = experiment.fold_tasks("fold", settings, True)
    return task.function(*task.arguments)


@pytest.mark.parametrize("denoise", [None, {"tune": False, "level": 1}], ids=["raw", "denoised"])
def test_held_out_rows_reach_neither_the_scaling_nor_the_search(denoise):
    data = planted(rows=300, variables=3, faults=60, shift=3, columns=(0, 1), ordered=True)
    held, settings = np.arange(300) >= 200, config(optimizer=QUICK, denoise=denoise, alarm={"guard": False})
    data.values[held & (np.arange(300) % 2 == 0), 0] *= 8  # enough to change any scale that saw them
    model = train(data.take(~held), settings).model
    found = hold_out(data, settings, held)
    assert found.selected.tolist() == model.pipeline.selected.tolist()
    assert found.alarm.tolist() == model.score(data.values[held]).raised.tolist()


def test_the_leap_over_a_held_out_block_is_not_learnt_as_a_step():
    data = planted(rows=600, variables=2, faults=0, ordered=True)
    data.values[:, 0] += np.arange(600)
    data.values[205:395:10, 0] += 8
    held = np.arange(600) // 200 == 1
    blocks = {"classifier": {"kernel": "linear"}, "dynamics": {"lags": 1, "smoothing": 1}}
    settings = config(alarm={"guard": False}, **blocks)
    two_runs = replace(data.take(~held), sequences=np.repeat([0, 1], 200))
    expected = train(two_runs, settings).model.score(data.values[held]).raised
    assert expected[5:195:10].all()
    assert hold_out(data, settings, held).alarm.tolist() == expected.tolist()


def test_blocks_of_time_give_way_when_one_holds_nearly_all_faults():
    is_fault = np.isin(np.arange(100), [10, 30, 50, *range(83, 100)])
    fold_of = outer_folds(replace(planted(rows=100), is_fault=is_fault, ordered=True), 5)
    assert np.bincount(fold_of[is_fault]).tolist() == [4] * 5
