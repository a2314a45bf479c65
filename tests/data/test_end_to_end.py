"""From a plant's file, through `init` and `run`, to its right figure. All values are simulated."""

import shlex

import numpy as np
import openpyxl
import pandas as pd
import pytest


def plant(rng, rows):
    table = pd.DataFrame(rng.normal([1200, 60], [30, 2], (rows, 2)).round(2), columns=["flow", "temp"])
    return table.assign(time=pd.date_range("2024-03-01", periods=rows, freq="min"))


def long(rng):
    table = plant(rng, 600)
    table.loc[550:, "temp"] += 40
    for name, part in (("data.csv", table[:500]), ("new.csv", table[500:])):
        part.melt("time", var_name="Tag", value_name="Value").to_csv(name, index=False)


def percent(rng):
    table, book = plant(rng, 200), openpyxl.Workbook()
    book.active.append(["valve", "flow"])
    for row in table.itertuples():
        book.active.append([row.temp / 100, row.flow])
        book.active.cell(row.Index + 2, 1).number_format = "0.00%"
    book.save("data.xlsx")
    table.assign(valve=table["temp"].map("{}%".format))[["valve", "flow"]].to_csv("new.csv", index=False)


def logged(rng):
    table, starts = plant(rng, 600), np.arange(40, 600, 60)
    table["temp"] += 10 * (np.arange(600) % 60 >= 40)
    table.to_csv("data.csv", index=False)
    log = {"start": table["time"][starts].array, "end": table["time"][starts + 19].array}
    pd.DataFrame(log).to_csv("log.csv", index=False)


def weighed(rng):
    table = plant(rng, 600).drop(columns="time").assign(shot=np.arange(600))
    table.to_csv("data.csv", index=False)
    lab = table[["shot"]].assign(y=0.2 * table["temp"] + rng.normal(0, 0.05, 600))
    lab[::-3].to_csv("lab.csv", index=False)


def text_values(rng):
    region, heat = rng.choice(["EU", "NA", "N/A"], 150), rng.integers(170, 190, 150)
    lot = np.tile(["3.1", "3.10"], 75)
    y = heat + 10 * (region == "NA") + 5 * (region == "EU") + 3 * (lot == "3.10") + rng.normal(0, 0.1, 150)
    table = {"region": region, "heat": [f"{value} C" for value in heat], "lot": lot, "y": y}
    pd.DataFrame(table).to_csv("data.csv", index=False)


def float32(rng):
    table = plant(rng, 200).drop(columns="time")
    table["y"] = (table["temp"] + rng.normal(0, 0.2, 200)).mask(table.index % 70 == 20, -999.9)
    table.astype("float32").to_parquet("data.parquet")


def trained(cli, options, *settings):
    assert cli("init", *shlex.split(options)).status == 0
    return cli("run", "data.yaml", "--jobs", 1, "--out", "out", *settings).result("out")


@pytest.mark.parametrize(
    ("write", "file", "faults"), [(long, "data.csv", range(50, 100)), (percent, "data.xlsx", [])]
)
def test_new_rows_alarm_where_the_fault_is(cli, write, file, faults):
    write(np.random.default_rng(0))
    trained(cli, file, "--set", "validation.outer_folds=0")
    assert cli("monitor", "out", "new.csv", "--out", "new").result("new")["not_judged"] == 0
    assert "trained without dataset.by" in cli("monitor", "out", "new.csv", "--set", "by=flow").err
    alarm = pd.read_csv("new/alarms.csv")["alarm"]
    assert alarm[faults].all() and alarm.drop(faults).mean() <= 0.03


def test_a_folder_of_tags_is_added_from_a_date(cli, tmp_path):
    table = plant(np.random.default_rng(0), 150)
    for folder, part in (("data", table[:60]), ("new", table[40:])):
        (tmp_path / folder).mkdir()
        for tag in ("flow", "temp"):
            part[["time", tag]].to_csv(f"{folder}/{tag}.csv", index=False)
    trained(cli, "data", "--set", "validation.outer_folds=0")
    ran = cli("retrain", "out", "new", "--from", "2024-03-01 02:00", "--jobs", 1)
    assert ran.result("out_retrained")["data"]["rows"] == 90
    assert ran.out.startswith("From old to new, on 10 added rows") and "Note" not in ran.err


def test_logged_faults_are_explained(cli):
    logged(np.random.default_rng(0))
    result = trained(cli, "data.csv --set events=log.csv", "--set", "validation.outer_folds=2")
    assert (result["selected_variables"], result["data"]["faults"]) == (["temp"], 200)


@pytest.mark.parametrize(
    ("write", "options", "rows", "noise"),
    [
        (weighed, "data.csv --set 'join={path: lab.csv, key: shot}'", 200, 0.05),
        (text_values, "data.csv", 150, 0.1),
        (float32, "data.parquet", 197, 0.2),
    ],
)
def test_the_error_is_that_of_the_noise(cli, write, options, rows, noise):
    write(np.random.default_rng(0))
    result = trained(cli, f"{options} --target y", "--set", "model=linear")
    assert (result["data"]["rows"], result["held_out"]["rmse"]) == (rows, pytest.approx(noise, rel=0.2))


def test_shuffled_rows_give_the_error_of_sorted_ones(cli, write_config):
    rng = np.random.default_rng(0)
    walks = pd.DataFrame(rng.normal(size=(200, 4)).cumsum(axis=0), columns=[*"abcy"])
    walks["stamp"] = plant(rng, 200)["time"]

    def rmse(table, name, **keys):
        config = write_config(table, name, {"target": "y", **keys}, kind="regression", model="linear")
        return cli("run", config, "--out", name).result(name)["held_out"]["rmse"]

    assert rmse(walks.sample(frac=1, random_state=0), "mixed") == rmse(walks, "sorted", time="stamp")
