"""`run`, `predict`, `compare` and `init` for a regression, as users call them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from faultbench.data.simulate.curing import simulate_curing

ONE_FIT = {"model": {"name": "linear", "ridge": 0.001}, "validation": {"outer_folds": 0}}


def line(rows=120, seed=0):
    """y = 3a - 2b + 30 for grade x, and 5 more for grade y, with noise of 0.1."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    table["grade"] = rng.choice(["x", "y"], rows)
    signal = 3 * table["a"] - 2 * table["b"] + 30 + 5 * (table["grade"] == "y")
    return table.assign(y=signal + rng.normal(0, 0.1, rows))


@pytest.fixture
def run(cli, write_config):
    def run(table, dataset=None, **blocks):
        config = write_config(table, dataset={"target": "y", **(dataset or {})}, kind="regression", **blocks)
        return cli("run", config, "--out", "model", "--jobs", 1)

    return run


@pytest.fixture
def predict(cli):
    def predict(table):
        table.to_csv("new.csv", index=False)
        assert cli("predict", "model", "new.csv", "--out", "new").result("new")["rows"] == len(table)
        return pd.read_csv("new/predictions.csv")

    return predict


def test_default_model_on_fresh_batches(run, predict):
    table = simulate_curing(1).rename(columns={"strength_mpa": "y"})
    run(table, {"group": "batch"}, validation={"outer_folds": 0}).result("model")
    fresh = simulate_curing(2, 3000)
    found, actual = predict(fresh), fresh["strength_mpa"]
    assert np.sqrt(np.mean((found["prediction"] - actual) ** 2)) < 3  # the noise alone is 1.9
    assert 0.85 <= actual.between(found["lower"], found["upper"]).mean() <= 0.95
    assert found["outside"].mean() < 0.05
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile("model/model.zip").namelist()} == {
        "json",
        "npy",
    }


def test_the_pooled_error_leads_and_a_short_interval_is_called_so(run):
    table = line(500)
    table.loc[200:299, "y"] += np.random.default_rng(1).normal(0, 2, 100)
    result = run(table, {"ordered": True}, model=ONE_FIT["model"]).result("model")
    rows, answer = pd.read_csv("model/held_out.csv"), " ".join(result["answer"])
    assert result["held_out"]["rmse"] == pytest.approx(
        np.sqrt(np.mean((rows["prediction"] - rows["actual"]) ** 2))
    )
    assert "fall short" in answer and "rows 201 to 300" in answer
    assert "short" not in " ".join(run(line(500), model=ONE_FIT["model"]).result("model")["answer"])


@pytest.mark.parametrize(
    ("rows", "interval", "supported"), [(30, 0.99, False), (38, 0.95, False), (39, 0.95, True)]
)
def test_an_interval_needs_enough_rows(run, rows, interval, supported):
    answer = run(line(rows), interval=interval, **ONE_FIT).result("model")["answer"]
    assert ("cannot support" not in " ".join(answer)) == supported


def test_variables_are_ranked_and_their_effects_are_in_their_own_units(run):
    table = line(600).assign(a=lambda rows: 200 + 10 * rows["a"])
    importance = run(table, model=ONE_FIT["model"]).result("model")["importance"]
    assert list(importance)[:3] == ["a", "grade", "b"]
    assert importance["b"] == pytest.approx(
        2 * 2**0.5 - 0.1, rel=0.1
    )  # two draws differ by root 2 deviations
    effects = dict(list(pd.read_csv("model/effects.csv").groupby("variable")))
    assert set(effects) == {"a", "b", "grade"}
    slope, level = np.polyfit(effects["a"]["value"].astype(float) - 200, effects["a"]["prediction"], 1)
    assert (slope, level) == pytest.approx((0.3, 32.5), rel=0.01)
    assert effects["grade"]["prediction"].diff().iloc[1] == pytest.approx(5, abs=0.05)


