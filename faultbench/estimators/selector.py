"""The wrapper search as a scikit-learn feature selector."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from faultbench.arrays import Bools
from faultbench.config.detection import Classifier, DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.estimators.detectors import faults_in, normal_labels
from faultbench.kinds.detection.selection import selection_for
from faultbench.models.plugged import learner_for


class WrapperSelector(SelectorMixin, BaseEstimator):
    """Select the few columns with which a detector best finds the faults.

    The parameters are the config's keys of the same names, and `random_state` is its seed. As there,
    `classifier` is auto, or svdd if `kernel`, `C` or `s` is given. It may also be any scikit-learn or
    PyOD classifier or outlier detector. `keep` holds column names or positions. `normal` is as for SVDD.
    Columns are scaled inside the search.

    Attributes
    ----------
    support_ : the chosen columns, as a mask.
    best_params_ : C and s of the winner, for scaled columns.
    objective_, search_error_ : its f and loss, which is optimistic; cross-validate the pipeline.
    certified_, lower_bound_ : whether no candidate has a lower f, and the proven bound if there is one.
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        kernel: str | None = None,
        C: float | Sequence[float] | None = None,
        s: float | Sequence[float] | None = None,
        optimizer: str = "auto",
        population: int = 50,
        iterations: int = 80,
        a1: float = 0.5,
        a2: float = 0.5,
        beta: float | None = None,
        min_variables: int = 1,
        max_variables: int | None = None,
        keep: Sequence[str | int] = (),
        max_f1: float | None = None,
        folds: int = 10,
        normal: Any = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.classifier, self.kernel, self.C, self.s = classifier, kernel, C, s
        self.optimizer, self.population, self.iterations = optimizer, population, iterations
        self.a1, self.a2, self.beta = a1, a2, beta
        self.min_variables, self.max_variables, self.keep, self.max_f1 = (
            min_variables,
            max_variables,
            keep,
            max_f1,
        )
        self.folds, self.normal, self.random_state = folds, normal, random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=4
        )
        is_fault = faults_in(y, normal_labels(y, self.normal))
        if not is_fault.any():
            raise ValueError("y holds one class, and a search needs both normal rows and faults.")
        names = tuple(getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])]))
        selection = selection_for(
            Dataset(X, names, is_fault, y.astype(str), source="X"),
            self._config(names),
        )
        objective = selection.objective()
        record = selection.search(objective)
        if not record.feasible:
            raise ValueError(
                f"No subset found meets max_f1={self.max_f1}; the least error is {record.error:.4f}."
            )
        winner = objective.best.candidate
        self.support_ = np.isin(np.arange(len(names)), winner.variables)
        self.best_params_ = selection.settings(winner)
        self.objective_, self.search_error_ = record.objective, record.error
        self.certified_, self.lower_bound_ = record.certified, record.lower_bound
        return self

    def _config(self, names: tuple[str, ...]) -> DetectionConfig:
        def keys(*wanted: str) -> dict[str, Any]:
            return {key: np.asarray(getattr(self, key)).tolist() for key in wanted}

        seed = self.random_state or 0
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        known = dict(enumerate(names)) | dict(zip(names, names, strict=True))
        keep = [self.keep] if isinstance(self.keep, str | int) else self.keep
        if unknown := [column for column in keep if column not in known]:
            raise ValueError(f"keep: X has no column {unknown[0]!r}.")
        classifier: Any = {key: value for key, value in keys("kernel", "C", "s").items() if value is not None}
        if isinstance(self.classifier, str):
            classifier["name"] = self.classifier
        elif self.classifier is not None:
            if classifier:
                raise ValueError(f"Set {' and '.join(classifier)} on the estimator itself.")
            classifier = Classifier.for_plugin(learner_for(type(self.classifier).__name__, self.classifier))
        return DetectionConfig.model_validate(
            {
                "dataset": {},
                "classifier": classifier,
                "optimizer": {"name": self.optimizer, **keys("population", "iterations")},
                "weights": keys("a1", "a2", "beta"),
                "constraints": {
                    "keep": [known[c] for c in keep],
                    **keys("min_variables", "max_variables", "max_f1"),
                },
                "validation": keys("folds"),
                "seed": seed,
            }
        )

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags
