"""Fit each classifier with scikit-learn, and keep it as arrays."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier

from faultbench.arrays import Floats, Ints, sample_rows
from faultbench.config.isolation import IsolationClassifier
from faultbench.features.kernels import Kernel
from faultbench.kinds.isolation.svm import Svm
from faultbench.models.exported.gaussians import Gaussians
from faultbench.models.exported.neighbours import Neighbours
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees
from faultbench.models.one_class.svdd import Svdd
from faultbench.models.probabilities import Learner, ProbabilityModel, Spheres

Setting = dict[str, float]

_SEARCHED = {"knn": ("neighbours",), "gmm": ("components",), "svm": ("C", "s"), "svdd": ("C", "s")}
_DEFAULT_C = {"svm": 10.0, "svdd": 0.1}
_SPHERE_ROWS = 2000
_FULL_COVARIANCE = 100  # features; with more, a mixture's Gaussians are diagonal
_LEAST_VARIANCE = 1e-3  # a feature may be constant within a class
_MLP_ROWS = 600_000  # shown to the network in all, over as many passes as that takes


@dataclass(frozen=True)
class Lesson:
    rows: Floats
    classes: Ints  # from 0, without gaps
    config: IsolationClassifier
    setting: Setting
    seed: int

    @property
    def kernel(self) -> Kernel:
        return Kernel(self.config.kernel, self.setting["s"], self.config.degree)


def grid_of(config: IsolationClassifier) -> dict[str, list[float]]:
    """The values to search, for each hyperparameter that is given as a list."""
    return {key: values for key in _SEARCHED.get(config.name, ()) if (values := getattr(config, key))}


def settings_of(config: IsolationClassifier) -> list[Setting]:
    grid = grid_of(config)
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def lesson_for(
    rows: Floats, classes: Ints, config: IsolationClassifier, setting: Setting, seed: int
) -> Lesson:
    if config.name in _DEFAULT_C:
        setting = {"C": _DEFAULT_C[config.name], "s": float(np.sqrt(rows.shape[1]))} | setting
    return Lesson(rows, classes, config, setting, seed % 2**32)


def fit_classifier(
    features: Floats,
    classes: Ints,
    class_count: int,
    config: IsolationClassifier,
    setting: Setting,
    seed: int,
) -> tuple[ProbabilityModel, Setting]:
    """Also return the hyperparameters as they took effect. Some classes may have no rows."""
    present, codes = np.unique(classes, return_inverse=True)
    mean, scale = standardisation(features)
    lesson = lesson_for((features - mean) / scale, codes, config, setting, seed)
    if len(present) == 1:
        learner: Learner = Network((np.zeros((len(mean), 1)),), (np.zeros(1),))
    else:
        learner = _FITTERS[config.name](lesson)
    return ProbabilityModel(mean, scale, learner, present, class_count), lesson.setting


def standardisation(features: Floats) -> tuple[Floats, Floats]:
    deviation = features.std(axis=0)
    return features.mean(axis=0), np.where(deviation > 1e-12, deviation, 1)


def _trees(lesson: Lesson) -> Learner:
    # Of few features each split tries half, which pays; of hundreds, the usual root is as good, and faster.
    features = lesson.rows.shape[1]
    tried = max(min((features + 1) // 2, 16), round(features**0.5))
    forest = ExtraTreesClassifier(
        lesson.config.trees,
        criterion="entropy",
        max_features=tried,
        min_samples_split=6,
        random_state=lesson.seed,
    )
    # By columns, as a split reads one feature of many rows.
    return Trees.from_forest(forest.fit(np.asfortranarray(lesson.rows, np.float32), lesson.classes))


def _boosting(lesson: Lesson) -> Learner:
    booster = HistGradientBoostingClassifier(
        max_iter=lesson.config.trees,
        max_leaf_nodes=16,
        min_samples_leaf=int(np.clip(len(lesson.rows) // 50, 1, 20)),
        max_features=0.25,
        l2_regularization=0.1,
        early_stopping=False,
        random_state=lesson.seed,
    )
    return Trees.from_boosting(booster.fit(lesson.rows, lesson.classes))


def _knn(lesson: Lesson) -> Learner:
    return Neighbours(lesson.rows, lesson.classes, min(int(lesson.setting["neighbours"]), len(lesson.rows)))


def _bayes(lesson: Lesson) -> Learner:
    return Gaussians.from_naive_bayes(
        GaussianNB(var_smoothing=_LEAST_VARIANCE).fit(lesson.rows, lesson.classes)
    )


def _gmm(lesson: Lesson) -> Learner:
    features, mixtures = lesson.rows.shape[1], []
    full, counts = features <= _FULL_COVARIANCE, np.bincount(lesson.classes)
    for code, count in enumerate(counts):
        supported = count // (2 * features if full else 20)  # or a Gaussian would collapse on a few rows
        mixture = GaussianMixture(
            int(np.clip(supported, 1, lesson.setting["components"])),
            covariance_type="full" if full else "diag",
            reg_covar=10 * _LEAST_VARIANCE,
            random_state=lesson.seed,
        )
        own = lesson.rows[lesson.classes == code]
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            mixtures.append(mixture.fit(own if count > 1 else own.repeat(2, axis=0)))
    return Gaussians.from_mixtures(mixtures, counts / counts.sum())


def _svm(lesson: Lesson) -> Learner:
    svm, hull = Svm(lesson.kernel, lesson.setting["C"]), lesson.config.hull
    return (
        svm.fit_on_hulls(lesson.rows, lesson.classes, hull).vote
        if hull
        else svm.fit(lesson.rows, lesson.classes)
    )


def _mlp(lesson: Lesson) -> Learner:
    passes = int(np.clip(_MLP_ROWS // len(lesson.rows), 10, 300))
    network = MLPClassifier(
        tuple(lesson.config.hidden),
        alpha=0.05,
        learning_rate_init=3e-3,
        max_iter=passes,
        tol=1e-3,
        random_state=lesson.seed,
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return Network.from_mlp(network.fit(lesson.rows, lesson.classes))


def _svdd(lesson: Lesson) -> Learner:
    fits = []
    for code in range(lesson.classes.max() + 1):
        others = lesson.classes != code
        sample = sample_rows(others, _SPHERE_ROWS)
        fits.append(Svdd(lesson.kernel, lesson.setting["C"]).fit(lesson.rows[sample], others[sample]))
    return Spheres(tuple(fit.scorer for fit in fits), np.array([fit.boundary for fit in fits]))


_FITTERS: dict[str, Callable[[Lesson], Learner]] = {
    "trees": _trees,
    "boosting": _boosting,
    "knn": _knn,
    "bayes": _bayes,
    "gmm": _gmm,
    "svm": _svm,
    "mlp": _mlp,
    "svdd": _svdd,
}