def test_svr_with_a_logarithm_is_scikit_learns(run, predict):
    table, fresh = (
        line(seed=seed).drop(columns="grade").assign(a=lambda t: np.exp(t["a"])) for seed in (0, 1)
    )
    svr = {"name": "svr", "kernel": "poly", "C": 10, "epsilon": 0.1, "gamma": 1}
    run(table, model=svr, transforms={"A": "log"}, validation={"outer_folds": 0}).result("model")
    plain = make_pipeline(StandardScaler(), SVR(kernel="poly", C=10, epsilon=0.1, gamma=1 / 4, coef0=1))
    inputs = [t.assign(a=np.log(t["a"])).drop(columns="y") for t in (table, fresh)]
    expected = plain.fit(inputs[0], table["y"]).predict(inputs[1])
    np.testing.assert_allclose(predict(fresh)["prediction"], expected, atol=0.3)


def test_a_transformed_target_is_predicted_in_its_own_unit(run, predict):
    table, fresh = (line(seed=seed).assign(y=lambda t: np.exp(t["y"] / 5)) for seed in (0, 1))
    run(table, transforms={"y": "log"}, **ONE_FIT).result("model")
    np.testing.assert_allclose(predict(fresh)["prediction"], fresh["y"], rtol=0.08)


def test_each_input_row_gets_a_line_and_strange_rows_a_flag(run, predict):
    table = line(300).assign(d=lambda t: t["c"] + 0.01 * t["d"])
    run(table, **ONE_FIT).result("model")
    usual = {"GRADE": "Y ", "d": 0, "c": 0, "b": 0, "a": 1, "remark": "=1+1"}
    changes = [{}, {"a": 40}, {"GRADE": "z"}, {"c": 2, "d": -2}, {"b": None}, dict.fromkeys(list(usual)[:5])]
    found = predict(pd.DataFrame([usual | change for change in changes]))
    assert found["prediction"][0] == pytest.approx(38, abs=0.1)
    assert found["cause"].fillna("").tolist() == ["", "a", "grade", "a new combination of values", "", ""]
    assert found["outside"].tolist()[:5] == [0, 1, 1, 1, 0]
    assert found["missing"].tolist() == [0, 0, 0, 0, 1, 5]
    assert found["prediction"].isna().tolist() == [False] * 5 + [True]


def test_many_variables_do_not_make_ordinary_rows_strange(run, predict):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 100))).add_prefix("v")
    run(table[:150].assign(y=table["v0"]), **ONE_FIT).result("model")
    assert predict(table[150:])["outside"].mean() < 0.08


def test_search_finds_the_variables_that_matter(run, predict):
    result = run(line(), optimizer="auto", **ONE_FIT).result("model")
    assert result["selected_variables"] == ["a", "b", "grade"]
    fresh = line(seed=1)
    np.testing.assert_allclose(predict(fresh[["a", "b", "grade"]])["prediction"], fresh["y"], atol=0.5)


def test_held_out_rows_do_not_reach_the_search(run):
    def predictions(table):
        run(table, model="linear", optimizer="auto", validation={"splits": 1}).result("model")
        return pd.read_csv("model/held_out.csv")

    table = line()
    before = predictions(table)
    table.loc[before["row"] - 1, "y"] = 1000 * table["c"]
    columns = ["prediction", "lower", "upper"]
    pd.testing.assert_frame_equal(predictions(table)[columns], before[columns])


@pytest.mark.parametrize("together", ["batch", ["a", "b"], "copies", "time"])
def test_memorising_earns_nothing(run, together):
    """The target is noise that is constant over each run of equal rows."""
    table = line(30).drop(columns="grade").assign(y=np.random.default_rng(5).normal(size=30))
    table = table.rename_axis("batch").reset_index().loc[np.repeat(range(30), 5)]
    dataset = {} if together in ("copies", "time") else {"group": together}
    if together != "copies":
        table["c"] += np.linspace(0, 1e-3, len(table))
    if together == "time":
        table["made"] = pd.date_range("2024-01-13", periods=len(table), freq="h")
    memory = {"name": "kernel_ridge", "gamma": 10, "ridge": 1e-4}
    assert run(table, dataset, model=memory).result("model")["held_out"]["r2"] < 0.3


