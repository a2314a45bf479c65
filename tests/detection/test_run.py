import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import faultbench
from tests.support import QUICK, files_in, planted, table_of

CASES = sorted(path for path in (Path(__file__).parents[1] / "data/cases").iterdir() if path.suffix)


def without_times(result):
    return {key: value for key, value in result.items() if key != "timing"}


def test_the_first_run_leaves_every_promised_file(cli, project):
    ran = cli("run", project / "configs/injection_case1.yaml", "--set", "denoise.level=10")
    result, folder = ran.result("results/injection_case1"), Path("results/injection_case1")
    tables = [
        "convergence",
        "selected_variables",
        "hyperparameters",
        "timing",
        "correlation",
        "correlation_groups",
    ]
    others = ["config.yaml", "model.zip", "report.html", "convergence.png", "denoising.png", "trade_off.png"]
    assert {*(f"{name}.csv" for name in tables), *others} <= {path.name for path in folder.iterdir()}
    assert [result["data"][key] for key in ("rows", "variables", "normal", "faults")] == [218, 36, 193, 25]
    curve = pd.read_csv(folder / "convergence.csv")
    assert (len(curve), curve["objective"].iloc[-1]) == (80, result["objective"])
    held_out = result["held_out"]
    assert held_out["error"] == pytest.approx(
        0.05 * held_out["false_alarm_rate"] + 0.95 * held_out["miss_rate"]
    )
    assert held_out["interval"][0] <= held_out["error"] <= held_out["interval"][1]
    assert held_out["constant_answer"] == 0.05
    assert f"{held_out['all_variables']['error']:.3f} with all variables" in ran.out
    assert (result["selected_variables"], held_out["error"] <= 0.025) == (["dosing_rate"], True)
    assert "capped at 4" in ran.err


def test_one_seed_gives_one_result_whatever_the_workers_and_the_early_stop(cli, write_config):
    optimizer = {"name": "gbpso", **QUICK}
    config = write_config(table_of(planted(shift=2, variables=9)), optimizer=optimizer, denoise={"level": 2})
    first = without_times(cli("run", config, "--jobs", 1, "--out", "a").result("a"))
    assert without_times(cli("run", config, "--jobs", 2, "--out", "b").result("b")) == first
    assert (
        without_times(cli("run", config, "--set", "optimizer.early_stop=false", "--out", "c").result("c"))
        == first
    )
    assert without_times(cli("run", "a/config.yaml", "--out", "d").result("d")) == first
    assert without_times(faultbench.run_config(config, out="e")) == first
    assert Path("a/model.zip").read_bytes() == Path("b/model.zip").read_bytes()
    assert without_times(cli("run", config, "--seed", 1, "--out", "f").result("f")) != first


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.name)
def test_files_as_users_save_them_give_one_answer(cli, path):
    normal = "None" if path.stem == "label-none" else "OK"
    assert cli("init", path, "--label", "quality", "--normal", normal).status == 0
    [config] = Path().glob("*.yaml")
    result = cli("run", config, "--out", "out", "--set", "validation.outer_folds=0").result("out")
    assert [result["data"][key] for key in ("normal", "faults", "variables")] == [48, 12, 4]
    assert result["selected_variables"] == ["Temp °C"]


@pytest.mark.parametrize(
    "classifier",
    [
        {"name": "mddm", "kernel": "poly", "limit": {"false_alarm": 0.05}},
        {"name": "svdd", "kernel": "linear", "limit": "radius"},
        {"name": "svdd", "solver": "osqp", "C": 0.1, "s": 2},
        {"name": "pca", "limit": "classical"},
    ],
    ids=str,
)
def test_each_detector_and_limit_runs_end_to_end(cli, write_config, classifier):
    if classifier.get("solver") == "osqp":
        pytest.importorskip("osqp")
    table = table_of(planted(rows=80, variables=3, faults=16, shift=8))
    config = write_config(table, classifier=classifier, validation={"folds": 4, "outer_folds": 2})
    result = cli("run", config).result("results/plant")
    assert result["selected_variables"] == ["v1"]
    assert result["held_out"]["error"] < 0.12


def test_awkward_columns_neither_break_nor_win(cli, write_config):
    data = planted(rows=40, variables=60, faults=10, shift=9)
    table = table_of(data).assign(
        constant=7.0,
        switch=np.arange(40) % 3 // 2,
        mostly_frozen=np.arange(40) == 5,
        empty=np.nan,
        twin=data.values[:, 0],
        tiny=data.values[:, 2] * 1e-9,
        huge=data.values[:, 3] * 1e9,
    )
    table.loc[3, "v4"] = np.inf
    config = write_config(
        table.rename(columns={"v1": "NO", "v5": "101"}), denoise={"wavelet": "haar"}, optimizer=QUICK
    )
    assert cli("run", config).result("results/plant")["selected_variables"] == ["NO"]


