from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from faultbench.config.loader import load_config
from faultbench.evaluation.significance import critical_difference, not_told_apart
from faultbench.kinds.experiment import Trial
from faultbench.report.paper import latex, markdown
from faultbench.run.compare.plan import Entry, entries_of, study_of
from faultbench.run.compare.tables import outcome
from tests import support
from tests.support import QUICK, planted, table_of


@pytest.fixture
def config(write_config):
    table = table_of(planted(rows=90, variables=12, shift=3)).rename(columns={"v1": "50%_flow|&"})
    return write_config(table, classifier="svdd", optimizer=QUICK, validation={"folds": 4, "outer_folds": 2})


def test_tables_agree_with_single_runs_and_with_each_other(cli, config):
    ran = cli("compare", config, "--optimizers", "none,ga,auto", "--repeats", 8, "--out", "out", "--jobs", 1)
    assert ran.status == 0, ran.err
    runs = pd.read_csv("out/runs.csv").set_index(["method", "seed"])
    single = cli(
        "run",
        config,
        "--set",
        "optimizer.name=ga",
        "--set",
        "validation.shuffle=true",
        "--seed",
        5,
        "--out",
        "one",
    ).result("one")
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


def labels(config, *optimizers, overrides=(), sweeps=()):
    entries = entries_of(study_of([config], optimizers, (), 1, overrides, sweeps))
    return {entry.method: entry.config for entry in entries}


def test_a_swept_key_multiplies_only_the_methods_that_have_it(config):
    found = labels(config, "bpso", "ga", sweeps=["optimizer.transfer=set,flip", "optimizer.mutation=0.1,0.3"])
    assert {name: (c.optimizer.transfer, c.optimizer.mutation) for name, c in found.items()} == {
        "bpso-svdd transfer=set": ("set", 0.2),
        "bpso-svdd transfer=flip": ("flip", 0.2),
        "ga-svdd mutation=0.1": ("set", 0.1),
        "ga-svdd mutation=0.3": ("set", 0.3),
    }
    assert [c.classifier.C for c in labels(config, sweeps=["classifier.C=[1,2],3"]).values()] == [[1, 2], [3]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "run --set optimizer=gbpso --set optimizer.transfer=flip",
            "optimizer.transfer does not apply to gbpso",
        ),
        ("run --set classifier.ridge=0.5", "classifier.ridge does not apply to svdd"),
        ("compare --optimizers ga,gbpso --set optimizer.transfer=flip", "optimizer.transfer does not apply"),
        ("compare --optimizers ga --sweep optimizer.c1=1,2", "changes none of these methods"),
        ("compare --sweep optimizer.pupolation=3,4", "did you mean 'population'"),
        ("compare --sweep seed", "write key=a,b,c"),
    ],
)
def test_a_key_that_would_be_ignored_is_refused(cli, config, arguments, message):
    ran = cli(*arguments.split(), config)
    assert (ran.status, message in ran.err) == (2, True), ran.err


def test_the_keys_of_a_files_own_method_stay_behind_when_another_is_named(project):
    assert load_config(project / "configs/iris.yaml", ["classifier=pca"]).classifier.C is None


def test_repeats_draw_new_folds_only_where_the_rows_have_no_order(cli, write_config):
    config = write_config(table_of(planted(shift=2, variables=2)), classifier="pca", optimizer="none")

    def spread_and_verdict(*options):
        ran = cli(
            "compare",
            config,
            "--classifiers",
            "pca,lof",
            "--repeats",
            6,
            "--jobs",
            1,
            "--out",
            "out",
            *options,
        )
        tables = ran.result("out")["tables"]
        return tables["held_out"][0]["sd"], tables["wilcoxon"][-1]["verdict"]

    assert spread_and_verdict()[0] > 0
    assert spread_and_verdict("--set", "dataset.ordered=true") == (0, "no test: the seeds change nothing")


def test_errors_under_different_weights_are_not_ranked_against_each_other(cli, config):
    ran = cli(
        "compare", config, "--sweep", "weights.a1=0.01,0.5", "--repeats", 1, "--jobs", 1, "--out", "out"
    )
    best = pd.read_csv("out/held_out.csv")["balanced_error"].min()
    assert f"lowest mean balanced error is {best:.4g}" in ran.out


