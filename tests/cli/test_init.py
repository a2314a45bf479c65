import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from faultbench.cli import app
from faultbench.config import examples
from faultbench.config.loader import load_config
from faultbench.data.load import load_dataset
from faultbench.errors import InputError

PLANT = "when,flow,NO\n2024-01-03,1.5,yes\n2024-01-02,2.5,no\n2024-01-01,9.5,no\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plant.csv").write_text(PLANT)


def init(*arguments):
    return CliRunner().invoke(app, ["init", *arguments], catch_exceptions=False)


def loaded(config):
    return load_dataset(load_config(Path(config)).dataset)


def test_the_config_fits_the_file():
    init("plant.csv", "--label", "NO", "--normal", "no", "--out", "configs/a.yaml")
    data = loaded("configs/a.yaml")
    assert (data.values[:, 0].tolist(), data.is_fault.tolist()) == ([9.5, 2.5, 1.5], [False, False, True])
    text = Path("configs/a.yaml").read_text()
    assert text.startswith("# yaml-language-server: $schema=faultbench.schema.json\n")
    assert "path: ../plant.csv" in text
    assert "$defs" in json.loads(Path("configs/faultbench.schema.json").read_text())


def test_the_commented_settings_are_valid():
    init("plant.csv", "--label", "NO", "--normal", "no")
    start, optional = Path("plant.yaml").read_text().split("lists every key.")
    Path("plant.yaml").write_text(start + optional.replace("\n# ", "\n"))
    assert load_config(Path("plant.yaml")).denoise.wavelet == "db5"


@pytest.mark.parametrize("is_series", [True, False])
def test_normal_rows_that_follow_each_other_are_ordered(is_series):
    steps = np.random.default_rng(0).normal(size=(200, 3))
    pd.DataFrame(steps.cumsum(axis=0) if is_series else steps).add_prefix("x").to_csv("rig.csv", index=False)
    init("rig.csv")
    assert loaded("rig.yaml").ordered == is_series


def test_init_never_overwrites():
    Path("plant.yaml").write_text("mine")
    with pytest.raises(InputError, match="never overwrites"):
        init("plant.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["plant.csv", "plant.yaml"]
    assert Path("plant.yaml").read_text() == "mine"


def test_a_label_needs_its_normal_value():
    with pytest.raises(InputError, match="'no' in 2 rows, 'yes' in 1 row"):
        init("plant.csv", "--label", "NO")


def test_a_constant_column_that_is_named_like_a_label_is_pointed_out_first():
    lines = (f"{row / 7},{row % 2},1,0" for row in range(30))
    Path("plant.csv").write_text("\n".join(["flow,pump,valve,ATT_FLAG", *lines]))
    assert "whole numbers: 'ATT_FLAG', 'pump'." in init("plant.csv").output


def test_dates_that_read_either_way_are_left_to_the_user():
    Path("plant.csv").write_text("when,flow\n01/02/2024,1.5\n02/02/2024,2.5\n")
    assert "dataset.day_first" in init("plant.csv").output
    assert loaded("plant.yaml").time is None
    init("plant.csv", "--set", "day_first=true", "--out", "dated.yaml")
    assert str(loaded("dated.yaml").time[0]).startswith("2024-02-01")


def test_an_example_comes_with_its_data(monkeypatch):
    for name, text in {"configs/demo.yaml": "dataset:\n  path: ../data/p.csv\n", "data/p.csv": PLANT}.items():
        Path("shipped", name).parent.mkdir(parents=True)
        Path("shipped", name).write_text(text)
    monkeypatch.setattr(examples, "examples_folder", lambda: Path("shipped"))
    init("--example", "demo", "--out", "trial")
    assert loaded("trial/demo.yaml").source == str(Path("trial/data/p.csv"))
    with pytest.raises(InputError, match="Did you mean 'demo'"):
        init("--example", "dem")


@pytest.mark.parametrize("name", ["iris", "injection_case1", "engine_head_case3"])
def test_shipped_examples_load(name):
    assert f"faultbench run {name}.yaml" in init("--example", name).output
    assert loaded(f"{name}.yaml").is_fault.any()


def test_the_comparison_example_brings_its_configs():
    init("--example", "injection_case2")
    assert "faultbench compare compare.yaml" in init("--example", "compare").output
    assert len(loaded("injection_case3.yaml").names) == 36
