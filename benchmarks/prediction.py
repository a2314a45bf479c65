"""The tables on regression and forecasting in docs/figures.md."""

import json
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import holidays
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neural_network import MLPRegressor

from benchmarks.common import PROJECT, data_folder, show
from faultbench.data.simulate.foundry import simulate_foundry
from faultbench.models.boosting import Boosting
from faultbench.models.perceptron import Perceptron
from faultbench.run.runner import run_config

ALLOY = "C Si Mn P S Cr Mo W Ni Cu V Nb N Al O N_T N_Time CR_N T_T T_Time"
REAL = {"creep": "creep/creep.csv", "steel_energy": "steel_energy/Steel_industry_data.csv"}
ZONE, DAY, HELD_OUT_DAYS = "Australia/Melbourne", 48, 274


@cache
def run(name, *overrides):
    """In a process of its own, so that the code which a run loads is counted."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(timed_run, name, *overrides).result()


def timed_run(name, *overrides):
    """A shipped config on one core: its result and its CPU seconds."""
    if name in REAL:
        overrides = (f"dataset.path={json.dumps(str(data_folder() / REAL[name]))}", *overrides)
    with TemporaryDirectory() as folder:
        began = time.process_time()
        result = run_config(PROJECT / "configs" / f"{name}.yaml", Path(folder, name), 1, overrides)
        return result, time.process_time() - began


def model_lines(results, cell):
    """One line a model and one column a result, with the coverage of the first model's intervals below."""
    lines = [
        {"model": models[0]["model"]} | dict(zip(results, map(cell, models), strict=True))
        for models in zip(*(result["models"] for result in results.values()), strict=True)
    ]
    coverage = {case: f"{result['held_out']['coverage']:.1%}" for case, result in results.items()}
    return [*lines, {"model": "coverage of auto's 90% intervals"} | coverage]


def creep():
    if data_folder():
        by_alloy = run("creep", f"dataset.group=[{ALLOY.replace(' ', ', ')}]")[0]
        results = {"random splits": run("creep")[0], "whole alloys held out": by_alloy}
        lines = model_lines(
            results, lambda model: "{rmse:.2f} ({split_mean_rmse:.2f} ± {sd:.2f})".format(**model)
        )
        show("Creep rupture stress", lines, "RMSE in MPa: pooled (mean ± deviation over 30 splits).")


def direct_trees(table, known):
    """The peer: boosted trees on the change from yesterday, for each lead from midnight, in three fits.

    `table` has a row for each half hour of the wall clock. Returns forecasts of the held-out days.
    """
    demand, times = table["Demand"].ffill(), table.index
    lead = (np.arange(len(table)) - len(table)) % DAY

    def at_origin(values):
        return values.shift(1).where(lead == 0).ffill()

    yesterday = demand.shift(DAY)
    columns = [lead, times.day_of_week, times.day_of_year, yesterday, at_origin(demand)]
    columns += [demand.shift(days * DAY) - yesterday for days in (2, 7, 14)]
    columns += [at_origin(demand.diff(days * DAY)) for days in (1, 7)]
    if known:
        heat = table["Temperature"].ffill()
        days_off = pd.Series(times.date).isin(holidays.country_holidays("AU", "VIC", set(times.year)).keys())
        for signal in (heat, heat.rolling(6).mean(), heat.rolling(DAY).mean()):
            columns += [signal, signal.diff(DAY)]
        columns += [days_off.astype(float).shift(days * DAY) for days in (0, 1, 7)]
    rows, change = np.column_stack(columns), (table["Demand"] - yesterday).to_numpy()
    found = []
    for days in np.array_split(np.arange(-HELD_OUT_DAYS, 0), 3):
        start, stop = len(table) + DAY * days[0], len(table) + DAY * (days[-1] + 1)
        learnt = np.flatnonzero(~np.isnan(change[:start]))
        trees = HistGradientBoostingRegressor(
            loss="absolute_error", learning_rate=0.05, max_iter=500, early_stopping=False
        ).fit(rows[learnt], change[learnt])
        found.append(yesterday[start:stop] + trees.predict(rows[start:stop]))
    return pd.concat(found)


def victoria():
    if not data_folder():
        return
    path, lines = data_folder() / "victoria/vic_electricity.csv.gz", []
    table = pd.read_csv(path)
    wall_clock = pd.to_datetime(table["Time"]).dt.tz_convert(ZONE).dt.tz_localize(None)
    table = table[["Demand", "Temperature"]].groupby(wall_clock).mean().asfreq("30min")
    config = {"kind": "forecast", "dataset": {"path": str(path), "time": "Time", "target": "Demand"}}
    config |= {"horizon": DAY, "timezone": ZONE, "validation": {"days": HELD_OUT_DAYS}}
    for inputs, more in {
        "none": {},
        "temperature, holidays": {"known": "Temperature", "holidays": "AU-VIC"},
    }.items():
        with TemporaryDirectory() as folder:
            Path(folder, "victoria.yaml").write_text(json.dumps(config | more))
            result = run_config(Path(folder, "victoria.yaml"), Path(folder, "out"), 1)
            rows = pd.read_csv(Path(folder, "out/held_out.csv"), parse_dates=["time"])
        rows["peer"] = direct_trees(table, bool(more))[rows["time"]].to_numpy()
        errors = rows[["prediction", "peer", "last_week"]].sub(rows["actual"], axis=0).abs()
        for model, (_, error) in zip(
            ("auto", "direct boosted trees", "same time last week"), errors.items(), strict=True
        ):
            coverage = f"{result['held_out']['coverage']:.1%}" if model == "auto" else ""
            first = error[rows["lead"] == 1].mean()
            lines.append(
                {
                    "inputs": inputs,
                    "model": model,
                    "MAE": error.mean(),
                    "first step": first,
                    "coverage": coverage,
                }
            )
    show("Victoria, day ahead", lines, f"Over the last {HELD_OUT_DAYS} days.")


