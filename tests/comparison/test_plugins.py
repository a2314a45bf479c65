import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from faultbench import InputError, WrapperSelector, register_detector
from faultbench.config import plugins
from faultbench.kinds.detection.grid import Grid
from tests import support
from tests.support import QUICK, planted, table_of

PLUGIN = """
import numpy as np
from sklearn.base import BaseEstimator
import faultbench

class Far(BaseEstimator):
    def __init__(self, sign=1):
        self.sign = sign
    def fit(self, X, y=None):
        self.centre_ = X.mean(axis=0)
        return self
    def score_samples(self, X):
        return -self.sign * np.abs(X - self.centre_).max(axis=1)

def guess(objective, space, plan, rng):
    while True:
        objective(space.decode(space.random_bits(1, rng), rng)[0])

faultbench.register_detector("Far", Far())
faultbench.register_optimizer("guess", guess)
"""


@pytest.fixture
def config(write_config, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    table = table_of(planted(rows=90, variables=3, shift=7))
    return write_config(table, optimizer=QUICK, validation={"folds": 3, "outer_folds": 2})


def compared(cli, config, *options):
    methods = "--optimizers", "guess,forward", "--classifiers", "Far", "--repeats", 1
    ran = cli("compare", config, *methods, "--out", "out", *options)
    assert ran.status == 0, ran.err
    return pd.read_csv("out/runs.csv").drop(columns="seconds")


def test_plugins_give_the_same_results_in_workers(cli, config):
    here = compared(cli, config, "--plugin", "mine.py", "--jobs", 1)
    assert here["variables"].tolist() == ["v1", "v1"]
    assert (here["held_out_error"] < 0.05).all()
    pd.testing.assert_frame_equal(compared(cli, config, "--plugin", "mine", "--jobs", 2), here)


def test_a_dask_worker_needs_no_copy_of_the_file(cli, config):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:
        Path("elsewhere").mkdir()
        Path("mine.py").rename("elsewhere/mine.py")
        there = compared(
            cli, config, "--plugin", "elsewhere/mine.py", "--scheduler", cluster.scheduler_address
        )
        assert cluster.scheduler.transition_counter > 0
    pd.testing.assert_frame_equal(there, compared(cli, config, "--jobs", 1))


def test_its_parameters_are_swept_and_given_only_to_it(cli, config):
    options = (
        "--classifiers",
        "Far,pca",
        "--sweep",
        "classifier.params.sign=1,-1",
        "--repeats",
        1,
        "--jobs",
        1,
    )
    assert cli("compare", config, "--plugin", "mine.py", *options, "--out", "out").status == 0
    errors = pd.read_csv("out/held_out.csv").set_index("method")["mean"]
    assert errors.index.tolist() == ["auto-Far sign=1", "auto-Far sign=-1", "auto-pca"]
    assert errors.iloc[0] < 0.05 < 0.2 < errors.iloc[1]


def test_a_detector_that_is_code_saves_no_model_but_an_optimizers_does(cli, config):
    ran = cli("run", config, "--plugin", "mine.py", "--set", "classifier=Far", "--out", "out", "--jobs", 1)
    assert ran.result("out")["selected_variables"] == ["v1"]
    assert "No model was saved: the plug-in Far" in ran.out
    assert "Next:" not in ran.out
    assert not list(Path("out").glob("*.zip"))
    methods = "--set", "optimizer=guess", "--set", "classifier=pca"
    ran = cli("run", config, "--plugin", "mine.py", *methods, "--out", "out", "--jobs", 1)
    assert not ran.result("out")["certified"]
    plugins.OPTIMIZER_PLUGINS.clear()
    assert cli("monitor", "out", "plant.csv").status == 0


def test_a_config_or_a_model_that_names_a_module_imports_nothing(cli, config, monkeypatch):
    Path("trap.py").write_text("open('imported', 'w').close()\nclass Detector: pass")
    monkeypatch.syspath_prepend(".")
    for setting in (
        "classifier=trap",
        "classifier=trap.Detector",
        "optimizer=trap:Detector",
        "kind=trap",
        "plugin=trap",
    ):
        assert cli("run", config, "--set", setting).status == 2
    Path("study.yaml").write_text("configs: [plant.yaml]\nmethods: [{classifier: 'trap:Detector'}]")
    assert cli("compare", "study.yaml").status == 2
    assert cli("run", config, "--set", "classifier=pca", "--out", "out", "--jobs", 1).status == 0
    for word in ("detection", "subspace", "select"):
        with zipfile.ZipFile("out/model.zip") as good, zipfile.ZipFile("bad.zip", "w") as bad:
            assert json.dumps(word).encode() in good.read("model.json")
            for name in good.namelist():
                bad.writestr(name, good.read(name).replace(json.dumps(word).encode(), b'"trap:Detector"'))
        assert cli("monitor", "bad.zip", "plant.csv").status == 2
    assert "trap" not in sys.modules
    assert not Path("imported").exists()


def test_an_installed_package_registers_itself_and_a_broken_one_stops_nothing(cli, config, monkeypatch):
    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("mine.py").rename("site/installed_mine.py")
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text(
        "[faultbench]\na = installed_mine\nb = absent\n"
    )
    monkeypatch.syspath_prepend(Path("site").resolve())
    ran = cli("run", config, "--set", "classifier=Far", "--jobs", 1)
    assert (ran.status, "plug-in b failed" in ran.err) == (0, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("X.mean(axis=0)", "X.mean(axis=5)", "The detector Far failed at mine.py, line 10: AxisError"),
        (".max(axis=1)", "", "one score"),
        ("    while True:", "    while False:", "evaluated no candidate"),
        ('"Far"', '"svdd"', "'svdd' is built in"),
        ("import numpy as np", "import numpy as", "--plugin mine.py failed: SyntaxError"),
    ],
)
def test_a_fault_in_a_plugin_is_one_line(cli, config, old, new, message):
    Path("mine.py").write_text(PLUGIN.replace(old, new))
    ran = cli(
        "run",
        config,
        "--plugin",
        "mine.py",
        "--set",
        "classifier=Far",
        "--set",
        "optimizer=guess",
        "--jobs",
        1,
    )
    assert (ran.status, message in ran.err) == (2, True), ran.err


