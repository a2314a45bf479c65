"""Any scikit-learn or PyOD estimator as a detector. It stays a Python object, so it is never stored."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from faultbench.arrays import LARGEST, Bools, Floats
from faultbench.errors import InputError, blamed_on
from faultbench.models.detector import Fit
from faultbench.models.probabilities import LEAST_PROBABILITY
from faultbench.models.registry import CLASSIFIER, ONE_CLASS, Learner


def learner_for(name: str, estimator: Any) -> Learner:
    estimator = estimator() if isinstance(estimator, type) else estimator
    is_tagged = hasattr(estimator, "__sklearn_tags__")
    if not hasattr(estimator, "fit") or (is_tagged and is_regressor(estimator)):
        raise InputError(f"'{name}' must be an outlier detector or a classifier, with a method fit.")
    # PyOD's supervised detectors, and classes without scikit-learn's tags, show it by needing labels.
    labels = inspect.signature(estimator.fit).parameters.get("y")
    supervised = (is_tagged and is_classifier(estimator)) or (labels and labels.default is labels.empty)
    task = CLASSIFIER if supervised else ONE_CLASS
    return Learner(name, task, "plugged:Plugged", baseline=True, holds_gil=True, estimator=estimator)


def parameters_of(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


@dataclass(frozen=True)
class Plugged:
    """A fresh copy is fitted each time. A `random_state` that is left open gets the run's seed."""

    learner: Learner
    params: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        with _guarded(self.learner.name):
            estimator, changes = clone(self.learner.estimator, safe=False), dict[str, Any]()
            for key, value in parameters_of(estimator).items():
                if key.endswith("random_state") and value is None:
                    changes[key] = self.seed
                elif key.endswith("novelty"):  # without it, LocalOutlierFactor scores no new row
                    changes[key] = True
            if changes := changes | self.params:
                estimator.set_params(**changes)
            # Copies, as the search reuses its arrays and an estimator may keep or change them.
            if self.learner.task == ONE_CLASS:
                estimator.fit(rows[~is_fault])
            else:
                estimator.fit(rows.copy(), is_fault.astype(np.int64))
        scorer: Any = FittedEstimator(self.learner.name, estimator, self.learner.task != ONE_CLASS)
        return Fit(scorer, 0.0)


@dataclass(frozen=True)
class FittedEstimator:
    name: str
    estimator: Any
    supervised: bool

    @property
    def why_not_stored(self) -> str:
        return f"the plug-in {self.name} is a Python object, and a model file holds arrays only, never code"

    def score(self, rows: Floats) -> Floats:
        """Higher is worse, whichever way the estimator counts."""
        with _guarded(self.name):
            scores = np.asarray(self._score(rows.copy()), float)
        if scores.size != len(rows) or np.isnan(scores).any():
            raise InputError(f"The detector {self.name} must give each row one score, and none that is NaN.")
        return np.clip(scores.ravel(), -LARGEST, LARGEST)  # a density of 0 has an infinite score

    def _score(self, rows: Floats) -> Any:
        estimator = self.estimator
        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        is_pyod = hasattr(last, "decision_scores_") or type(last).__module__.startswith("pyod.")
        if (is_pyod or self.supervised) and hasattr(estimator, "decision_function"):
            return estimator.decision_function(rows)
        if self.supervised and hasattr(estimator, "predict_proba"):
            normal, fault = np.log(estimator.predict_proba(rows) + LEAST_PROBABILITY).T
            return fault - normal
        if self.supervised:
            return estimator.predict(rows)
        for method in ("score_samples", "decision_function"):
            if hasattr(estimator, method):
                return -np.asarray(getattr(estimator, method)(rows), float)
        raise InputError(f"The detector {self.name} needs a method score_samples, higher for normal rows.")


@contextmanager
def _guarded(name: str) -> Iterator[None]:
    with blamed_on(f"The detector {name}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a search would repeat each one thousands of times
        yield
