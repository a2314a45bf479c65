import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

from faultbench import MDDM, SVDD, WaveletDenoiser, WrapperSelector
from faultbench.kinds.detection.training import train
from tests.support import config, planted, table_of

DATA = planted(shift=6, faults=40)
X, FAULT = table_of(DATA, labelled=False), DATA.is_fault


def ruled_out(estimator):
    checks = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")
    return (
        dict.fromkeys(checks, "a filter depends on earlier rows")
        if isinstance(estimator, WaveletDenoiser)
        else {}
    )


@parametrize_with_checks(
    [SVDD(), MDDM(), WaveletDenoiser("haar"), WrapperSelector(iterations=2)], expected_failed_checks=ruled_out
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("unit", [1, 1e-7, 1e7])
def test_svdd_decides_as_a_one_class_svm_in_any_unit(unit):
    rows, fresh = (planted(seed, 300, 3, faults=0).values + 1000 for seed in (0, 1))
    margin = OneClassSVM(nu=0.2, gamma=0.25, tol=1e-8).fit(rows).decision_function(fresh) / 30
    ours = SVDD(C=1 / 60, s=2 * unit, limit="radius").fit(rows * unit)
    assert ours.decision_function(fresh * unit) == pytest.approx(margin, abs=1e-3 * np.ptp(margin))


@pytest.mark.parametrize("detector", [SVDD, MDDM])
@pytest.mark.parametrize(
    ("y", "normal"),
    [
        (FAULT.astype(int), None),
        (FAULT, None),
        (np.where(FAULT, -1, 1), None),
        (np.where(FAULT, "bad", "ok"), "ok"),
    ],
    ids=["0 and 1", "booleans", "1 and -1", "words"],
)
def test_answers_come_in_the_targets_own_labels(detector, y, normal):
    fitted = detector(normal=normal).fit(X, y)
    assert fitted.score(X, y) == pytest.approx(balanced_accuracy_score(y, fitted.predict(X)))
    assert fitted.score(X, y) > 0.93
    assert roc_auc_score(y, fitted.decision_function(X)) > 0.93


def test_training_on_the_normal_rows_of_a_zero_one_target_keeps_its_meaning():
    y = FAULT.astype(int)
    assert balanced_accuracy_score(y, SVDD().fit(X[~FAULT], y[~FAULT]).predict(X)) > 0.9
    assert SVDD().fit(X[~FAULT]).score(X, y) > 0.9


def test_words_need_to_be_told_which_is_normal():
    with pytest.raises(ValueError, match="say which is normal"):
        SVDD().fit(X, np.where(FAULT, "bad", "ok"))


@pytest.mark.parametrize("detector", [SVDD, MDDM])
def test_without_labels_about_one_percent_of_new_rows_alarm(detector):
    fitted = detector().fit(planted(0, 600, faults=0).values)
    assert 0.002 < (fitted.predict(planted(1, 5000, faults=0).values) == -1).mean() < 0.03


def test_the_selector_is_the_search_that_run_makes():
    selector, searched = (
        WrapperSelector(keep=["v3"]).fit(X, FAULT),
        train(DATA, config(constraints={"keep": "v3"})).searched,
    )
    assert selector.get_feature_names_out().tolist() == ["v1", "v3"]
    assert (selector.objective_, selector.certified_) == (searched.record.objective, True)


def test_all_of_them_work_in_one_pipeline_under_grid_search():
    steps = StandardScaler(), WaveletDenoiser("haar"), WrapperSelector(iterations=2), SVDD()
    grid = {"waveletdenoiser__level": [1, 2], "svdd__s": [0.01, 3]}
    search = GridSearchCV(make_pipeline(*steps), grid, scoring="balanced_accuracy", cv=StratifiedKFold(3))
    search.fit(X, FAULT.astype(int))
    assert search.best_params_["svdd__s"] == 3
    assert search.best_score_ > 0.75


def test_the_denoiser_keeps_units_and_uses_no_later_row():
    rows = np.sin(np.arange(400) / 50)[:, None] * [5, 9, 0] + [100, 200, 7]
    noisy = rows + np.random.default_rng(0).normal(size=(400, 3)) * [1, 1, 0]
    denoiser = WaveletDenoiser().fit(noisy)
    assert np.abs(denoiser.transform(noisy) - rows).mean() < 0.8 * np.abs(noisy - rows).mean()
    assert denoiser.transform(noisy[:150]) == pytest.approx(denoiser.transform(noisy)[:150])


def test_a_limit_from_a_sample_holds_as_well():
    fitted = MDDM().fit(planted(0, 9000, 3, faults=0).values)
    assert 0.005 < (fitted.predict(planted(1, 20_000, 3, faults=0).values) == -1).mean() < 0.015


@pytest.mark.parametrize(
    ("normal", "ok", "bad"), [(None, 1, -1), (None, False, True), (None, 0, 2), ("ok", "ok", "bad")]
)
def test_score_is_the_share_right_when_y_holds_one_class(normal, ok, bad):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    model = SVDD(normal=normal).fit(rows)
    quiet = (model.predict(rows) == 1).mean()
    assert model.score(rows, np.full(300, ok)) == quiet > 0.95
    assert model.score(rows, np.full(300, bad)) == pytest.approx(1 - quiet)
    assert model.score(rows + 9, np.full(300, bad)) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("detector", [SVDD, MDDM])
def test_a_huge_cell_is_a_fault_and_never_a_nan(detector, kernel):
    rows = np.random.default_rng(0).normal(size=(100, 3)) / 100
    huge = np.array([[1e30, 0, 0], [0, -1e200, 0], [1.7e308, -1.7e308, 1e308]])
    for y in (None, np.repeat([1, -1], [100, 3])):
        model = detector(kernel, degree=6).fit(rows if y is None else np.vstack([rows, huge]), y)
        assert np.isfinite(model.distance(huge)).all()
        assert (model.predict(huge) == -1).all()
        assert (model.predict(rows) == 1).mean() > 0.9
    with pytest.raises(ValueError, match="error code"):
        detector(kernel).fit(np.vstack([rows, huge]))