def test_a_column_that_moves_only_in_faults_is_a_perfect_detector(cli, write_config):
    data = planted(shift=0)
    result = cli("run", write_config(table_of(data).assign(trip=data.is_fault * 1e-9))).result(
        "results/plant"
    )
    assert (result["selected_variables"], result["certified"]) == (["trip"], True)
    assert result["held_out"]["miss_rate"] == 0


def test_a_search_on_a_sample_says_so(cli, write_config):
    ran = cli(
        "run", write_config(table_of(planted(rows=600, faults=60, shift=7)), optimizer={"max_rows": 150})
    )
    result = ran.result("results/plant")
    assert (result["search"]["rows"], result["selected_variables"]) == (150, ["v1"])
    assert "learnt from 150 of the 600 rows" in Path("results/plant/report.html").read_text("utf-8")


def test_an_error_limit_that_cannot_be_met_is_the_first_thing_said(cli, write_config):
    ran = cli("run", write_config(table_of(planted(shift=1)), constraints={"max_f1": 0.01}, optimizer=QUICK))
    assert not ran.result("results/plant")["search"]["meets_max_f1"]
    assert ran.out.startswith("No subset found meets constraints.max_f1")


def test_the_trade_off_says_which_beta_picks_which_size(cli, write_config):
    table = table_of(planted(shift=7, faults=40, columns=(1, 4)))
    config = write_config(table, alarm={"guard": False})  # which would catch the other fault type
    assert cli("run", config).result("results/plant")["stability"]["v4"] == 1
    sizes = pd.read_csv("results/plant/trade_off.csv").set_index("size")
    assert sizes["held_out_error"][1] > sizes["held_out_error"][2] + 0.1
    for step, size in ((-0.01, 1), (0.01, 2)):
        ran = cli("run", config, "--set", f"weights.beta={sizes['beta_from'][2] + step}", "--out", "beta")
        assert len(ran.result("beta")["selected_variables"]) == size


SORTED = table_of(planted()).sort_values("quality")
NORMAL_ONLY = table_of(planted(shift=0), labelled=False)


@pytest.mark.parametrize(
    ("table", "blocks", "words"),
    [
        (SORTED, {"denoise": {}}, "sorted by label"),
        (table_of(planted()), {"denoise": {"wavelet": "db55"}}, "did you mean 'db5'"),
        (table_of(planted()), {"weights": {"a1": -1}}, "weights.a1"),
        (table_of(planted()), {"optimiser": "ga"}, "optimizer"),
        (table_of(planted()), {"dataset": {"normal": "good"}}, "'bad'"),
        (table_of(planted()), {"dataset": {"normal": None}}, "which label is normal"),
        (table_of(planted()), {"classifier": {"limit": "radius", "C": 1e-4}}, "smallest usable"),
        (table_of(planted()), {"constraints": {"keep": "v9"}}, "no variable 'v9'"),
        (table_of(planted()), {"constraints": {"min_variables": 7}}, "min_variables"),
        (table_of(planted(faults=1)), {}, "only 1 fault row"),
        (table_of(planted(faults=2)), {}, "only 2 fault rows"),
        (NORMAL_ONLY, {"optimizer": "ga"}, "needs fault rows"),
        (NORMAL_ONLY, {"classifier": {"limit": "weighted"}}, "needs fault rows"),
        (NORMAL_ONLY, {"classifier": {"C": [1, 2]}}, "Give one value"),
        (NORMAL_ONLY[:5], {}, "5 normal rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_users_fault_gets_one_message_and_leaves_earlier_results(cli, write_config, table, blocks, words):
    Path("results/plant").mkdir(parents=True)
    Path("results/plant/notes.txt").write_text("mine")
    ran = cli("run", write_config(table, **blocks))
    assert (ran.status, ran.err.count("Error:")) == (2, 1)
    assert words in ran.err
    assert files_in(Path("results")) == {str(Path("plant/notes.txt")): b"mine"}


def test_help_loads_no_numerical_library():
    program = "import sys, json, faultbench.cli as c; c.app(['--help'], standalone_mode=False); "
    program += "print(json.dumps(list(sys.modules)))"
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "Usage" in output
    assert not {"numpy", "pandas", "numba", "pyarrow", "scipy"} & set(json.loads(output.splitlines()[-1]))
