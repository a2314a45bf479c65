from pathlib import Path

import pandas as pd
import pytest

from faultbench.run.compare.plan import entries_of, study_of
from tests.support import QUICK, planted, table_of


@pytest.fixture
def config(write_config):
    table = table_of(planted(rows=90, variables=12, shift=3)).rename(columns={"v1": "50%_flow|&"})
    return write_config(table, optimizer=QUICK, validation={"folds": 4, "outer_folds": 2})


def test_tables_agree_with_single_runs_and_with_each_other(cli, config):
    ran = cli("compare", config, "--optimizers", "none,ga,auto", "--repeats", 8, "--out", "out", "--jobs", 1)
    assert ran.status == 0, ran.err
    runs = pd.read_csv("out/runs.csv").set_index(["method", "seed"])
    single = cli("run", config, "--set", "optimizer.name=ga", "--seed", 5, "--out", "one").result("one")
    line = runs.loc["ga-svdd", 5]
    assert (line["objective"], line["held_out_error"]) == pytest.approx(
        (single["objective"], single["held_out"]["error"])
    )
    assert line["unique_evaluations"] == single["search"]["unique_evaluations"]
    objective, ga = pd.read_csv("out/objective.csv").set_index("method"), runs.loc["ga-svdd"]["objective"]
    assert objective.loc["ga-svdd", ["f", "sd", "gap"]].tolist() == pytest.approx(
        [ga.mean(), ga.std(), ga.mean() - runs["objective"].min()]
    )
    tests = pd.read_csv("out/wilcoxon.csv").set_index(["measure", "first", "second"])
    assert tests.loc["objective", "none-svdd", "ga-svdd"]["verdict"] == "ga-svdd is better"
    curves = pd.read_csv("out/convergence.csv")
    assert curves[curves["method"] == "ga-svdd"]["median"].iloc[-1] == pytest.approx(ga.median())
    assert r"50\%\_flow\textbar{}\&" in Path("out/tables.tex").read_text()
    assert r"50%\_flow\|\&" in Path("out/tables.md").read_text()
    assert "Friedman" in ran.out


def test_it_says_when_there_are_too_few_seeds(cli, config):
    options = "--optimizers", "gbpso,random", "--classifiers", "svdd,mddm", "--repeats", 2, "--jobs", 1
    ran = cli("compare", config, *options, "--out", "out")
    assert "too few seeds" in ran.out
    assert len(pd.read_csv("out/runs.csv")) == 8
    assert set(pd.read_csv("out/friedman.csv")["verdict"]) == {"too few seeds to tell"}


def test_the_default_study_is_the_thesiss(cli, project):
    entries = entries_of(study_of([project / "configs/compare.yaml"], [], [], None, []))
    assert len(entries) == 3 * 5 * 10
    small = "--set", "optimizer.iterations=1", "--set", "validation.outer_folds=0", "--set", "denoise=null"
    assert cli("compare", "--repeats", 1, "--jobs", 1, *small).status == 0
    runs = pd.read_csv("results/compare/runs.csv")
    assert runs["config"].unique().tolist() == [f"injection_case{case}" for case in (1, 2, 3)]
    assert runs["method"].unique().tolist() == [
        "none-svdd",
        "ga-svdd",
        "bpso-svdd",
        "gbpso-svdd",
        "gbpso-mddm",
    ]


def test_an_unknown_optimizer_is_refused_before_any_work(cli, config):
    ran = cli("compare", config, "--optimizers", "ga,pso")
    assert (ran.status, "gbpso" in ran.err) == (2, True)
    assert not Path("results").exists()
