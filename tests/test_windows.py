"""What only Windows has: cmd, files that cannot be replaced while they are open, and drives."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from faultbench import run_config
from faultbench.cli.console import say_next
from tests.processes import WINDOWS, held_open, press_ctrl_c
from tests.support import files_in, planted, table_of, wait_until

pytestmark = pytest.mark.skipif(not WINDOWS, reason="only Windows has cmd, drives and locks on open files")
ROWS = table_of(planted(rows=400, variables=3, faults=0), labelled=False)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    ROWS.to_csv(folder / "plant.csv", index=False)
    (folder / "plant.yaml").write_text("dataset: plant.csv\nclassifier: pca\nvalidation: {outer_folds: 0}")
    return folder / "plant.yaml"


@pytest.fixture(scope="module")
def model(config):
    run_config(config, config.parent / "model", jobs=1)
    return config.parent / "model"


def log(rows, mode="a"):
    rows.to_csv("log.csv", index=False, mode=mode, header=mode == "w")


def judged():
    return Path("out/alarms.csv").exists() and Path("out/alarms.csv").read_bytes().count(b"\n") - 1


def test_the_next_line_can_be_pasted_into_cmd(tmp_path, capsys):
    paths = ["results\\plant", "D:\\R&D line 2\\it's (new)", "10% to 20% load", "a^b;c=d,e!", "%OS%OS% x"]
    say_next("run", *paths)
    (tmp_path / "echo.py").write_text("import sys; open('got', 'w').write('|'.join(sys.argv[1:]))")
    typed = capsys.readouterr().out.replace("Next: faultbench", f'"{sys.executable}" -S echo.py')
    subprocess.run("cmd", input=f"{typed}exit\n", text=True, cwd=tmp_path, capture_output=True, timeout=60)
    assert (tmp_path / "got").read_text().split("|") == ["run", *paths]


def test_arguments_arrive_as_typed(cli):
    """A browser names a download data[1].csv, which as a pattern would mean data1.csv."""
    ROWS[:30].to_csv("data[1].csv", index=False)
    ROWS[:40].to_csv("data1.csv", index=False)
    assert "Rows: 30 used" in cli("inspect", "data[1].csv").out
    assert cli("init", "data*.csv").status == 0
    assert "path: data*.csv" in Path("data.yaml").read_text()


def test_data_and_config_may_be_on_another_drive(cli, project, tmp_path):
    if project.drive == tmp_path.drive:
        pytest.skip("the project and the temporary folder are on one drive")
    quick = "--set", "optimizer=none", "--set", "classifier=pca", "--set", "validation.outer_folds=0"
    assert cli("init", project / "data/tennessee_normal.csv").status == 0
    for config in ("tennessee_normal.yaml", project / "configs/iris.yaml", project / "configs/iris.yaml"):
        ran = cli("run", config, *quick, "--jobs", 1)
        assert ran.status == 0, ran.err
    assert sorted(os.listdir("results")) == ["iris", "tennessee_normal"]  # noqa: PTH208


@pytest.mark.parametrize("name", ["selected_variables.csv", "report.html", "result.json", ".faultbench.json"])
def test_a_rerun_with_a_result_open_leaves_the_results_whole(cli, config, name):
    rerun = "run", config, "--out", "out", "--jobs", 1
    assert cli(*rerun).status == 0
    before = files_in(Path())
    with held_open(Path("out", name)):
        refused = cli(*rerun, "--seed", 1)
    assert (refused.status, f"{name} is open in another program" in refused.err) == (2, True)
    assert files_in(Path()) == before
    assert cli(*rerun, "--seed", 1).status == 0


def test_following_goes_on_while_a_spreadsheet_holds_its_files(cli, spawn, model):
    log(ROWS[:100], "w")
    follower = spawn("monitor", model, "log.csv", "--follow", "--out", "out")
    wait_until(lambda: judged() == 100 and Path("out/result.json").exists())
    with held_open(*Path("out").glob("*.csv")):
        log(ROWS[100:200])
        assert any("alarms.csv is open in another program" in line for line in follower.stderr)
        assert judged() == 100
    wait_until(lambda: judged() == 200)
    with held_open("out/alarms.csv"):
        log(ROWS[200:300] + 50)
        assert any("ALARM from row 201" in line for line in follower.stdout)
        press_ctrl_c(follower)
        assert follower.wait(60) == 0
    assert cli("monitor", model, "log.csv", "--resume", "--out", "out").result("out")["rows"] == 300
    assert pd.read_csv("out/alarms.csv")["row"].tolist() == list(range(1, 301))


def test_a_logger_may_rename_its_file_at_any_moment(cli, spawn, model):
    log(ROWS[:100], "w")
    spawn("monitor", model, "log.csv", "--follow", "--out", "out")
    wait_until(lambda: judged() == 100)
    end = time.monotonic() + 3  # thirty of the follower's looks at the file
    while time.monotonic() < end:
        Path("log.csv").rename("log.tmp")
        Path("log.tmp").rename("log.csv")
    log(ROWS[100:200])
    Path("log.csv").rename("log.csv.1")
    log(ROWS[200:300], "w")
    wait_until(lambda: judged() == 300)
