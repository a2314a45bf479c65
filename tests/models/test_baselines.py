import pytest
from sklearn import ensemble, neighbors, svm

from faultbench.features.kernels import Kernel
from faultbench.models.one_class.baselines import IsolationForest, LocalOutlierFactor, OneClassSvm
from tests.support import planted

DATA, NEW = planted(rows=400, variables=3), planted(1, rows=200, variables=3).values
NORMAL = DATA.values[~DATA.is_fault]


def scorer_of(detector):
    return detector.fit(DATA.values, DATA.is_fault).scorer


def test_the_isolation_forest_agrees_with_scikit_learns_up_to_its_random_draws():
    expected = -ensemble.IsolationForest(n_estimators=600, random_state=0).fit(NORMAL).score_samples(NEW)
    scores = scorer_of(IsolationForest(3000)).score(NEW)
    assert scores == pytest.approx(expected, abs=0.025)
    assert scores.mean() == pytest.approx(expected.mean(), abs=0.004)


def test_lof_is_scikit_learns():
    peer, scorer = neighbors.LocalOutlierFactor(7, novelty=True).fit(NORMAL), scorer_of(LocalOutlierFactor(7))
    assert scorer.score(NEW) == pytest.approx(-peer.score_samples(NEW))


def test_the_one_class_svm_is_scikit_learns():
    fit = OneClassSvm(Kernel("rbf", 2), C=10 / len(NORMAL)).fit(DATA.values, DATA.is_fault)
    peer = svm.OneClassSVM(gamma=0.25, nu=0.1).fit(NORMAL)
    margins = (fit.boundary - fit.scorer.score(NEW)) * 0.1 * len(NORMAL)
    assert margins == pytest.approx(peer.decision_function(NEW), abs=1e-6)
