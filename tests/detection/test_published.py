"""The thesis's results, and figures published for real data."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.monitoring import skab_counts, tennessee_rates
from faultbench.data.simulate.parts import ENGINE_HEAD, INJECTION, INJECTION_HARD
from faultbench.evaluation.correlation import correlated_groups


def test_iris(cli, project):
    result = cli("run", project / "configs/iris.yaml").result("results/iris")
    assert (result["selected_variables"], result["objective"], result["search_error"]) == (
        ["petal_length"],
        0.125,
        0,
    )
    assert (result["hyperparameters"]["C"], result["hyperparameters"]["s"]) == (1e-4, 1)
    pairs = pd.read_csv("results/iris/correlation.csv")
    assert pairs["pearson"].tolist() == pytest.approx(
        [-0.1176, 0.8718, 0.8179, -0.4284, -0.3661, 0.9629], abs=5e-5
    )
    assert pairs["kendall"].tolist() == pytest.approx(
        [-0.0770, 0.7185, 0.6553, -0.1860, -0.1571, 0.8069], abs=5e-5
    )
    assert pairs["pearson_p"][0] == pytest.approx(0.1519, abs=5e-5)
    stand_in = pd.read_csv("results/iris/stand_ins.csv").iloc[0]
    assert (stand_in["stand_in"], stand_in["search_error"]) == ("petal_width", 0)


def test_breast_cancer(cli, project):
    result = cli("run", project / "configs/breast_cancer.yaml").result("results/breast_cancer")
    assert (result["selected_variables"], result["data"]["rows"], result["data"]["missing_cells"]) == (
        ["x2"],
        699,
        16,
    )
    assert result["objective"] <= 0.0993


@pytest.mark.parametrize(
    ("case", "variable"),
    [("injection_case3", "dosing_rate"), ("engine_head_case3", "x3_vertical_hole_507R_exhaust")],
)
def test_the_planted_variable_is_selected(cli, project, case, variable):
    result = cli("run", project / f"configs/{case}.yaml").result(f"results/{case}")
    assert result["selected_variables"] == [variable]
    assert result["held_out"]["signal"] == "clear"


@pytest.mark.parametrize(
    ("name", "process", "shape", "groups"),
    [
        ("injection", INJECTION, (193, 25, 36), [{18, 27}, {19, 21, 36}, {25, 36}]),
        ("injection --hard", INJECTION_HARD, (193, 25, 36), [{18, 27}, {19, 21, 36}, {25, 36}]),
        ("engine-head", ENGINE_HEAD, (189, 16, 12), [{1, 3}, {5, 7, 9, 11}, {6, 8}, {10, 12}]),
    ],
)
def test_the_simulated_stand_ins_have_the_thesiss_shape(cli, project, name, process, shape, groups):
    assert cli("simulate", *name.split(), "--out", "new.csv").status == 0
    table = pd.read_csv("new.csv")
    pd.testing.assert_frame_equal(
        table, pd.read_csv(project / f"data/{name.replace(' --', '_').replace('-', '_')}.csv")
    )
    normal, faults = (table[table["quality"] == label].iloc[:, :-1].to_numpy() for label in ("ok", "defect"))
    assert (len(normal), len(faults), normal.shape[1]) == shape
    assert [set(group) for group in correlated_groups(normal, range(1, shape[2] + 1))] == groups
    overlap = faults[:, process.faulty - 1].min() < normal[:, process.faulty - 1].max()
    assert overlap == (process is not INJECTION)
    refused = cli("simulate", *name.split(), "--out", "new.csv", "--seed", 1)
    assert (refused.status, "--replace" in refused.err) == (2, True)


def test_road_lenses(cli, project, real_data):
    file = real_data / "road_lenses/data.csv"
    ran = cli("run", project / "configs/road_lenses.yaml", "--set", f"dataset.path={file}", "--out", "out")
    assert ran.result("out")["held_out"]["error"] <= 0.10


def test_secom_is_reported_as_weak(cli, real_data, tmp_path):
    file = real_data / "secom/secom_314x590.csv"
    (tmp_path / "secom.yaml").write_text(f"dataset: {{path: '{file}', label: Pass/Fail, normal: -1}}")
    ran = cli("run", "secom.yaml")
    assert ran.result("results/secom")["held_out"]["signal"] in ("weak", "none")
    assert not ran.out.startswith("Watch")


def test_pca_reproduces_the_tennessee_eastman_table(real_data):
    published = [99.88, 98.75, 12.88, 100, 33.63, 100, 100, 98.00, 8.38, 60.50, 78.88]
    published += [99.13, 95.38, 100, 14.13, 55.25, 95.25, 90.50, 42.13, 63.38, 52.13]
    variables = [f"x{column}" for column in (*range(1, 23), *range(42, 53))]
    classifier = {"name": "pca", "components": 9, "limit": "classical"}
    detection, normal = tennessee_rates(real_data, variables, classifier=classifier, alarm={"guard": False})
    assert 100 * detection == pytest.approx(published, abs=0.006)
    assert normal[160:].mean() == 0.06125


def test_defaults_on_tennessee_eastman(real_data):
    detection, normal = tennessee_rates(real_data)
    assert detection.mean() >= 0.84
    assert normal.mean() <= 0.015


def test_defaults_on_skab(real_data):
    counts = skab_counts(real_data)
    assert counts["F1"] >= 0.82
    assert counts["false alarms"] <= 0.2
    assert np.less(skab_counts(real_data, classifier="pca")["F1"], counts["F1"])
