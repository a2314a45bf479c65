from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultbench.config.isolation import IsolationConfig
from faultbench.data.dataset import Dataset
from faultbench.kinds.isolation.checks import checked
from faultbench.kinds.isolation.training import train

VARIABLES = ("flow", "level", "heat", "heat_spare", "speed")


@pytest.fixture(scope="session")
def plant():
    """A simulated plant in time order: 200 normal rows, then 130 of each fault in turn."""

    def simulate(seed, faults=("leak", "shake", "stuck") * 3):
        rng = np.random.default_rng(seed)
        labels = np.array([label for fault in faults for label in ["ok"] * 200 + [fault] * 130])
        drive = np.convolve(rng.normal(size=len(labels) + 9), np.ones(10) / 3, "valid")
        table = pd.DataFrame(
            np.outer(drive, [1, -1, 2, 2, 0]) + rng.normal(0, 0.3, (len(labels), 5)), columns=VARIABLES
        )
        table.loc[labels == "leak", "level"] -= 2
        table.loc[labels == "shake", "flow"] += rng.normal(0, 1.5, (labels == "shake").sum())
        table.loc[labels == "stuck", "heat"] = 0.5
        table.loc[labels == "new", "speed"] += 4
        return table.assign(quality=labels)

    return simulate


@pytest.fixture(scope="session")
def clouds():
    """Simulated rows in no order, each class shifted along a variable of its own."""

    def simulate(seed, shifts=(("ok", 0, 0), ("a", 0, 6), ("b", 1, 6)), rows=80):
        points = np.random.default_rng(seed).normal(size=(len(shifts), rows, 5))
        for own, (_, column, shift) in zip(points, shifts, strict=True):
            own[:, column] += shift
        labels = np.repeat([label for label, _, _ in shifts], rows)
        return pd.DataFrame(points.reshape(-1, 5), columns=VARIABLES).assign(quality=labels)

    return simulate


@pytest.fixture(scope="session")
def fitted():
    def fit(table, ordered=False, normal="ok", conditions=(), **blocks):
        labels, values = table["quality"].to_numpy(str), table.drop(columns="quality")
        data = Dataset(values.to_numpy(), tuple(values), (labels != normal) & bool(normal), labels, ordered)
        data = replace(data, conditions=conditions)
        config, problem = checked(IsolationConfig(dataset={}, **{"classifier": {"trees": 30}} | blocks), data)
        return train(problem, config).model

    return fit