def test_rivals_are_ranked_on_the_same_splits(run):
    rivals = [{"name": "trees", "trees": 5, "leaves": 2}, {"name": "linear", "ridge": 100, "label": "stiff"}]
    result = run(line(), model="linear", rivals=rivals, validation={"splits": 8}).result("model")
    rows = pd.read_csv("model/held_out.csv")
    assert rows.groupby("split").size().tolist() == [24] * 8
    by_split = ((rows["prediction"] - rows["actual"]) ** 2).groupby(rows["split"]).mean() ** 0.5
    assert result["held_out"]["split_mean_rmse"] == pytest.approx(by_split.mean())
    assert pd.read_csv("model/friedman.csv")["ranked_first"].item() == "linear"
    assert pd.read_csv("model/wilcoxon.csv")["verdict"].tolist()[:2] == ["linear is better"] * 2


def test_init_and_compare(cli):
    line().to_csv("parts.csv", index=False)
    assert cli("init", "parts.csv", "--target", "y").status == 0
    options = ["--classifiers", "linear,svr", "--set", "validation.splits=6", "--set", "model.gamma=6"]
    result = cli("compare", "parts.yaml", *options, "--out", "both", "--jobs", 1).result("both")
    [pair] = result["tables"]["wilcoxon"]
    assert pair["verdict"] == "linear is better"
    assert pair["p_overlap"] >= pair["p"]


@pytest.mark.parametrize(
    ("table", "dataset", "blocks", "message"),
    [
        (line(), {"target": None}, {}, "add `target`"),
        (line(12), {}, {}, "needs 20 or more"),
        (line().assign(y=1.0), {}, {}, "always 1"),
        (line()[["y"]], {}, {}, "no input that varies"),
        (line(), {"group": "grade"}, {}, "2 groups"),
        (line(), {}, {"transforms": {"a": "log"}}, "has no log"),
        (line(), {}, {"transforms": {"grade": "sqrt"}}, "holds text"),
        (line(), {}, {"transforms": {"grad": "log"}}, "Did you mean 'grade'"),
        (line(), {}, {"rivals": ["svr", "svr"]}, "give each a `label`"),
    ],
)
def test_what_cannot_run_is_explained(run, table, dataset, blocks, message):
    ran = run(table, dataset, **blocks)
    assert ran.status == 2
    assert message in ran.err


def test_predict_explains_what_it_cannot_do(run, cli):
    run(line(), **ONE_FIT).result("model")
    line().drop(columns="b").to_csv("short.csv", index=False)
    line(0).to_csv("empty.csv", index=False)
    with zipfile.ZipFile("model/model.zip") as good, zipfile.ZipFile("damaged.zip", "w") as damaged:
        for name in good.namelist():
            damaged.writestr(name, good.read(name).replace(b'"weights": [\n    1.0', b'"weights": [1.0, 1.0'))
    for arguments, message in [
        (("predict", "model", "short.csv"), "no column 'b'"),
        (("predict", "model", "empty.csv"), "no rows"),
        (("predict", "model", "plant.csv", "--plan", "plant.csv"), "--plan is for a forecast"),
        (("predict", "damaged.zip", "plant.csv"), "is damaged"),
        (("monitor", "model", "plant.csv"), "faultbench predict"),
    ]:
        ran = cli(*arguments)
        assert (ran.status, message in ran.err) == (2, True), ran.err


def test_predict_refuses_a_detection_model(cli, write_config):
    config = write_config(line(), classifier="pca", optimizer="none", validation={"outer_folds": 0})
    cli("run", config, "--out", "model", "--jobs", 1).result("model")
    ran = cli("predict", "model", "plant.csv")
    assert ran.status == 2
    assert "faultbench monitor" in ran.err


def test_creep(cli, project, real_data):
    """Two of the thirty splits; benchmarks/prediction.py runs them all."""
    changes = ["--set", f"dataset.path={real_data / 'creep/creep.csv'}", "--set", "validation.splits=2"]
    result = cli("run", project / "configs/creep.yaml", *changes, "--out", "creep", "--jobs", 1).result(
        "creep"
    )
    errors = {model["model"]: model["rmse"] for model in result["models"]}
    assert errors["auto"] < min(11.5, errors["cubic SVR"])
    assert errors["cubic SVR"] == pytest.approx(12.47, abs=2.5)