def steel_energy():
    if data_folder():
        results = {"with Load_Type": run("steel_energy")[0], "without": run("steel_energy", "known=[]")[0]}
        lines = model_lines(results, lambda model: f"{model['mae']:.2f} ({model['skill']:.1%})")
        show(
            "Steel plant, day ahead",
            lines,
            "MAE in kWh over the last 92 days, and how far below the baseline.",
        )


def steel_months():
    if not data_folder():
        return
    shown = ("month", "total_error_%", "peak_error_%", "bill_error_%")
    show(
        "Steel plant, by month",
        [{key: line[key] for key in shown} for line in run("steel_energy")[0]["months"]],
    )


def simulated():
    curing, foundry = (run(name)[0] for name in ("curing", "foundry"))
    show(
        "Simulated examples",
        [{"config": "curing"} | curing["held_out"], {"config": "foundry"} | foundry["held_out"]],
    )
    show(
        "Gains identified on the simulated foundry",
        [foundry["identification"]["gains"]],
        "The truth is 55 and 18.",
    )


def coverage_after(days, table, **dataset):
    """Trained on a table's first days, and scored on the next three weeks."""
    with TemporaryDirectory() as folder:
        table[: 96 * (days + 21)].to_csv(Path(folder, "meter.csv"), index=False)
        config = {"kind": "forecast", "dataset": {"path": "meter.csv", **dataset}, "horizon": 96}
        Path(folder, "meter.yaml").write_text(json.dumps(config | {"validation": {"days": 21, "folds": 1}}))
        return run_config(Path(folder, "meter.yaml"), Path(folder, "out"), 1)["held_out"]["coverage"]


def short_history():
    sets = {"foundry, simulated": ([simulate_foundry(seed) for seed in range(40, 46)], "time", "demand_kw")}
    if data_folder():
        steel = pd.read_csv(data_folder() / REAL["steel_energy"])
        sets["steel plant"] = ([steel[96 * day :] for day in range(5, 300, 50)], "date", "Usage_kWh")
    lines = []
    for name, (tables, time_column, target) in sets.items():
        lines.append({"data": name})
        for days in (16, 24, 35):
            found = [coverage_after(days, table, time=time_column, target=target) for table in tables]
            lines[-1][f"{days} days"] = f"{np.mean(found):.0%} ({min(found):.0%})"
    show("Coverage of 90% intervals after a short history", lines, "The mean of six series, and the least.")


def learners():
    rng, lines = np.random.default_rng(0), []
    trees = {"max_iter": 250, "min_samples_leaf": 5, "max_features": 0.5, "early_stopping": False}
    network = {"hidden_layer_sizes": 32, "activation": "tanh", "solver": "lbfgs", "alpha": 1, "max_iter": 300}
    pairs = {
        "trees": (Boosting(250, 31), HistGradientBoostingRegressor(**trees, random_state=0)),
        "mlp": (Perceptron(), MLPRegressor(**network, random_state=0)),
    }
    for count, inputs in ((1000, 15), (20_000, 40)):
        x = rng.normal(size=(2 * count, inputs))
        y = (
            10 * np.sin(x[:, 0] * x[:, 1] / 2) + 2 * x[:, 2] ** 2 + 3 * x[:, 3] + rng.normal(size=len(x))
        ) / 6
        for name, pair in pairs.items():
            pair[0].fit(x[:50], y[:50])  # loads the compiled code
            seconds, errors = [], []
            for learner in pair:
                began = time.process_time()
                with warnings.catch_warnings(action="ignore"):
                    fitted = learner.fit(x[:count], y[:count])
                seconds.append(time.process_time() - began)
                errors.append(np.std(fitted.predict(x[count:]).ravel() - y[count:]))
            ratios = {"times faster": seconds[1] / seconds[0], "RMSE over its": errors[0] / errors[1]}
            lines.append({"learner": name, "size": f"{count:,} x {inputs}"} | ratios)
    show("The compiled learners against scikit-learn's", lines, "With the same settings, on simulated rows.")


def run_times():
    names = [*(REAL if data_folder() else ()), "curing", "foundry"]
    show("The shipped configs", [{"config": name, "CPU s": run(name)[1]} for name in names])


TABLES = (creep, victoria, steel_energy, steel_months, simulated, short_history, learners, run_times)
