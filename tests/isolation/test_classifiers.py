import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from faultbench.data.spec import DatasetSpec
from faultbench.models.exported.gaussians import Gaussians
from faultbench.models.exported.kernel_machine import PairwiseVote
from faultbench.models.exported.neighbours import Neighbours
from faultbench.storage.model_file import SavedModel, load_model, save_model

ROWS, CLASSES = make_classification(400, 6, n_informative=4, n_classes=3, weights=[0.5, 0.3], random_state=0)
SEEN, NEW = (ROWS[:300], CLASSES[:300]), ROWS[300:]


def test_neighbours_equal_scikit_learn():
    expected = KNeighborsClassifier(5, weights="distance").fit(*SEEN).predict_proba(NEW)
    np.testing.assert_allclose(Neighbours(*SEEN, 5).predict(NEW), expected)


def test_naive_bayes_equals_scikit_learn():
    bayes = GaussianNB().fit(*SEEN)
    np.testing.assert_allclose(
        softmax(Gaussians.from_naive_bayes(bayes).predict(NEW), 1), bayes.predict_proba(NEW)
    )


@pytest.mark.parametrize("shape", ["full", "diag"])
def test_mixtures_equal_scikit_learn(shape):
    mixtures = [
        GaussianMixture(c + 1, covariance_type=shape, random_state=0).fit(ROWS[c == CLASSES])
        for c in range(3)
    ]
    priors = np.array([0.5, 0.3, 0.2])
    expected = np.column_stack([mixture.score_samples(NEW) for mixture in mixtures]) + np.log(priors)
    np.testing.assert_allclose(Gaussians.from_mixtures(mixtures, priors).predict(NEW), expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_vote_equals_scikit_learn_wherever_one_class_wins_every_contest(classes):
    svc = SVC(kernel="linear").fit(ROWS, np.minimum(CLASSES, classes - 1))
    vote = PairwiseVote.from_svc(svc)
    leads = vote.predict(NEW)
    clear = leads.max(axis=1) > 0
    assert clear.mean() > 0.9 and (leads.argmax(axis=1) == svc.predict(NEW))[clear].all()
    assert vote.margin == pytest.approx(1 / np.linalg.norm(svc.coef_, axis=1).max())


@pytest.mark.parametrize("name", ["auto", "trees", "boosting", "knn", "bayes", "gmm", "svm", "mlp", "svdd"])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_classifier_names_new_rows_after_a_trip_through_a_file(clouds, fitted, tmp_path, name, classes):
    model = fitted(clouds(0)[: 80 * classes], classifier={"name": name, "trees": 30})
    save_model(tmp_path / "model.zip", SavedModel("isolation", model, DatasetSpec()))
    new = clouds(1)[: 80 * classes]
    values = new[list(model.names)].to_numpy()
    before, after = model.score(values), load_model(tmp_path).model.score(values)
    np.testing.assert_array_equal(before.score, after.score)
    assert (after.fault == new.quality).mean() > 0.95
