"""The search's f1, against a fresh fit for each fold and errors counted by hand."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from faultbench.features.kernels import Kernel
from faultbench.kinds.detection.training import train
from faultbench.models.one_class.svdd import Svdd
from tests.support import config, planted

DATA = planted(3, rows=125, variables=2, faults=34, shift=2)
FAULT, FOLDS = DATA.is_fault, 4
SCALED = (DATA.values - DATA.values[~FAULT].mean(axis=0)) / DATA.values[~FAULT].std(axis=0)


def f1(alarm, is_fault, a1):
    return a1 * alarm[~is_fault].mean() + (1 - a1) * (~alarm[is_fault]).mean()


def best_cut(scores, is_fault, a1):
    """The highest of the best cuts. None parts the rows on the sphere, which differ only by rounding."""
    ranked = np.sort(scores)[::-1]
    cuts = ((ranked[1:] + ranked[:-1]) / 2)[-np.diff(ranked) > 1e-5 * np.ptp(scores)]
    return min(cuts, key=lambda cut: round(f1(scores > cut, is_fault, a1), 12))


def folds_by_label(is_fault, folds):
    fold_of = np.empty(len(is_fault), int)
    for members in (is_fault, ~is_fault):
        fold_of[members] = np.arange(members.sum()) * folds // members.sum()
    return fold_of


def refitted(detector, rows=SCALED, is_fault=FAULT, fold_of=None):
    """Each fold's rows, and the fit without them."""
    fold_of = folds_by_label(is_fault, FOLDS) if fold_of is None else fold_of
    for fold in np.unique(fold_of):
        held = fold_of == fold
        yield held, detector.fit(rows[~held], is_fault[~held])


def search_error(classifier, data=DATA, folds=FOLDS, **blocks):
    settings = config(optimizer="none", classifier=classifier, validation={"folds": folds}, **blocks)
    return train(data, settings).searched.record.error


@pytest.mark.parametrize(("a1", "a2"), [(1, 1), (1, 3), (0.8, 0.2)])
@pytest.mark.parametrize("bounds", [{"C": 1e-4}, {"C": 0.03}, {"C": 0.05, "C2": 1e-4}], ids=str)
def test_with_the_weighted_limit(bounds, a1, a2):
    alarm, share = np.zeros(len(DATA), bool), a1 / (a1 + a2)
    for held, fit in refitted(Svdd(Kernel("rbf", 3), **bounds)):
        scores = fit.scorer.score(SCALED)
        alarm[held] = scores[held] > best_cut(scores[~held], FAULT[~held], share)
    found = search_error({"s": 3, **bounds}, weights={"a1": a1, "a2": a2}, constraints={"max_f1": 1})
    assert found == pytest.approx(f1(alarm, FAULT, share))


def test_with_unequal_weights_it_is_the_area_above_the_roc_curve():
    fresh = np.zeros(len(DATA))
    for held, fit in refitted(Svdd(Kernel("rbf", 3), 1e-4)):
        fresh[held] = fit.scorer.score(SCALED[held]) + fit.offset
    found = search_error({"s": 3, "C": 1e-4}, weights={"a1": 1, "a2": 3})
    assert found == pytest.approx(1 - roc_auc_score(FAULT, fresh))


@pytest.mark.parametrize("bounds", [{"C": 0.03}, {"C": 0.05, "C2": 1e-4}], ids=str)
def test_with_the_radius(bounds):
    alarm = np.zeros(len(DATA), bool)
    for held, fit in refitted(Svdd(Kernel("rbf", 3), **bounds)):
        alarm[held] = fit.scorer.score(SCALED[held]) > fit.boundary
    found = search_error({"s": 3, "limit": "radius", **bounds}, weights={"a1": 0.3, "a2": 0.7})
    assert found == pytest.approx(f1(alarm, FAULT, 0.3))


def test_with_a_false_alarm_rate():
    fresh = np.zeros(len(DATA))
    for held, fit in refitted(Svdd(Kernel("rbf", 3), 1e-4)):
        fresh[held] = fit.scorer.score(SCALED[held]) + fit.offset
    alarm = fresh > np.quantile(fresh[~FAULT], 0.9, method="weibull")
    found = search_error({"s": 3, "C": 1e-4, "limit": {"false_alarm": 0.1}}, weights={"a1": 0.3, "a2": 0.7})
    assert found == pytest.approx(f1(alarm, FAULT, 0.3))


@pytest.mark.parametrize("sizes", [[10, 60, 10, 40], [60, 10, 40, 10]], ids=str)
def test_with_folds_of_unequal_size_each_has_its_own_least_bound(sizes):
    groups = np.repeat(range(4), sizes)
    data = planted(1, rows=120, variables=2, faults=40, shift=2, groups=groups)
    assert all(data.is_fault[groups == group].any() for group in range(4))  # so each group is a fold
    normal, alarm = data.values[~data.is_fault], np.zeros(120, bool)
    scaled = (data.values - normal.mean(axis=0)) / normal.std(axis=0)
    for held, fit in refitted(Svdd(Kernel("rbf", 3), 1e-4), scaled, data.is_fault, groups):
        scores = fit.scorer.score(scaled)
        alarm[held] = scores[held] > best_cut(scores[~held], data.is_fault[~held], 0.5)
    assert search_error({"s": 3, "C": 1e-4}, data) == pytest.approx(f1(alarm, data.is_fault, 0.5))
