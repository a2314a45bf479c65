import numpy as np
import pandas as pd
import pytest

from faultbench.storage.model_file import load_model

QUICK = {"kind": "isolation", "classifier": {"trees": 20}, "validation": {"outer_folds": 3}}


def test_run_then_monitor(cli, write_config, plant, tmp_path, monkeypatch):
    config = write_config(plant(0), dataset={"ordered": True}, **QUICK)
    held_out = cli("run", config, "--out", "out", "--jobs", 1).result("out")["held_out"]
    assert held_out["interval"][0] < held_out["error"] == pytest.approx(1 - held_out["accuracy"])
    assert held_out["error"] < 0.15
    assert [(line["episodes"], line["missed"]) for line in held_out["faults"]] == [(3, 0)] * 3
    assert pd.read_csv("out/confusion.csv", index_col=0).sum(axis=1).tolist() == [1800, 390, 390, 390]

    new = plant(1)
    new.iloc[5, 0] = np.nan
    new.assign(quality=new.quality.str.upper()).to_csv("new.csv", index=False)
    monkeypatch.setattr("faultbench.apply.monitor.feed._BLOCK_CELLS", 1)
    naming = cli("monitor", "out", "new.csv", "--out", "seen").result("seen")["naming"]
    named = pd.read_csv("seen/alarms.csv")["fault"]
    whole = load_model(tmp_path / "out").model.score(new.drop(columns="quality").to_numpy()).fault
    assert named.isna().tolist() == (new.index == 5).tolist() and (named == whole).drop(5).all()
    assert naming["accuracy"] == pytest.approx((named == new.quality).drop(5).mean())


def test_labels_that_mean_nothing_score_as_chance(cli, write_config, plant):
    table = plant(0, "xyzzxyyzxyxzzyxxzy")
    config = write_config(table[table.quality != "ok"], dataset={"ordered": True, "normal": None}, **QUICK)
    assert cli("run", config, "--out", "out", "--jobs", 1).result("out")["held_out"]["accuracy"] < 0.5


def test_the_search_finds_the_variables_and_the_config_repeats_the_run(cli, write_config, clouds):
    config = write_config(
        clouds(0), **QUICK | {"classifier": {"name": "svm", "s": [1e-3, 2]}, "optimizer": "gbpso"}
    )
    first = cli("run", config, "--out", "out", "--jobs", 1).result("out")
    assert first["selected_variables"] == ["flow", "level"] and first["hyperparameters"]["s"] == 2
    assert (
        cli("run", "out/config.yaml", "--out", "again", "--jobs", 1).result("again")["held_out"]
        == first["held_out"]
    )
    clouds(1)[["flow", "level", "quality"]].to_csv("two.csv", index=False)
    assert cli("monitor", "out", "two.csv", "--out", "seen").result("seen")["naming"]["accuracy"] > 0.95


def test_compare_ranks_classifiers(cli, write_config):
    points = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    table = pd.DataFrame(points, columns=["x", "y"]).assign(
        quality=np.where(points.prod(axis=1) > 0, "ok", "bad")
    )
    ran = cli(
        "compare",
        write_config(table, **QUICK),
        "--classifiers",
        "bayes,knn",
        "--repeats",
        2,
        "--out",
        "c",
        "--jobs",
        1,
    )
    bayes, knn = (line["mean"] for line in ran.result("c")["tables"]["held_out"])
    assert knn < 0.1 < 0.3 < bayes


def test_hull_reduction_is_reported(cli, write_config, clouds):
    classifier = {"name": "svm", "kernel": "linear", "hull": "input"}
    config = write_config(
        clouds(0, [("ok", 0, 0), ("a", 0, 9)], 400).drop(columns=["heat", "speed"]),
        **QUICK | {"classifier": classifier},
    )
    whole, hull = cli("run", config, "--out", "out", "--jobs", 1).result("out")["hull"]
    assert hull["exact"] and hull["rows"] < whole["rows"] / 5
    assert (hull["margin"], hull["accuracy"]) == pytest.approx((whole["margin"], whole["accuracy"]), rel=0.01)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (["features.windows=4"], "time order"),
        (["features.redundant=[[heat, hot]]"], "no variable 'hot'"),
        (["features.residuals=[{of: heat, inputs: heat}]"], "predict itself"),
        (
            ["dataset.ordered=true", "features.residuals=[{of: heat, inputs: flow, lags: 500}]"],
            "lower its lags",
        ),
        (["features.redundant=[[heat, heat]]"], "paired with itself"),
        (["features.levels=false"], "no features"),
        (["dataset.label=speed", "dataset.normal=null"], "look like measurements"),
        (["dataset.label=null", "dataset.normal=null"], "dataset.label"),
        (["dataset.normal=null", "features.residuals=auto"], "normal rows"),
        (["dataset.normal=[ok, a, b]"], "nothing to tell apart"),
        (["constraints.min_variables=6"], "min_variables"),
    ],
)
def test_what_cannot_run_is_explained(cli, write_config, clouds, changes, said):
    ran = cli(
        "run", write_config(clouds(0), **QUICK), "--jobs", 1, *(f"--set={change}" for change in changes)
    )
    assert ran.status == 2 and said in " ".join(ran.err.split())
