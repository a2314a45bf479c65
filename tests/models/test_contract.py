"""What every registered detector must do."""

import numpy as np
import pytest

from faultbench import models as detectors
from faultbench.config.detection import Classifier
from faultbench.kinds.detection.grid import Grid
from faultbench.models.one_class.base import FoldPlan
from faultbench.models.one_class.scorers import Scorer
from faultbench.storage.archive import read_archive, rebuild, write_archive
from tests.support import planted

GRIDS = [
    Grid.by_rule(Classifier(name=name, kernel=kernel, C=C, s=3), normals=125)
    for name in detectors.DETECTORS
    for kernel in ("rbf", "linear", "poly")
    for C in (1e-4, 0.1)
]
DETECTORS = list(dict.fromkeys(grid.detector(0, 0, variables=4) for grid in GRIDS))
pytestmark = pytest.mark.parametrize("detector", DETECTORS, ids=repr)
DATA = planted(variables=4, shift=6)


def test_faults_score_higher(detector):
    scores = detector.fit(DATA.values, DATA.is_fault).scorer.score(DATA.values)
    assert np.median(scores[DATA.is_fault]) > np.quantile(scores[~DATA.is_fault], 0.95)


def test_a_batch_scores_as_its_rows_do_alone(detector):
    scorer = detector.fit(DATA.values, DATA.is_fault).scorer
    assert [scorer.score(row[None])[0] for row in DATA.values] == pytest.approx(scorer.score(DATA.values))


def test_a_fold_learns_nothing_from_its_own_labels(detector):
    fold_of = np.arange(len(DATA)) % 5

    def first_fold(is_fault):
        plan = FoldPlan(is_fault, fold_of)
        scores = next(detector.fold_scores(plan.columns(DATA.values), plan)).scores
        return np.argsort(np.argsort(scores[np.argsort(plan.order)][fold_of == 0]))

    relabelled = DATA.is_fault.copy()
    relabelled[np.flatnonzero((fold_of == 0) & ~DATA.is_fault)[:3]] = True
    assert np.abs(first_fold(DATA.is_fault) - first_fold(relabelled)).max() <= 1


def test_identical_normal_rows_still_tell_a_different_one(detector):
    rows = np.vstack([np.zeros((30, 2)), np.ones((3, 2))])
    scores = detector.fit(rows, rows[:, 0] > 0).scorer.score(rows)
    assert scores[-1] > scores[0]


def test_the_scorer_survives_storage(detector, tmp_path):
    scorer = detector.fit(DATA.values, DATA.is_fault).scorer
    write_archive(tmp_path / "s.zip", "s.json", scorer)
    stored = rebuild(Scorer, read_archive(tmp_path / "s.zip", "s.json"))
    assert stored.score(DATA.values) == pytest.approx(scorer.score(DATA.values), rel=1e-12)