def pyod_knn():
    return pytest.importorskip("pyod.models.knn").KNN()


@pytest.mark.parametrize(
    "make",
    [
        LocalOutlierFactor,
        GaussianMixture,
        LogisticRegression,
        lambda: RandomForestClassifier(10),
        lambda: make_pipeline(StandardScaler(), LocalOutlierFactor()),
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
        pyod_knn,
        lambda: make_pipeline(StandardScaler(), pyod_knn()),
    ],
)
def test_faults_score_higher_whichever_way_an_estimator_counts(make):
    register_detector("mine", make())
    data, new = planted(shift=7), planted(1, shift=7)
    detector = Grid.by_rule(support.config(classifier="mine").classifier, 125).detector(0, 0, 6)
    first, again = (detector.fit(data.values, data.is_fault).scorer.score(new.values) for _ in range(2))
    assert np.median(first[new.is_fault]) > np.quantile(first[~new.is_fault], 0.95)
    assert first.tolist() == again.tolist()


def test_a_regressor_is_no_detector():
    with pytest.raises(InputError, match="outlier detector or a classifier"):
        register_detector("mine", LinearRegression())


@pytest.mark.parametrize("estimator", [LogisticRegression(), LocalOutlierFactor()], ids=repr)
def test_the_wrapper_selector_takes_any_estimator(estimator):
    data = planted(variables=3, shift=6)
    pipeline = make_pipeline(WrapperSelector(estimator, optimizer="forward", folds=3), LogisticRegression())
    assert cross_val_score(pipeline, data.values, data.is_fault, cv=2).min() > 0.95
    assert pipeline[0].fit(data.values, data.is_fault).get_support(indices=True).tolist() == [1]
    assert not plugins.DETECTOR_PLUGINS


def test_a_detector_that_knows_its_rows_by_heart_gets_a_fair_limit():
    class Nearest:
        def fit(self, X):
            self.rows_ = X

        def score_samples(self, X):
            return -np.linalg.norm(X[:, None] - self.rows_, axis=2).min(axis=1)

    register_detector("nearest", Nearest)
    settings = support.config(classifier="nearest", alarm={"guard": False}, validation={"folds": 4})
    trial = support.trial_of(planted(rows=300, variables=2, faults=60, shift=3.5), settings)
    assert trial.held_out < 0.2
    assert trial.search_error == pytest.approx(trial.held_out, abs=0.06)
