"""What dataset.angles and dataset.conditions do with labelled faults. All values are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultbench.config.isolation import IsolationConfig
from faultbench.data.dataset import Dataset
from faultbench.features.corrections import Compass
from faultbench.kinds.detection.training import train
from faultbench.kinds.isolation import checks, training
from tests.support import config


def vanes(seed, north=0, rows=600):
    """The wind comes from everywhere, and in a fault the nacelle points 20 degrees off it."""
    rng = np.random.default_rng(seed)
    wind, is_fault = rng.uniform(0, 360, rows) + north, rng.random(rows) < 0.3
    values = np.column_stack([wind, wind + 20 * is_fault + rng.normal(0, 3, rows)]) % 360
    names = ("wind", "nacelle")
    return Dataset(values, names, is_fault, np.where(is_fault, "yaw", "ok"), angles=names)


def isolation_model(data):
    settings, problem = checks.checked(IsolationConfig(dataset={}), data)
    return training.train(problem, settings).model


@pytest.mark.parametrize("fit", [lambda data: train(data, config()).model, isolation_model])
def test_alarms_do_not_depend_on_where_north_is(fit):
    alarms = [fit(vanes(0, north)).score(vanes(1, north).values).alarm for north in (0, 130)]
    assert (alarms[0] != alarms[1]).mean() < 0.005
    assert (alarms[0] == vanes(1).is_fault).mean() > 0.98


def test_the_compass_joins_north_and_keeps_blanks_and_error_codes():
    cells = np.array([[358.0], [359], [1], [2], [3], [np.nan], [-9999]])
    compass = Compass.fit(Dataset(cells, ("vane",), np.zeros(7, bool), angles=("vane",)))
    np.testing.assert_array_equal(compass.apply(cells)[:, 0], [-2, -1, 1, 2, 3, np.nan, -9999])


def bearing(seed, faulty_loads, rows=400):
    """Its temperature follows the load, and is 3 degrees higher in a fault."""
    rng = np.random.default_rng(seed)
    is_fault = rng.random(rows) < 0.2
    load = np.where(is_fault, rng.uniform(*faulty_loads, rows), rng.uniform(0, 3, rows))
    temp = 40 + 10 * np.sin(load) + 3 * is_fault + rng.normal(0, 0.3, rows)
    return pd.DataFrame({"load": load, "temp": temp, "quality": np.where(is_fault, "hot", "ok")})


def test_a_condition_is_neither_evidence_nor_cause(cli, write_config):
    given = {"conditions": ["load"]}
    path = write_config(bearing(0, (2.5, 3)), dataset=given, validation={"outer_folds": 2})
    result = cli("run", path, "--out", "out").result("out")
    assert (result["selected_variables"], result["variables_read"]) == (["temp"], ["load", "temp"])
    assert result["rule"]["text"].startswith("hot when temp > ")
    assert "corrected to load " in result["rule"]["text"]
    assert result["rule"]["held_out_error"] < 0.02
    new = bearing(1, (0, 1))  # training saw faults only at high load
    new.loc[:1, "load"] = np.nan, -9999
    new.to_csv("new.csv", index=False)
    assert cli("monitor", "out", "new.csv", "--out", "new").status == 0
    alarms = pd.read_csv("new/alarms.csv")
    assert alarms["alarm"][:2].isna().all()
    assert (alarms["alarm"] == (new["quality"] == "hot")).mean() > 0.98
    assert "is in dataset.conditions" in cli("run", path, "--set", "constraints.keep=load").err


@pytest.mark.parametrize("classifier", ["svdd", "pca"])
def test_named_detectors_of_normal_rows_take_conditions_too(classifier):
    def rows(table):
        return Dataset(
            table[["load", "temp"]].to_numpy(), ("load", "temp"), table["quality"].to_numpy() == "hot"
        )

    seen, new = rows(bearing(0, (0, 3))), rows(bearing(1, (0, 3)))
    seen = replace(seen.take(~seen.is_fault), conditions=("load",))
    result = train(seen, config(classifier=classifier)).model.score(new.values)
    assert (result.alarm == new.is_fault).mean() > 0.95
    assert not result.contributions[:, 0].any()
