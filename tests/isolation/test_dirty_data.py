"""Blanks and error codes must neither idle an isolation model nor make its estimate promise too much."""

import numpy as np
import pytest

QUICK = {"kind": "isolation", "classifier": {"trees": 20}, "validation": {"outer_folds": 3}}


def blanked(table, column, rows):
    return table.assign(**{column: table[column].mask(rows)})


def test_a_fault_that_monitor_cannot_judge_is_a_held_out_miss(cli, write_config, clouds):
    table = clouds(0, rows=200)
    table = blanked(table, "speed", (table.quality == "a") & (table.index % 10 == 0))
    result = cli("run", write_config(table, **QUICK), "--out", "out", "--jobs", 1).result("out")
    assert result["not_judged"] == pytest.approx(20 / 600)
    assert result["held_out"]["miss_rate"] == pytest.approx(20 / 400, abs=0.01)
    assert cli("monitor", "out", "plant.csv", "--out", "seen").result("seen")["not_judged"] == 20


@pytest.mark.parametrize("ordered", [False, True])
def test_a_sparse_laboratory_value_does_not_idle_the_model(plant, clouds, fitted, ordered):
    table, new = (blanked(t, "speed", t.index % 10 > 0) for t in map(plant if ordered else clouds, (0, 1)))
    model = fitted(table, ordered)
    new.iloc[7, 0] = np.nan
    verdicts = model.score(new[list(model.names)].to_numpy())
    assert np.flatnonzero(~verdicts.judged).tolist() == [7]
    assert (verdicts.fault == new.quality).mean() > 0.88


def test_a_column_that_the_search_left_out_may_be_blank(plant, fitted):
    constraints = {"keep": ["flow", "level", "heat"], "max_variables": 3}
    model = fitted(plant(0), True, features={"residuals": []}, constraints=constraints)
    values = plant(1, ["ok"] * 3)[list(model.names)].assign(speed=np.nan, heat_spare=np.nan).to_numpy()
    assert model.score(values).raised.mean() < 0.03


def test_an_error_code_does_not_hide_a_new_fault(clouds, fitted):
    table = clouds(0, rows=300)
    table.loc[3, "heat_spare"] = -9999
    model = fitted(table)
    assert (
        model.score(clouds(1, [("new", 3, -9)])[list(model.names)].to_numpy()).fault == "unknown"
    ).mean() > 0.9


def test_monitor_counts_the_rows_that_it_judges_without_a_value(cli, write_config, clouds):
    table = clouds(0)
    config = write_config(blanked(table, "speed", table.index % 2 > 0), **QUICK)
    assert "without them: speed" in cli("run", config, "--out", "out", "--jobs", 1).err
    assert "Judged without speed (120 rows)" in cli("monitor", "out", "plant.csv").err
