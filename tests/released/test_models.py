"""Models and configs that released versions wrote, on simulated rows. Never regenerate them."""

from pathlib import Path

import pandas as pd
import pytest

from faultbench.config.kinds import KINDS
from faultbench.config.loader import load_config

FOLDERS = sorted(Path(__file__).parent.glob("format*/*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_released_model_opens_and_gives_the_same_answers(cli, folder):
    command, file = (
        ("monitor", "alarms.csv") if (folder / "alarms.csv").exists() else ("predict", "predictions.csv")
    )
    ran = cli(command, folder, folder / "plant.csv", "--out", "out")
    assert ran.status == 0, ran.err
    assert (ran.out + ran.err).count("from 0.2.0") == (
        load_config(folder / "config.yaml").kind == "detection"
    )
    pd.testing.assert_frame_equal(pd.read_csv(f"out/{file}"), pd.read_csv(folder / file), rtol=1e-6)


def test_released_configs_of_every_kind_still_load():
    assert {load_config(folder / "config.yaml").kind for folder in FOLDERS} == set(KINDS)
