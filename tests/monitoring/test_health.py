"""Health: stale when the process has changed, and seldom otherwise. Then `retrain`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.monitoring import normal_rows
from faultbench.apply.health import Health
from faultbench.config.loader import load_config
from faultbench.data.dataset import Dataset
from faultbench.data.load import load_dataset
from faultbench.evaluation.baseline import Baseline
from tests.support import QUICK, files_in


def press(rows, seed):
    values = np.random.default_rng(seed).normal([230, 500, 5], [1, 4, 0.2], (rows, 3))
    return pd.DataFrame(values, columns=["melt_temp", "hold_pressure", "cushion"])


def scrapped(table, when):
    return table.assign(quality=np.where(table.eval(when), "bad", "ok"))


def weighed(table, seed, heavier=0.0):
    noise = np.random.default_rng(seed).normal(heavier, 0.05, len(table))
    return table.assign(weight=20 + 0.05 * (table["hold_pressure"] - 500) + noise)


def applied(cli, command, table, *options, model="model"):
    table.to_csv("new.csv", index=False)
    return cli(command, model, "new.csv", "--out", "out", *options)


def test_a_new_cause_of_scrap_makes_a_model_stale_and_retraining_learns_it(cli, write_config):
    config = write_config(scrapped(press(400, 0), "melt_temp > 231.3"), optimizer=QUICK)
    assert cli("run", config, "--out", "model", "--jobs", 1).status == 0
    same = applied(cli, "monitor", scrapped(press(400, 1), "melt_temp > 231.3"))
    assert same.result("out")["health"] == {"status": "ok", "reasons": []}
    changed = applied(cli, "monitor", scrapped(press(600, 2), "melt_temp > 231.3 or cushion > 5.2"))
    assert changed.result("out")["health"]["status"] == "stale"
    assert changed.out.startswith("Health: stale. The model missed")

    pd.read_csv("new.csv").assign(operator=np.arange(600) % 7).to_csv("new.csv", index=False)
    before = files_in(Path("model"))
    result = cli("retrain", "model", "new.csv", "--jobs", 1).result("model_retrained")
    old, new = (line for line in result["retrain"]["old_and_new"] if line["part"] == "added, held out")
    assert (old["rows"], new["rows"], result["data"]["rows"]) == (200, 200, 1000)
    assert old["miss_rate"] > 0.4 > 0.25 > new["miss_rate"]
    assert files_in(Path("model")) == before
    Path("new.csv").unlink()  # the config keeps its own copy
    assert len(load_dataset(load_config(Path("model_retrained/config.yaml")).dataset)) == 1000


def test_a_bias_or_drift_makes_a_regression_stale_and_a_dead_input_makes_it_blind(cli, write_config):
    config = write_config(
        weighed(press(200, 0), 0), kind="regression", dataset={"target": "weight"}, model="linear"
    )
    assert cli("run", config, "--out", "model", "--jobs", 1).status == 0
    assert applied(cli, "predict", weighed(press(150, 1), 1), "--fail-on-alarm").status == 0
    for table, status, word in (
        (press(150, 2).assign(hold_pressure=lambda t: t["hold_pressure"] + 9), 5, "hold_pressure"),
        (press(150, 2).assign(hold_pressure=np.nan), 4, "blind"),
        (weighed(press(150, 3), 3, heavier=0.3), 5, "above its predictions"),
    ):
        ran = applied(cli, "predict", table, "--fail-on-alarm")
        assert (ran.status, word in ran.out.splitlines()[0]) == (status, True)
    old, new, *_ = cli("retrain", "model", "new.csv", "--jobs", 1).result("model_retrained")["retrain"][
        "old_and_new"
    ]
    assert old["bias"] == pytest.approx(-0.3, abs=0.03)
    assert new["mae"] < old["mae"]


def test_a_period_of_a_log_that_has_grown_is_accepted_as_normal(cli, write_config):
    table = pd.DataFrame(normal_rows(1100, 3, np.random.default_rng(0)), columns=list("abc"))
    table["time"] = pd.date_range("2026-03-01", periods=1100, freq="h")
    table.loc[400:479, "b"] += 40  # a fault, which must not be learnt
    table.loc[480:, "a"] += 15  # a new set point, from 21 March
    config = write_config(
        table[:400], dataset={"time": "time"}, dynamics=False, validation={"outer_folds": 0}
    )
    assert cli("run", config, "--out", "model", "--jobs", 1).status == 0
    table.to_csv("plant.csv", index=False)
    ran = cli("retrain", "model", "plant.csv", "--from", "2026-03-21", "--to", "2026-04-10", "--out", "model")
    result = ran.result("model")
    assert (result["data"]["rows"], result["retrain"]["added_rows"]) == (880, 480)
    old, new, *_ = result["retrain"]["old_and_new"]
    assert old["false_alarm_rate"] > 0.9 > 0.1 > new["false_alarm_rate"]
    assert Path("model/earlier/1/model.zip").exists()
    assert cli("monitor", "model", "plant.csv", "--out", "out").status == 0
    assert pd.read_csv("out/alarms.csv")["alarm"][400:480].mean() > 0.9
    again = cli("retrain", "model", "plant.csv", "--from", "2026-03-21", "--to", "2026-04-10")
    assert (again.status, "adds no rows" in again.err) == (2, True)


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_an_unchanged_process_seldom_drifts_and_a_shifted_one_does(memory):
    def is_stale(values, baseline):
        health = Health()
        health.inputs(baseline, "abcd", values, np.ones(len(values), bool))
        return bool(health.stale)

    found = []
    for seed in range(20):
        values = normal_rows(2600, 4, np.random.default_rng(seed), memory)
        baseline = Baseline.of(Dataset(values[:2000], tuple("abcd"), np.zeros(2000, bool)), None)
        shifted = values[2000:] + np.eye(4)[0] * values[:, 0].std() * (10 if memory > 0.9 else 3)
        found.append([is_stale(rows, baseline) for rows in (values[2000:], shifted)])
    unchanged, changed = np.mean(found, axis=0)
    assert unchanged <= 0.05 and changed >= 0.9


def test_the_row_on_which_it_turns_stale_does_not_depend_on_the_blocks():
    rng = np.random.default_rng(0)
    wrong, counted = rng.random(900) < np.where(np.arange(900) < 500, 0.02, 0.5), rng.random(900) < 0.7
    found = []
    for step in (1, 13, 900):
        health, parts = Health(), [slice(at, at + step) for at in range(0, 900, step)]
        changes = (
            (part, health.rate("miss_rate", (0.02, 0.04), wrong[part], counted[part])) for part in parts
        )
        found.append([(part.start + change.at, change.reason) for part, own in changes for change in own])
    assert found[0] == found[1] == found[2]
    assert [500 < row < 600 for row, _ in found[0]] == [True]


@pytest.mark.parametrize(("right", "is_stale"), [(400, True), (5000, False)])
def test_a_broken_promise_must_be_made_up_for(right, is_stale):
    health, wrong = Health(), np.append(np.arange(400) % 2 == 0, np.zeros(right, bool))
    for block in np.array_split(wrong, 7):
        health.rate("error", (0.02, 0.05), block, np.ones(len(block), bool))
    assert bool(health.stale) == is_stale
