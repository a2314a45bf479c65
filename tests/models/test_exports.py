"""Every export, after a trip through a model archive, must predict as scikit-learn does."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import ensemble, linear_model, neural_network, svm

from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees
from faultbench.models.forest import ExtraTrees
from faultbench.storage.archive import read_archive, rebuild, write_archive

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Tenths put new rows on the thresholds, where single and double precision part ways.
ROWS = np.random.default_rng(0).normal(size=(150, 4)).round(1)
NEW = np.random.default_rng(1).normal(size=(400, 4)).round(2)
VALUE = ROWS[:, 0] * ROWS[:, 1] + ROWS[:, 2]
CLASS = np.digitize(VALUE, [-1, 0, 1])


@pytest.fixture
def predicted(tmp_path):
    def predict(exported):
        write_archive(tmp_path / "model.zip", "model.json", exported)
        saved = read_archive(tmp_path / "model.zip", "model.json")
        outputs = rebuild(Network | Trees | KernelMachine, saved).predict(np.vstack([NEW, [np.nan, 0, 0, 0]]))
        assert np.isnan(outputs[-1]).all()
        return outputs[:-1].squeeze()

    return predict


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("activation", ["identity", "relu", "tanh", "logistic"])
def test_network(predicted, activation):
    options = {"activation": activation, "max_iter": 5, "random_state": 0}
    regressor = neural_network.MLPRegressor(hidden_layer_sizes=(6, 3), **options).fit(ROWS, VALUE)
    assert_close(predicted(Network.from_mlp(regressor)), regressor.predict(NEW))
    classifier = neural_network.MLPClassifier(**options).fit(ROWS, CLASS)
    assert_close(softmax(predicted(Network.from_mlp(classifier)), axis=1), classifier.predict_proba(NEW))


@pytest.mark.parametrize("target", [VALUE, np.column_stack([VALUE, CLASS])])
def test_linear_model(predicted, target):
    fitted = linear_model.Ridge().fit(ROWS, target)
    assert_close(predicted(Network.from_linear(fitted)), fitted.predict(NEW))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_kernel_machine(predicted, kernel):
    regressor = svm.SVR(kernel=kernel, coef0=1).fit(ROWS, VALUE)
    assert_close(predicted(KernelMachine.from_svm(regressor)), regressor.predict(NEW))
    for classes in (CLASS, CLASS > 1):
        classifier = svm.SVC(kernel=kernel, decision_function_shape="ovo").fit(ROWS, classes)
        assert_close(predicted(KernelMachine.from_svm(classifier)), classifier.decision_function(NEW))


@pytest.mark.parametrize("target", [VALUE, np.ones(len(ROWS))], ids=["varied", "trees of one leaf"])
def test_regression_trees(predicted, target):
    boosted = ensemble.HistGradientBoostingRegressor(max_iter=10).fit(ROWS, target)
    assert_close(predicted(Trees.from_boosting(boosted)), boosted.predict(NEW))


@pytest.mark.parametrize("classes", [CLASS, CLASS > 1])
def test_classification_trees(predicted, classes):
    boosted = ensemble.HistGradientBoostingClassifier(max_iter=5).fit(ROWS, classes)
    assert_close(predicted(Trees.from_boosting(boosted)), boosted.decision_function(NEW))


@pytest.mark.parametrize(
    ("part", "value"),
    [("children", 0), ("children", 10**6), ("children", -(10**6)), ("roots", 10**6), ("variables", -1)],
)
def test_trees_with_a_loop_or_a_stray_index_are_refused(part, value):
    trees = ExtraTrees(1).fit(ROWS, CLASS)
    with pytest.raises(ValueError, match="do not describe trees"):
        replace(trees, **{part: np.full_like(getattr(trees, part), value)})


def test_trees_refuse_rows_that_are_too_narrow():
    trees = ExtraTrees(1).fit(ROWS, CLASS)
    with pytest.raises(ValueError, match="do not have"):
        trees.predict(NEW[:, :2])
