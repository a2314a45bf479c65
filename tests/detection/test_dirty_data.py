"""Error codes, spikes and blanks in the training rows must not make a model that misleads."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.monitoring import model_for, normal_rows
from faultbench.data.dataset import Dataset
from tests.support import QUICK, planted, table_of


def normal_only(values, ordered):
    return Dataset(values, tuple(f"v{j}" for j in range(6)), np.zeros(len(values), bool), ordered=ordered)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("code", [-9999, 30])
def test_bad_cells_neither_blind_the_model_nor_make_it_alarm_on_everything(ordered, code):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        values = normal_rows(1000, 6, rng, memory=0.5 * ordered)
        training, fresh = values[:500].copy(), values[500:]
        training[rng.choice(500, 2), 2] = code
        model = model_for(normal_only(training, ordered))
        assert model.score(fresh).alarm.mean() < 0.1
        fresh[:, 2] += 20 * values[:, 2].std()
        assert model.score(fresh).alarm.mean() > 0.9


def test_an_error_code_is_reported_and_does_not_blind_the_guard(cli, write_config):
    data = planted(shift=7)
    data.values[np.argmin(data.is_fault), 4] = -9999
    ran = cli("run", write_config(table_of(data), optimizer=QUICK))
    assert "v4; the first is -9999" in ran.err
    assert model_for(data, optimizer=QUICK).score(np.array([[0, 0, 0, 0, 20.0, 0]])).novel[0]


def test_a_column_that_is_blank_in_faults_is_not_taken_for_a_signal(cli, write_config):
    data = planted(rows=300, faults=50, shift=3)
    data.values[:, 3] = np.where(data.is_fault, np.nan, np.sign(data.values[:, 3]) + 0.1 * data.values[:, 5])
    assert (
        "v3"
        not in cli("run", write_config(table_of(data), optimizer=QUICK)).result("results/plant")[
            "selected_variables"
        ]
    )
    forced = cli(
        "run",
        write_config(table_of(data), optimizer=QUICK, constraints={"keep": "v3"}, alarm={"guard": False}),
    )
    assert forced.result("results/plant")["held_out"]["miss_rate"] == 1
    assert "16.7% of the rows lack a value" in forced.out


@pytest.mark.parametrize("ordered", [False, True])
def test_a_sparse_laboratory_value_does_not_idle_the_model(ordered):
    values = normal_rows(600, 6, np.random.default_rng(0))
    values[np.arange(600) % 10 > 0, 5] = np.nan
    assert model_for(normal_only(values, ordered)).score(values).judged.all()


def test_a_setpoint_stored_in_single_precision_has_not_moved():
    data = planted(faults=0)
    data = replace(data, values=np.column_stack([data.values[:, :5], np.full(150, 3.3)]))
    assert not model_for(data).score(data.values.astype(np.float32).astype(float)).novel.any()
