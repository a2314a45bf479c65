"""SVDD and MDDM as scikit-learn outlier detectors that can also learn from faults."""

import sys
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from faultbench.alarms.calibration import Calibration
from faultbench.arrays import LARGEST, Bools, Floats
from faultbench.config.detection import Classifier, FalseAlarm, Weights
from faultbench.features.scaling import FURTHEST
from faultbench.kinds.detection.grid import Grid

_FOLDS = 10


def _is_clean(X: Any) -> bool:
    """Already what scikit-learn's check would return; on a few hundred rows it outlasts the solver."""
    plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2
    return plain and len(X) > 1 and X.size > 0 and bool(np.isfinite(X).all())


class _OneClass(OutlierMixin, BaseEstimator):
    kernel: str
    C: float | None
    s: float | None
    degree: int
    limit: str | float | None
    a1: float
    a2: float
    normal: Any
    solver: str
    _limit_rows = sys.maxsize

    def _own_settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from normal rows, and from the faults if `y` marks any."""
        self.normal_, self._answers = [1], np.array([1, -1])  # for a normal row, and for a fault
        if y is None:
            X = validate_data(self, X, skip_check_array=_is_clean(X), dtype=np.float64, ensure_min_samples=2)
            is_fault = np.zeros(len(X), bool)
        else:
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
            self.normal_ = normal_labels(y, self.normal)
            is_fault = faults_in(y, self.normal_)
            if is_fault.any() and len(np.unique(y)) == 2:
                self._answers = y[[is_fault.argmin(), is_fault.argmax()]]
            elif not is_fault.any() and y.dtype.kind in "biuf" and not y.any():  # the normal rows of 0 and 1
                self._answers = np.array([0, 1], y.dtype)
        self._had_labels = y is not None
        self.classes_ = np.sort(self._answers)

        # The solver expects rows of about unit size. One shift and one factor leave the problem as it was.
        normal = X[~is_fault]
        if (largest := max(normal.max(), -normal.min())) > LARGEST:
            raise ValueError(f"A normal row of X holds {largest:g}. If that is an error code, drop the row.")
        self._origin = np.zeros(X.shape[1]) if self.kernel == "poly" else normal.mean(axis=0)
        self._unit = float(np.sqrt(np.square(normal - self._origin).mean())) or 1.0
        rows = self._scaled(X)

        rule = ("weighted" if is_fault.any() else 0.01) if self.limit is None else self.limit
        if rule == "weighted" and not is_fault.any():
            raise ValueError("limit='weighted' needs faults in y.")
        settings = Classifier.model_validate(
            {
                "kernel": self.kernel,
                "C": self.C,
                "s": None if self.s is None else self.s / self._unit,
                "degree": self.degree,
                "limit": rule if isinstance(rule, str) else FalseAlarm(false_alarm=rule),
                "solver": self.solver,
                **self._own_settings(),
            }
        )
        detector = Grid.by_rule(settings, len(normal)).detector(0, 0, X.shape[1])
        calibration = Calibration(
            rule if isinstance(rule, str) else float(rule),
            Weights(a1=self.a1, a2=self.a2).normalised,
            sys.maxsize,
            rescale=False,
            limit_rows=self._limit_rows,
        )
        blocks = np.arange(len(normal)) * min(_FOLDS, len(normal)) // len(normal)
        fold_of = np.full(len(X), -1)
        fold_of[~is_fault] = blocks
        result = calibration.fit(detector, rows, is_fault, fold_of)
        self._scorer, self._score_unit = result.fit.scorer, self._unit**2 if self.kernel == "linear" else 1.0
        self.limit_ = result.limit * self._score_unit
        self.offset_ = -self.limit_
        self.C_ = result.fit.used["C_used"]
        return self

    def distance(self, X: Any) -> Floats:
        """Squared distance from the centre in feature space, as `monitor` scores: higher is worse."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return self._scorer.score(self._scaled(X)) * self._score_unit

    def _scaled(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            rows = X - self._origin
            rows /= self._unit
        return np.clip(rows, -FURTHEST, FURTHEST, out=rows)

    def score_samples(self, X: Any) -> Floats:
        """Higher is more normal, as for scikit-learn's outlier detectors."""
        return -self.distance(X)

    def decision_function(self, X: Any) -> Floats:
        """Positive for `classes_[1]`: normal rows among -1 and 1, and faults among 0 and 1."""
        margin = self.score_samples(X) - self.offset_
        return margin if self._answers[0] == self.classes_[1] else -margin

    def predict(self, X: Any) -> np.ndarray:
        """The two labels of `y` if it had two; otherwise 1 for normal and -1 for a fault."""
        alarm = self.distance(X) > self.limit_
        return self._answers[alarm.astype(int)]

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X, y).predict(X)

    def score(self, X: Any, y: Any) -> float:
        """1 - the weighted error, which with equal weights is the balanced accuracy."""
        alarm = self.distance(X) > self.limit_
        is_fault = faults_in(y, self.normal_ if self._had_labels else self._normal_among(np.ravel(y)))
        classes = [
            (rows, weight) for rows, weight in ((~is_fault, self.a1), (is_fault, self.a2)) if rows.any()
        ]
        right = [(alarm == is_fault)[rows].mean() for rows, _ in classes]
        return float(
            right[0] if len(right) == 1 else np.average(right, weights=[weight for _, weight in classes])
        )

    def _normal_among(self, y: np.ndarray) -> list[Any]:
        """After a fit without labels. `y` may lack a class, so its smallest value need not be normal."""
        if self.normal is not None:
            return np.atleast_1d(self.normal).tolist()
        if y.dtype.kind not in "biuf":
            raise ValueError(f"y holds words; say which is normal, as in normal={y.tolist()[0]!r}.")
        if len(labels := np.unique(y)) > 1:
            return normal_labels(y, None)
        return [1] if y.dtype.kind != "b" and abs(labels[0]) == 1 else [0]