def summarised(errors, **rates):
    """From errors by config and method."""
    config = support.config()
    entries = [Entry(case, method, "svdd", 0, config) for case, own in errors.items() for method in own]
    trials = [Trial(errors[e.case][e.method], 1.0, rates=rates.get(e.method, {})) for e in entries]
    return outcome(entries, trials, [])


def test_a_method_that_alarms_on_nearly_everything_is_not_the_best():
    noisy = {"false_alarm_rate": 0.9, "miss_rate": 0.0, "constant_answer": 0.05, "signal": "none"}
    sound = {"false_alarm_rate": 0.2, "miss_rate": 0.04, "constant_answer": 0.05, "signal": "clear"}
    report = summarised({"a": {"noisy": 0.045, "sound": 0.048}}, noisy=noisy, sound=sound).report
    assert (
        "is 0.048 (sound), with 20.0% false alarms and 4.0% misses; a constant answer has 0.05"
        in report.answer[1]
    )
    assert "| noisy | 0.0450 |\n| sound | **0.0480** |\n| constant answer | 0.0500 |" in markdown(
        report.tables("paper")
    )
    report = summarised({"a": {"noisy": 0.045, "sound": 0.06}}, noisy=noisy, sound=sound).report
    assert "no method clearly beats a constant answer" in report.answer[1]
    assert r"constant answer & \textbf{0.0500}" in latex(report.tables("paper"))


def test_ranks_and_friedmans_test_over_the_configs():
    errors = np.random.default_rng(0).random((8, 4)).round(1) + np.array([0, 0.1, 0.5, 0.9])
    frame = pd.DataFrame(errors, [f"set{n}" for n in range(8)], list("abcd")).round(1)
    tables = summarised(frame.T.to_dict()).summary["tables"]
    expected = dict(zip("abcd", stats.rankdata(frame, axis=1).mean(axis=0), strict=True))
    assert {line["method"]: line["mean_rank"] for line in tables["ranks"]} == expected
    assert tables["friedman"][-1]["p"] == pytest.approx(stats.friedmanchisquare(*frame.to_numpy().T).pvalue)


def test_the_critical_difference_is_demsars():
    assert critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)  # his worked example
    assert not_told_apart(np.array([1, 1.5, 2.2, 2.4, 4]), 1.0) == [(0, 1), (1, 3)]


def test_a_comparison_is_repeated_from_its_folder_alone(cli, config):
    Path("study.yaml").write_text(
        "configs: {mine: plant.yaml, flowers: {dataset: {builtin: iris}}}\n"
        "overrides: [optimizer=forward, validation.outer_folds=2]\n"
        "methods: [{name: wide, classifier: svdd, overrides: {classifier.s: 50}}, {classifier: pca}]\n"
    )
    first = cli("compare", "study.yaml", "--repeats", 2, "--jobs", 1, "--out", "out").result("out")
    assert f"numpy=={np.__version__}" in Path("out/requirements.txt").read_text()
    assert Path("out/critical_difference.pdf").read_bytes().startswith(b"%PDF")
    for name in ("study.yaml", "plant.yaml", "plant.csv"):
        Path(name).unlink()
    Path("out").rename("moved")
    again = cli("compare", "moved/config.yaml", "--jobs", 1, "--out", "again").result("again")
    assert [line["method"] for line in again["tables"]["held_out"]] == ["wide", "forward-pca"] * 2
    for table in ("held_out", "objective", "selected_variables", "ranks"):
        assert again["tables"][table] == first["tables"][table]


@pytest.mark.parametrize(("name", "methods"), [("compare_creep", 14), ("compare_engine_head", 3)])
def test_the_shipped_studies_load(project, name, methods):
    assert (
        len({entry.method for entry in entries_of(study_of([project / f"configs/{name}.yaml"]))}) == methods
    )


def test_a_method_has_one_name_though_the_configs_differ_in_the_rest(project, config):
    entries = entries_of(study_of([project / "configs/iris.yaml", config], (), ["pca", "lof"], 1))
    assert [entry.method for entry in entries] == ["pca", "lof"] * 2
