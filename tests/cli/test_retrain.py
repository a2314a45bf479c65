import numpy as np
import pandas as pd


def test_it_says_when_the_new_model_is_worse(cli, write_config):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": rng.normal(size=300), "b": rng.normal(size=300)})
    table["weight"] = table["t"] + rng.normal(0, 0.1, 300)
    blocks = {"kind": "regression", "model": "linear", "validation": {"outer_folds": 0}}
    config = write_config(table[:150], dataset={"target": "weight"}, **blocks)
    assert cli("run", config, "--out", "model", "--jobs", 1).status == 0
    for misread in (0, 1):
        table.loc[150:249, "weight"] += misread  # in the rows that the trial model learns from
        table[150:].to_csv("new.csv", index=False)
        ran = cli("retrain", "model", "new.csv", "--jobs", 1)
        assert ran.out.startswith("From old to new, on 50 added rows")
        assert ("does worse" in ran.out) == bool(misread)