class SVDD(_OneClass):
    """Support vector data description, with faults as negative examples.

    Parameters
    ----------
    kernel : "rbf", exp(-|x - y|^2 / s^2); "linear"; or "poly", (1 + x.y / s^2)^degree.
    C : bound on each multiplier, raised to 1/n if lower. By default 10/n, and 1/n for the linear kernel.
    s : kernel width. By default twice the normal rows' root-mean-square distance from their mean.
    limit : "weighted", "radius", or a false-alarm rate. By default "weighted" with faults and 0.01 without.
    a1, a2 : weights of false alarms and of misses.
    normal : the label, or labels, of normal rows. By default 1 among -1 and 1, or else the smallest number.
    solver : "smo", or "osqp" for the slow reference.
    C2 : bound on the multipliers of faults. By default C.

    Columns are not scaled; put a StandardScaler first.
    """

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        C: float | None = None,
        s: float | None = None,
        degree: int = 2,
        limit: str | float | None = None,
        a1: float = 0.5,
        a2: float = 0.5,
        normal: Any = None,
        solver: str = "smo",
        C2: float | None = None,
    ) -> None:
        self.kernel, self.C, self.s, self.degree, self.limit = kernel, C, s, degree, limit
        self.a1, self.a2, self.normal, self.solver, self.C2 = a1, a2, normal, solver, C2

    def _own_settings(self) -> dict[str, Any]:
        return {"name": "svdd", "C2": self.C2}


class MDDM(_OneClass):
    """SVDD under the normal rows' Mahalanobis metric in feature space. Faults only set the limit.

    It takes the parameters of SVDD, with `ridge` in place of C2: r as a share of the covariance's trace.
    A false-alarm limit comes from at most 3,000 rows, as the cost of its folds grows with their cube.
    """

    _limit_rows = 3000

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        C: float | None = None,
        s: float | None = None,
        degree: int = 2,
        limit: str | float | None = None,
        a1: float = 0.5,
        a2: float = 0.5,
        normal: Any = None,
        solver: str = "smo",
        ridge: float = 0.01,
    ) -> None:
        self.kernel, self.C, self.s, self.degree, self.limit = kernel, C, s, degree, limit
        self.a1, self.a2, self.normal, self.solver, self.ridge = a1, a2, normal, solver, ridge

    def _own_settings(self) -> dict[str, Any]:
        return {"name": "mddm", "ridge": self.ridge}


def normal_labels(y: np.ndarray, normal: Any) -> list[Any]:
    """As given; or 1 among -1 and 1, as for scikit-learn's outlier detectors; or else the smallest number."""
    labels = np.unique(y).tolist()
    if normal is not None:
        given = np.atleast_1d(normal).tolist()
        if not set(given) & set(labels):
            raise ValueError(f"normal={normal!r} is not in y, whose labels are {labels[:12]}.")
        return given
    if len(labels) > 1 and isinstance(labels[0], str):
        raise ValueError(
            f"y holds the labels {labels[:12]}; say which is normal, as in normal={labels[0]!r}."
        )
    return [1] if labels == [-1, 1] else labels[:1]


def faults_in(y: Any, normal: list[Any]) -> Bools:
    return ~np.isin(np.ravel(y), normal)
