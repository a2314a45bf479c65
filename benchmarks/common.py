"""Data, configs and printing that the benchmarks share."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.data.load import load_dataset
from faultbench.data.simulate.parts import ENGINE_HEAD, INJECTION, Process
from faultbench.data.spec import DatasetSpec
from faultbench.report.document import Table
from faultbench.report.paper import markdown

PROJECT = Path(__file__).parent.parent
THESIS_GRID = {"C": [1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 150], "s": [1, 10, 50, 100, 200, 300, 400, 450]}
THESIS = {"classifier": THESIS_GRID, "weights": {"beta": 0.5}}
COMMAND = [sys.executable, "-m", "faultbench"]


def show(title, lines, caption=""):
    print(markdown([Table("", title, pd.DataFrame(lines), caption)]), flush=True)


def config(**blocks):
    return DetectionConfig.model_validate({"dataset": {"builtin": "iris"}, **blocks})


def simulated_table(rows, variables, seed=0):
    """The injection process at any size: further variables are independent, with the same drift."""
    extra = {f"sensor_{j}": (0, 1) for j in range(len(INJECTION.variables), variables)}
    process = Process(INJECTION.variables | extra, 193, 25, INJECTION.faulty, INJECTION.causes)
    return process.simulate(seed, rows)


def as_dataset(table):
    values = table.drop(columns="quality")
    is_fault = (table["quality"] != "ok").to_numpy()
    return Dataset(np.ascontiguousarray(values, float), tuple(values), is_fault, ordered=True)


def simulated(rows, variables, seed=0):
    return as_dataset(simulated_table(rows, variables, seed))


def simulated_sets():
    return {
        "injection, simulated": simulated(218, 36),
        "engine head, simulated": as_dataset(ENGINE_HEAD.simulate(0)),
    }


def data_folder():
    """None without FAULTBENCH_DATA; the real sets are then left out."""
    folder = os.environ.get("FAULTBENCH_DATA")
    return Path(folder) if folder else None


def load(**spec):
    return load_dataset(DatasetSpec.model_validate(spec))


def real_sets():
    """Every published set that has both normal rows and faults."""
    sets = {"breast cancer": load(builtin="breast_cancer")}
    if folder := data_folder():
        sets["road lenses"] = load(path=folder / "road_lenses/data.csv", label="quality", normal=3)
        sets["SECOM"] = load(path=folder / "secom/secom_314x590.csv", label="Pass/Fail", normal=-1)
        skab = {"label": "anomaly", "normal": 0, "time": "datetime", "ignore": "changepoint"}
        for run in ("valve1/0", "valve2/0", "other/5"):
            sets[f"SKAB {run}"] = load(path=folder / f"skab/{run}.csv", **skab)
        for fault in (10, 11):
            sets[f"Tennessee {fault}"] = load(
                path=folder / f"tennessee_eastman/d{fault}_te.dat.gz", faults_from_row=161
            )
        plates = folder / "steel_plates"
        kinds = (plates / "Faults27x7_var").read_text().split()[-7:]
        sets["steel plates, Bumps normal"] = load(
            path=plates / "Faults.NNA",
            column_names=plates / "Faults27x7_var",
            label_columns=kinds,
            normal="Bumps",
        )
    return sets
