"""Models and configs that released versions wrote, on simulated rows. Never regenerate them."""

from pathlib import Path

import pytest

from faultbench.config.kinds import KINDS
from faultbench.config.loader import load_config
from faultbench.storage.model_file import FORMAT
from tests.support import assert_same_answers

FOLDERS = sorted(Path(__file__).parent.glob("format*/*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_released_model_opens_and_gives_the_same_answers(cli, folder):
    command, file = (
        ("monitor", "alarms.csv") if (folder / "alarms.csv").exists() else ("predict", "predictions.csv")
    )
    ran = cli(command, folder, folder / "plant.csv", "--out", "out")
    assert ran.status == 0, ran.err
    is_outdated = folder.parent.name == "format1" and load_config(folder / "config.yaml").kind == "detection"
    assert (ran.out + ran.err).count("from 0.2.0") == is_outdated
    assert_same_answers(Path("out", file), folder / file)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_format_has_a_model_of_every_kind(version):
    folders = [folder for folder in FOLDERS if folder.parent.name == f"format{version}"]
    assert {load_config(folder / "config.yaml").kind for folder in folders} == set(KINDS)
