"""What every registered learner must do. A new line in the registry inherits all of it."""

from dataclasses import replace

import numpy as np
import pytest

from faultbench.config.detection import Classifier
from faultbench.config.isolation import IsolationConfig
from faultbench.kinds.detection.grid import Grid
from faultbench.kinds.detection.training import train
from faultbench.kinds.isolation import checks as isolation_checks
from faultbench.kinds.isolation import training as isolation_training
from faultbench.models.one_class.baselines import IsolationForest
from faultbench.models.one_class.solvers.distances import FoldPlan
from faultbench.models.probabilities import Scorer
from faultbench.models.registry import TWO_CLASS, classifiers, detectors
from faultbench.storage.archive import read_archive, rebuild, write_archive
from tests.support import config, planted


def variants_of(learners):
    grids = [
        Grid.by_rule(Classifier(name=name, kernel=kernel, C=C, s=3), normals=125)
        for name, learner in learners.items()
        if learner.task != TWO_CLASS  # it needs folds, and is tested through `train`
        for kernel in (("rbf",) if name == "ocsvm" else ("rbf", "linear", "poly"))
        for C in ((1e-4, 0.1) if learner.warm_starts else (None,))
    ]
    return list(dict.fromkeys(grid.detector(0, 0, variables=4) for grid in grids))


every_detector = pytest.mark.parametrize("detector", variants_of(detectors()), ids=repr)
DATA = planted(variables=4, shift=6)


@every_detector
def test_faults_score_higher_in_a_batch_alone_and_after_storage(detector, tmp_path):
    scorer = detector.fit(DATA.values, DATA.is_fault).scorer
    scores = scorer.score(DATA.values)
    # An isolation forest scores a row beyond the range as it does the last one within it.
    share = 0.9 if isinstance(detector, IsolationForest) else 0.95
    assert np.median(scores[DATA.is_fault]) > np.quantile(scores[~DATA.is_fault], share)
    assert [scorer.score(row[None])[0] for row in DATA.values[:30]] == pytest.approx(scores[:30])
    write_archive(tmp_path / "s.zip", "s.json", scorer)
    stored = rebuild(Scorer, read_archive(tmp_path / "s.zip", "s.json"))
    assert stored.score(DATA.values) == pytest.approx(scores, rel=1e-12)


@pytest.mark.parametrize(  # an isolation forest has nothing to split there
    "detector", [one for one in variants_of(detectors()) if not isinstance(one, IsolationForest)], ids=repr
)
def test_identical_normal_rows_still_tell_a_different_one(detector):
    rows = np.vstack([np.zeros((30, 2)), np.ones((6, 2))])
    scores = detector.fit(rows, rows[:, 0] > 0).scorer.score(rows)
    assert scores[-1] > scores[0]


@pytest.mark.parametrize(
    "detector", variants_of({name: one for name, one in detectors().items() if one.warm_starts}), ids=repr
)
def test_a_warm_started_fold_learns_nothing_from_its_own_labels(detector):
    fold_of = np.arange(len(DATA)) % 5

    def first_fold(is_fault):
        plan = FoldPlan(is_fault, fold_of)
        scores = next(detector.fold_scores(plan.columns(DATA.values), plan)).scores
        return np.argsort(np.argsort(scores[np.argsort(plan.order)][fold_of == 0]))

    relabelled = DATA.is_fault.copy()
    relabelled[np.flatnonzero((fold_of == 0) & ~DATA.is_fault)[:3]] = True
    assert np.abs(first_fold(DATA.is_fault) - first_fold(relabelled)).max() <= 1


@pytest.mark.parametrize("shift", [-6, 6], ids=["down", "up"])
@pytest.mark.parametrize("name", detectors())
def test_the_search_finds_a_shift_and_new_normal_rows_stay_quiet(name, shift):
    blocks = {"validation": {"folds": 2}, "constraints": {"max_variables": 1}, "alarm": {"guard": False}}
    model = train(planted(variables=2, shift=shift), config(classifier=name, **blocks)).model
    new = planted(1, rows=600, variables=2, faults=100, shift=shift)
    alarm = model.score(new.values).alarm
    assert model.required == ("v1",)
    assert alarm[new.is_fault].mean() > 0.9
    assert alarm[~new.is_fault].mean() < 0.05


@pytest.mark.parametrize("name", classifiers())
def test_isolation_tells_a_shift_down_from_a_shift_up(name):
    def rows(seed):
        data, labels = planted(seed, rows=240, variables=2, faults=0), np.tile(["ok", "down", "up"], 80)
        data.values[:, 1] += np.tile([0, -7, 7], 80)
        return replace(data, labels=labels, is_fault=labels != "ok")

    given = IsolationConfig.model_validate({"dataset": {"normal": "ok"}, "classifier": name})
    settings, problem = isolation_checks.checked(given, rows(0))
    named = isolation_training.train(problem, settings).model.score(rows(1).values).fault
    assert (named == rows(1).labels).mean() > 0.95
