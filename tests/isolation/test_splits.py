"""A batch is held out whole, also in the search."""

import numpy as np
import pandas as pd
import pytest

MEMORY = {"kind": "isolation", "classifier": {"name": "knn", "neighbours": 1}}


@pytest.fixture
def batches():
    """The label means nothing, but the five rows of a batch share it and are nearly equal."""
    rng, batch = np.random.default_rng(0), np.repeat(range(80), 5)
    values = rng.normal(size=(80, 3))[batch] + rng.normal(0, 1e-3, (400, 3))
    table = pd.DataFrame(values, columns=list("xyz")).assign(batch=batch)
    return table.assign(quality=np.array(["ok", "bad"])[batch % 2]).sample(frac=1, random_state=0)


def test_memorising_batches_earns_nothing(cli, write_config, batches):
    config = write_config(batches, dataset={"group": "batch"}, optimizer="auto", **MEMORY)
    result = cli("run", config, "--out", "out", "--jobs", 1).result("out")
    assert result["held_out"]["error"] > 0.3
    assert result["objective"] > 0.3