def test_constraints_choose_variables(run):
    chosen = run(line(), constraints={"max_variables": 2, "keep": "C"}, **ONE_FIT).result("model")
    assert chosen["selected_variables"] == ["a", "c"]
    assert "not applied" in run(line(), optimizer="none", constraints={"max_variables": 2}, **ONE_FIT).err


def test_rows_of_one_batch_do_not_flatter_though_no_group_is_named(run):
    table = line(30).drop(columns="grade").assign(y=np.random.default_rng(5).normal(size=30))
    table = table.loc[np.repeat(range(30), 5)].assign(c=lambda t: t["c"] + np.linspace(0, 1e-3, 150))
    memory = {"name": "kernel_ridge", "gamma": 10, "ridge": 1e-4}
    ran = run(table, model=memory)
    assert ran.result("model")["held_out"]["r2"] < 0.3
    assert "validation.shuffle" in ran.err
    assert run(table, model=memory, validation={"shuffle": True}).result("model")["held_out"]["r2"] > 0.9


def test_a_new_batch_is_outside_only_if_it_is_unlike_the_others(run, predict):
    table, fresh = (line(60, seed).drop(columns="grade").assign(d=lambda t: t["a"]) for seed in (0, 1))
    table = table.loc[np.repeat(range(60), 5)].assign(c=lambda t: t["c"] + np.linspace(0, 1e-2, 300))
    run(table, **ONE_FIT).result("model")
    assert predict(fresh)["outside"].mean() < 0.15
    assert (predict(fresh.assign(a=1.8, b=0, c=0, d=-1.8))["cause"] == "a new combination of values").all()


@pytest.mark.parametrize("column", ["y", "a"])
def test_a_sorted_table_is_still_shuffled(run, column):
    table = line(200).assign(y=lambda t: np.tanh(t["a"]) + t["b"] / 20)[["a", "y"]].sort_values(column)
    assert run(table, model={"name": "trees", "trees": 50}).result("model")["held_out"]["r2"] > 0.95


def test_a_setting_that_changed_once_does_not_make_a_record_a_sorted_table(run):
    record = line(200).drop(columns="grade").cumsum() / 10 + line(200, 1).drop(columns="grade") / 10
    record["y"], record["cooler"] = record["a"], np.arange(200) // 70
    design = pd.MultiIndex.from_product([range(4)] * 4, names=list("abcd")).to_frame(index=False)
    for table, held_out in ((record, "blocks of rows"), (design.assign(y=design.prod(axis=1)), "at random")):
        assert held_out in " ".join(run(table, model="linear").out.split())


def test_an_angle_goes_round(run, predict):
    table = line().assign(wind_direction=np.random.default_rng(0).uniform(0, 360, 120))
    table["y"] += 10 * np.cos(np.radians(table["wind_direction"]))
    run(table, **ONE_FIT).result("model")
    np.testing.assert_allclose(predict(table)["prediction"], table["y"], atol=0.4)
    assert (predict(table.assign(wind_direction=-9999))["cause"] == "wind_direction").all()


def test_error_codes_are_missing_and_a_long_tail_is_not(run, predict):
    table = line(200).assign(d=lambda t: np.exp(3 * t["d"]))
    table.loc[[5, 70], "a"], table.loc[9, "y"] = -9999, 32767
    ran = run(table, model="linear")
    assert "3 error codes in a and y" in ran.err
    assert ran.result("model")["held_out"]["mae"] < 0.2
    coded = predict(table).loc[5]
    assert (coded["cause"], coded["lower"] < table["y"][5] < coded["upper"] < 50) == ("a", True)
    assert json.loads(Path("new/result.json").read_text())["errors"]["mae"] < 0.2


@pytest.mark.parametrize("blank", ["a", "grade", "d"])
def test_the_interval_holds_where_an_input_is_blank(run, predict, blank):
    run(line(400), **ONE_FIT).result("model")
    fresh = line(1000, seed=1)
    found = predict(fresh.assign(**{blank: np.nan}))
    assert 0.85 <= fresh["y"].between(found["lower"], found["upper"]).mean() <= (0.96 if blank == "d" else 1)


def test_an_input_that_echoes_the_target_is_pointed_out(run):
    table = line().assign(echo=lambda t: 2 * t["y"] + t["d"])
    assert "almost a straight line in echo" in run(table, **ONE_FIT).err
