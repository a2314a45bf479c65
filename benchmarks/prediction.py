"""The tables of docs/regression.md and docs/forecast.md."""

import json
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from benchmarks.common import PROJECT, data_folder, show
from faultbench.data.simulate.foundry import simulate_foundry
from faultbench.run.runner import run_config

ALLOY = "C Si Mn P S Cr Mo W Ni Cu V Nb N Al O N_T N_Time CR_N T_T T_Time"
REAL = {"creep": "creep/creep.csv", "steel_energy": "steel_energy/Steel_industry_data.csv"}
LEARNERS = (HistGradientBoostingRegressor, KernelRidge, Ridge, MLPRegressor, SVR)


@cache
def run(name, *overrides):
    """In a process of its own, so that the code which a run loads is counted."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(timed_run, name, *overrides).result()


def timed_run(name, *overrides):
    """A shipped config on one core: its result, its CPU seconds, and those spent in scikit-learn's `fit`."""
    if name in REAL:
        overrides = (f"dataset.path={json.dumps(str(data_folder() / REAL[name]))}", *overrides)
    fitting = []

    def timed(fit):
        def timed_fit(*arguments, **options):
            began = time.process_time()
            fitted = fit(*arguments, **options)
            fitting.append(time.process_time() - began)
            return fitted

        return timed_fit

    with TemporaryDirectory() as folder, ExitStack() as patches:
        for learner in LEARNERS:
            patches.enter_context(mock.patch.object(learner, "fit", timed(learner.fit)))
        began = time.process_time()
        result = run_config(PROJECT / "configs" / f"{name}.yaml", Path(folder, name), 1, overrides)
        return result, time.process_time() - began, sum(fitting)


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
        lines = model_lines(results, lambda model: f"{model['rmse']:.2f} ± {model['sd']:.2f}")
        show("Creep rupture stress", lines, "RMSE in MPa: mean and standard deviation over 30 splits.")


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


def overhead():
    lines = []
    for name in [*(REAL if data_folder() else ()), "curing", "foundry"]:
        _, total, fitting = run(name)
        lines.append(
            {"config": name, "CPU s": total, "in fit": fitting, "added": f"{total / fitting - 1:.0%}"}
        )
    caption = "What is added includes reading, features, every prediction, the model file and the report."
    show("Time beside scikit-learn's own", lines, caption)


TABLES = (creep, steel_energy, steel_months, simulated, short_history, overhead)
