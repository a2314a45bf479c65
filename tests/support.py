"""Seeded data and configs that many tests share."""

import time

import numpy as np
import pandas as pd

from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.kinds.detection.experiment import DetectionExperiment

QUICK = {"population": 10, "iterations": 6}


def config(**blocks):
    return DetectionConfig.model_validate({"dataset": {"builtin": "iris"}, **blocks})


def planted(seed=0, rows=150, variables=6, faults=25, shift=4.0, columns=(1,), **fields):
    """Independent noise. The faults, at random rows, take turns at shifting one of `columns`."""
    rng = np.random.default_rng(seed)
    values, at = rng.normal(size=(rows, variables)), rng.choice(rows, faults, replace=False)
    values[at, np.resize(columns, faults)] += shift
    return Dataset(values, tuple(f"v{j}" for j in range(variables)), np.isin(np.arange(rows), at), **fields)


def table_of(data, labelled=True):
    table = pd.DataFrame(data.values, columns=data.names)
    return table.assign(quality=np.where(data.is_fault, "bad", "ok")) if labelled else table


def trial_of(data, settings):
    """A whole experiment's held-out estimate, without files."""
    experiment = DetectionExperiment(settings, data, brief=True)
    return experiment.trial({task.name: task.function(*task.arguments) for task in experiment.tasks()})


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def assert_same_answers(found, expected):
    """Of two CSV files. The default monitor rounds some scales, and processors round differently."""
    close = {"atol": 1e-5} if "dead" in pd.read_csv(expected) else {}
    pd.testing.assert_frame_equal(pd.read_csv(found), pd.read_csv(expected), rtol=1e-6, **close)
