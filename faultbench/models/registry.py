"""Every learner, with the traits that the rest of the program may ask about.

Classes are named, not imported, so that a config is checked and a model applied without their libraries.
"""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

ONE_CLASS, CLASSIFIER, REGRESSOR = "one class", "classifier", "regressor"
TWO_CLASS = "two class"  # it takes folds and text, and gives calibrated log-odds of a fault


_resolve = cache(resolve_name)  # a search builds thousands of learners


@cache
def _field_names(fitter: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(fitter))


class Learner(NamedTuple):
    name: str
    task: str
    home: str  # module:class, under faultbench.models
    searched: tuple[str, ...] = ()  # the settings for which a list of values is searched
    own_limit: Literal["radius", "classical"] | None = None  # what its `Fit.boundary` is called
    warm_starts: bool = False  # it has `fold_scores`, which solves each fold from the last
    weighs_correlations: bool = False  # so an alarm's causes must weigh them too
    baseline: bool = False  # kept as plants know it: by default no dynamics, and no guard on what it watches
    forest: bool = False  # more `trees` only steady its output, and it needs no linear scale
    covariance_a_class: bool = False  # so its size is classes x features^2
    holds_gil: bool = False  # so its fits need processes, not threads
    max_rows: int | None = None  # with more, a fit takes an even sample
    estimator: Any = None  # a plug-in's

    @property
    def is_plugin(self) -> bool:
        return self.estimator is not None

    @property
    def fitter(self) -> Any:
        return _resolve(f"faultbench.models.{self.home}")

    @property
    def settings(self) -> tuple[str, ...]:
        return _field_names(self.fitter)

    def build(self, settings: Mapping[str, Any]) -> Any:
        """With those of the settings that it has. The others, and any that is None, take its defaults."""
        settings = {**settings, "learner": self}
        return self.fitter(**{key: settings[key] for key in self.settings if settings.get(key) is not None})


_KERNEL = ("C", "s")
LEARNERS = [
    Learner("auto", TWO_CLASS, "two_class.blend:Blender"),
    Learner("svdd", ONE_CLASS, "one_class.svdd:Svdd", _KERNEL, "radius", warm_starts=True),
    Learner("mddm", ONE_CLASS, "one_class.mddm:Mddm", _KERNEL, "radius", True, weighs_correlations=True),
    Learner("pca", ONE_CLASS, "one_class.pca:Pca", (), "classical", weighs_correlations=True, baseline=True),
    Learner("iforest", ONE_CLASS, "one_class.baselines:IsolationForest", baseline=True),
    Learner("lof", ONE_CLASS, "one_class.baselines:LocalOutlierFactor", baseline=True),
    Learner("ocsvm", ONE_CLASS, "one_class.baselines:OneClassSvm", _KERNEL, baseline=True, holds_gil=True),
    Learner("trees", CLASSIFIER, "forest:ExtraTrees", forest=True),
    Learner("lda", CLASSIFIER, "discriminants:LinearDiscriminant"),
    Learner("qda", CLASSIFIER, "discriminants:QuadraticDiscriminant", covariance_a_class=True),
    Learner("lda_trees", CLASSIFIER, "discriminants:DiscriminantTrees"),
    Learner("boosting", CLASSIFIER, "classifiers:Boosting", holds_gil=True),
    Learner("knn", CLASSIFIER, "classifiers:NearestNeighbours", ("neighbours",)),
    Learner("bayes", CLASSIFIER, "classifiers:NaiveBayes"),
    Learner("gmm", CLASSIFIER, "classifiers:GaussianMixtures", ("components",), holds_gil=True),
    Learner("svm", CLASSIFIER, "svm:Svm", _KERNEL),
    Learner("mlp", CLASSIFIER, "classifiers:Perceptron", holds_gil=True),
    Learner("logistic", CLASSIFIER, "logistic:Logistic", ("C",)),
    # A kernel's cost grows with the square of the rows, or worse.
    Learner("svr", REGRESSOR, "regressors:Svr", ("kernel", "gamma", "C", "epsilon"), max_rows=5000),
    Learner("kernel_ridge", REGRESSOR, "regressors:KernelRidge", ("kernel", "gamma", "ridge"), max_rows=3000),
    Learner("mlp", REGRESSOR, "perceptron:Perceptron", ("hidden", "ridge"), max_rows=20_000),
    Learner("trees", REGRESSOR, "boosting:Boosting", ("trees", "leaves"), max_rows=200_000),
    Learner("linear", REGRESSOR, "regressors:Ridge", ("ridge",)),
]


def learners(*tasks: str) -> dict[str, Learner]:
    return {learner.name: learner for learner in LEARNERS if learner.task in tasks}


def detectors() -> dict[str, Learner]:
    """A classifier detects by its log-odds of a fault."""
    return learners(TWO_CLASS, ONE_CLASS, CLASSIFIER)


def classifiers() -> dict[str, Learner]:
    """A detector that draws a sphere names classes with one sphere for each."""
    return {
        name: one for name, one in detectors().items() if one.task == CLASSIFIER or one.own_limit == "radius"
    }
