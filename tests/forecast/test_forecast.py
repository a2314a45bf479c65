"""`run`, `predict` and `compare` for a forecast, as users call them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from faultbench.data.simulate.foundry import GAINS, POLE, simulate_foundry

FLAT = {"energy": {"price": 1}}
ONE_FIT = {"model": "linear", "validation": {"days": 0}}


def hourly(days=35, start="2024-01-01", zone=None, seed=0):
    """Demand follows the local working day and a plan; `echo` is measured with it and gives it away."""
    rng = np.random.default_rng(seed)
    time = pd.date_range(start, periods=24 * days, freq="h", tz=zone)
    plan = np.repeat(rng.integers(0, 4, 4 * days), 6)
    kw = 50 + 40 * ((time.hour >= 8) & (time.hour < 17)) + 10 * plan + rng.normal(0, 1, len(time))
    return pd.DataFrame({"time": time, "plan": plan, "echo": 2 * kw, "kW": kw})


def test_values_after_the_origin_do_not_change_a_forecast(run):
    def forecasts(table):
        small = {"trees": 10, "hidden": 2}
        run(table, horizon=30, model=small, validation={"days": 5, "folds": 1}).result("model")
        return pd.read_csv("model/held_out.csv").drop(columns="actual")

    table = hourly(25)
    table.loc[len(table) - 64 : len(table) - 61, "kW"] = np.nan  # a gap that ends at the third origin
    before = forecasts(table)
    table.loc[len(table) - 60 :, ["kW", "echo", "plan"]] *= 7
    after = forecasts(table)
    pd.testing.assert_frame_equal(after[:-30], before[:-30])
    assert (after["prediction"][-30:] != before["prediction"][-30:]).all()


def test_only_known_inputs_are_used(run):
    blind, planned = (
        run(hourly(), model="linear", known=known, validation={"folds": 1}).result("model")["held_out"]
        for known in ([], ["plan"])
    )
    assert blind["mae"] > 5
    assert planned["mae"] < 1.5  # the noise alone is 0.8
    kw = hourly()["kW"]
    assert blind["baseline_mae"] == pytest.approx(kw.diff(168).tail(blind["rows"]).abs().mean())


def test_trees_learn_a_load_that_is_mostly_zero(run):
    table = hourly().assign(kW=lambda rows: 30.0 * rows["time"].dt.hour.between(8, 16))
    result = run(table, horizon=4, model={"name": "trees", "trees": 60}, validation={"folds": 1}).result(
        "model"
    )
    assert result["held_out"]["mae"] < 0.06


def test_the_loop_follows_a_known_autoregression(run, predict):
    table = hourly(400)
    table["kW"] = 100 + lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=len(table)))
    run(table, horizon=6, **ONE_FIT).result("model")
    table.loc[len(table) - 4 :, "kW"] = 100 + 5 / 0.8 ** np.arange(3, -1, -1) / 2
    expected = 100 + 2.5 * 0.8 ** np.arange(1, 7)
    np.testing.assert_allclose(predict(table)["prediction"], expected, atol=0.35)


@pytest.mark.parametrize("holidays", ["DE-BY", ["2024-05-01", "2024-05-09", "2024-05-20", "2024-05-30"]])
def test_a_holiday_is_forecast_as_a_sunday(run, predict, holidays):
    table = hourly(45, "2024-04-15")
    time = table["time"].dt
    off = (time.day_of_week > 4) | ((time.month == 5) & time.day.isin([1, 9, 20]))
    table["kW"] -= 10 * table["plan"] + 40 * (off & time.hour.between(8, 16))
    run(table, holidays=holidays, model={"name": "direct", "trees": 10}, validation={"days": 0}).result(
        "model"
    )
    assert predict(table)["prediction"].between(46, 54).all()  # Corpus Christi, a Thursday
    assert predict(table[:-24])["prediction"].max() > 85


def test_the_direct_member_follows_a_level_that_training_never_saw(run, predict):
    table = hourly(77).assign(kW=lambda rows: rows["kW"] - 10 * rows["plan"] + 60 * (rows.index > 35 * 24))
    run(table[: 35 * 24], model={"name": "direct", "trees": 10}, validation={"days": 0}).result("model")
    np.testing.assert_allclose(predict(table[:-24])["prediction"], table["kW"][-24:], atol=5)


def test_predict_scores_the_readings_that_came_in_since_training(run, predict):
    table = hourly(40)
    past, future = table[:-60], table[-60:-36]
    run(past, known="plan", **ONE_FIT).result("model")
    promised = predict(pd.concat([past, future.assign(kW=np.nan)]))
    assert json.loads(Path("new/result.json").read_text())["errors"] is None
    predict(table)
    scored, errors = pd.read_csv("new/scored.csv"), json.loads(Path("new/result.json").read_text())["errors"]
    np.testing.assert_allclose(scored["actual"], table["kW"][-60:], rtol=1e-5)
    np.testing.assert_allclose(scored["prediction"][:24], promised["prediction"])
    assert errors["mae"] == pytest.approx((scored["prediction"] - scored["actual"]).abs().mean(), rel=1e-4)
    assert errors["rows"] == 60 and errors["mae"] < 1.5


def test_predict_takes_a_plan_in_either_way_or_does_without(run, predict):
    table = hourly(36)
    past, future = table[:-24], table[-24:]
    run(past, known="plan", **ONE_FIT).result("model")
    future[["time", "plan"]].to_csv("plan.csv", index=False)
    found = predict(past, "--plan", "plan.csv")
    assert pd.to_datetime(found["time"]).tolist() == future["time"].tolist()
    np.testing.assert_allclose(found["prediction"], future["kW"], atol=5)
    pd.testing.assert_frame_equal(predict(pd.concat([past, future.assign(kW=np.nan)])[::-1]), found)
    unplanned = predict(past[["time", "kW"]])
    assert (unplanned["upper"] - unplanned["lower"]).mean() > 4 * (found["upper"] - found["lower"]).mean()
    assert "no plan for plan at 2024-02-04 23:00" in predict(past[:-1], "--plan", "plan.csv")
    assert "latest four weeks" in predict(past[-100:])
    assert "every 1 hour" in predict(past[::2])
    assert "no column 'kW'" in predict(past.drop(columns="kW"))


@pytest.mark.parametrize("written", ["local", "with offsets", "utc"])
@pytest.mark.parametrize(("start", "hours", "two_oclocks"), [("2024-03-01", 743, 0), ("2024-10-01", 745, 2)])
def test_clock_changes(run, predict, written, start, hours, two_oclocks):
    table = hourly(42, start, "Europe/Berlin")
    local = table["time"].dt.tz_localize(None)
    table["time"] = {"local": local, "utc": table["time"].dt.tz_convert("UTC")}.get(written, table["time"])
    settings = {"timezone": "Europe/Berlin", "utc": written == "utc", "stamps": "start", "tariff": FLAT}
    result = run(table, known="plan", model="linear", validation={"days": 16, "folds": 1}, **settings).result(
        "model"
    )
    assert result["held_out"]["mae"] < 1.6  # the working day did not move by an hour
    assert result["bills"][0]["total"] == pytest.approx(table["kW"][:hours].sum(), abs=0.01)
    change = local.diff().dropna().ne(pd.Timedelta(hours=1)).idxmax()
    times = pd.to_datetime(predict(table[: change - 3])["time"])
    assert times.tolist() == local[change - 3 : change + 21].tolist()
    assert (times.dt.hour[:12] == 2).sum() == two_oclocks


def test_each_meter_of_a_fleet_has_its_own_history_and_plan(run, predict):
    fleet = pd.concat(
        hourly(22, seed=size).assign(meter=f"M{size}", kW=lambda t, size=size: size * t["kW"])
        for size in (1, 3)
    ).sort_values("time", kind="stable")
    past, coming = fleet[:-48], fleet[-48:].sort_values(["meter", "time"])
    run(past, {"by": "meter"}, known=["plan"], **ONE_FIT).result("model")
    coming[["time", "meter", "plan"]].to_csv("plan.csv", index=False)
    found = predict(pd.concat([past, past[-1:].assign(meter="M9")]), "--plan", "plan.csv")
    assert found["meter"].tolist() == coming["meter"].tolist()
    np.testing.assert_allclose(found["prediction"], coming["kW"], rtol=0.15)
    assert json.loads(Path("new/result.json").read_text())["unseen"] == {"M9": 1}


def test_gaps_and_overlapping_exports(run):
    table = hourly(42).drop(index=[*range(400, 600), *range(900, 905)])
    twice = pd.concat([table[:200], table[150:]])
    result = run(twice, known="plan", model="linear", tariff=FLAT, validation={"folds": 1}).result("model")
    assert result["held_out"]["mae"] < 2
    assert result["held_out"]["rows"] == 240 - 5
    assert sum(bill["total"] for bill in result["bills"]) == pytest.approx(table["kW"].sum(), abs=0.02)


def test_stamps_at_the_end_of_an_interval_are_billed_in_its_month(run, predict, cli):
    table = hourly(31, "2024-01-01 01:00").rename(columns={"kW": "use_MWh"})
    [bill] = run(table, {"target": "use_MWh"}, tariff=FLAT, **ONE_FIT).result("model")["bills"]
    assert (bill["month"], bill["total"]) == ("2024-01", pytest.approx(1000 * table["use_MWh"].sum()))
    expected = predict(table[:-24])["expected"].sum() + table["use_MWh"][:-24].sum()
    assert pd.read_csv("new/bills.csv")["total"].item() == pytest.approx(1000 * expected)


def test_shipped_example(cli, project):
    shipped = pd.read_csv(project / "data/foundry.csv")
    pd.testing.assert_frame_equal(shipped, simulate_foundry())
    options = ["--set", "model=linear", "--set", "validation.folds=1", "--out", "out", "--jobs", 1]
    result = cli("run", project / "configs/foundry.yaml", *options).result("out")
    assert 0.85 <= result["held_out"]["coverage"] <= 0.95
    assert result["identification"]["gains"] == pytest.approx(GAINS, rel=0.03)
    assert result["identification"]["denominator"] == pytest.approx([1, -POLE], abs=0.02)
    [month] = result["months"]
    assert abs(month["total_error_%"]) < 2 and abs(month["peak_error_%"]) < 5
    recorded, at_night, lower, cap = result["scenarios"]
    assert recorded["energy_kwh"] == pytest.approx(shipped["demand_kw"].sum() / 4)
    assert at_night["energy_kwh"] == pytest.approx(recorded["energy_kwh"], rel=1e-4)
    assert at_night["cost_change"] < 0
    saved = 0.1 * GAINS["furnace_t_h"] * shipped["furnace_t_h"].sum() / 4
    assert lower["energy_kwh_change"] == pytest.approx(-saved, rel=0.02)
    assert (cap["energy_kwh_change"], cap["peak_kw"]) == (0, 450)


def test_a_scenario_from_a_plan_file(run):
    table = hourly()
    table[["time"]].assign(plan=0)[:240].to_csv("idle.csv", index=False)
    result = run(table, known="plan", scenarios=[{"name": "idle", "plan": "idle.csv"}], **ONE_FIT).result(
        "model"
    )
    assert result["scenarios"][1]["energy_kwh_change"] == pytest.approx(
        -10 * table["plan"][:240].sum(), rel=0.02
    )


def test_init_and_compare_pair_by_week_not_by_seed(cli):
    hourly().to_csv("meter.csv", index=False)
    assert cli("init", "meter.csv", "--target", "kW", "--horizon", 4).status == 0
    options = ["--classifiers", "linear,trees", "--set", "model.trees=2", "--set", "validation.folds=1"]
    result = cli("compare", "meter.yaml", *options, "--repeats", 6, "--out", "both", "--jobs", 1).result(
        "both"
    )
    assert result["tables"]["wilcoxon"][0]["verdict"].startswith("too few")


@pytest.mark.parametrize(
    ("table", "blocks", "message"),
    [
        (hourly(12), {}, "Add data"),
        (hourly(), {"validation": {"days": 30}}, "lower horizon or validation.days"),
        (hourly().assign(time=range(840)), {}, "holds no dates"),
        (hourly(70)[::7], {}, "divides a day"),
        (pd.concat([hourly(), hourly(seed=1)]), {}, "one meter"),
        (pd.concat([hourly(1, "1970-01-01")[:1], hourly()]), {}, "wrong date"),
        (hourly(), {"holidays": "XX-YY"}, "no known country"),
        (hourly(), {"known": "kW"}, "is the target"),
        (hourly(), {"known": "plans"}, "Did you mean 'plan'"),
        (hourly(), {"timezone": "Berlin"}, "not a time zone"),
        (hourly(), {"tariff": "absent.yaml"}, "absent.yaml"),
        (hourly(), {"tariff": {"energy": {"price": 1, "contracted": 5}}}, "needs `additional_price`"),
        (
            hourly(),
            {"tariff": FLAT | {"time_of_use": [{"name": "a", "price": 1, "hours": "8-9"}]}},
            "08:00-12:00",
        ),
        (hourly(), {"scenarios": [{"name": "a", "schedule": {"plan": {"scale": 2}}}]}, "`known` must list"),
    ],
)
def test_what_cannot_run_is_explained(run, table, blocks, message):
    ran = run(table, **blocks)
    assert ran.status == 2
    assert message in ran.err


def test_steel_energy(cli, project, real_data):
    """One fit of the trees alone; benchmarks/prediction.py runs the config as shipped."""
    changes = [
        f"dataset.path={real_data / 'steel_energy/Steel_industry_data.csv'}",
        "model=trees",
        "validation.folds=1",
    ]
    options = [part for change in changes for part in ("--set", change)]
    result = cli("run", project / "configs/steel_energy.yaml", *options, "--out", "out", "--jobs", 1).result(
        "out"
    )
    assert result["held_out"]["baseline_mae"] == pytest.approx(12.94, abs=0.01)
    assert result["held_out"]["skill"] >= 0.25
    assert 0.85 <= result["held_out"]["coverage"] <= 0.95
    assert len(result["bills"]) == 12


def test_an_error_code_is_a_gap_in_training_and_in_the_history(run, predict):
    clean = hourly()
    coded = clean.assign(kW=clean["kW"].mask(clean.index.isin([300, 838]), -9999))
    result = run(coded, known="plan", model="linear", validation={"folds": 1}).result("model")
    assert result["held_out"]["mae"] < 1.5
    np.testing.assert_allclose(predict(coded)["prediction"], predict(clean)["prediction"], atol=5)


def test_intervals_from_a_short_history_cover_what_they_claim(run):
    small = {"model": {"name": "trees", "trees": 30}, "validation": {"days": 21, "folds": 1}, "horizon": 96}
    tables = (simulate_foundry(seed, 96 * (16 + 21)).rename(columns={"demand_kw": "kW"}) for seed in range(3))
    assert (
        0.85
        <= np.mean([run(table, **small).result("model")["held_out"]["coverage"] for table in tables])
        <= 0.96
    )
