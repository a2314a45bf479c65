"""Whole results folders that released versions wrote, on simulated rows. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from faultbench.config.kinds import KINDS
from faultbench.storage.model_file import FORMAT
from tests.support import assert_same_answers, files_in

FOLDERS = sorted(Path(__file__).parent.glob("results*/*"))
every_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")


def keys_of(tree, above=()):
    """Keys that are data, such as the names of variables and stages, are no promise."""
    for key, value in tree.items():
        yield (*above, key)
        if key in ("data", "held_out", "search") and value:
            yield from keys_of(value, (*above, key))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_format_has_one_of_every_kind(version):
    assert {folder.name for folder in FOLDERS if folder.parent.name == f"results{version}"} >= set(KINDS)


@every_folder
def test_its_model_gives_the_same_scores(cli, folder):
    [expected] = [path for path in folder.glob("*.csv") if path.stem in ("alarms", "predictions")]
    command = "monitor" if expected.stem == "alarms" else "predict"
    ran = cli(command, folder / "run", folder / "new.csv", "--out", "out")
    assert ran.status == 0, ran.err
    assert_same_answers(Path("out", expected.name), expected)


@every_folder
def test_its_config_runs_into_it_and_loses_no_file_key_or_column(cli, folder):
    shutil.copytree(folder / "run", "run")
    stored = files_in(Path("run"))
    ran = cli(
        "run", "run/config.yaml", "--set", f"dataset.path={folder / 'plant.csv'}", "--out", "run", "--jobs", 1
    )
    old, new = json.loads(stored["result.json"]), ran.result("run")
    assert files_in(Path("run/earlier/1")) == stored
    assert set(keys_of(old)) <= set(keys_of(new))
    assert new["selected_variables"] == old["selected_variables"]
    assert set(stored) <= {path.name for path in Path("run").iterdir()}
    for name in (name for name in stored if name.endswith(".csv")):
        assert set(pd.read_csv(folder / "run" / name)) <= set(pd.read_csv(f"run/{name}")), name
