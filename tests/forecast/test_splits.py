"""Nothing from an origin on is learnt, and intervals come from weeks that the fit had not seen."""

import pandas as pd

from tests.forecast.test_forecast import hourly


def held_out(cli, write_config, table, **blocks):
    dataset = {"target": "kW", "time": "time"}
    config = write_config(table, dataset=dataset, kind="forecast", horizon=24, **blocks)
    cli("run", config, "--out", "model", "--jobs", 1).result("model")
    return pd.read_csv("model/held_out.csv")


def test_the_first_held_out_reading_does_not_reach_the_fit(cli, write_config):
    table, blocks = hourly(25), {"model": "linear", "validation": {"days": 2, "folds": 1}}
    before = held_out(cli, write_config, table, **blocks).drop(columns="actual")
    table.loc[len(table) - 48 :, "kW"] *= 7
    after = held_out(cli, write_config, table, **blocks).drop(columns="actual")
    pd.testing.assert_frame_equal(after[:24], before[:24])


def test_trees_that_memorise_noise_still_get_intervals_that_cover(cli, write_config):
    trees = {"name": "trees", "trees": 100, "leaves": 64}
    rows = held_out(cli, write_config, hourly(42), model=trees, validation={"days": 10, "folds": 1})
    assert rows["actual"].between(rows["lower"], rows["upper"]).mean() > 0.8
