import pandas as pd
import pytest


@pytest.fixture
def run(cli, write_config):
    def run(table, dataset=None, **blocks):
        dataset = {"target": "kW", "time": "time", **(dataset or {})}
        config = write_config(table, dataset=dataset, kind="forecast", **{"horizon": 24} | blocks)
        return cli("run", config, "--out", "model", "--jobs", 1)

    return run


@pytest.fixture
def predict(cli):
    def predict(table, *options):
        table.to_csv("new.csv", index=False)
        ran = cli("predict", "model", "new.csv", "--out", "new", *options)
        return pd.read_csv("new/predictions.csv") if ran.status == 0 else ran.err

    return predict
