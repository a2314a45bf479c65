"""What a detector and a classifier offer, and how either serves as the other."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, sample_rows
from faultbench.models.exported.network import Network
from faultbench.models.probabilities import LogOdds, Predictor, ProbabilityModel, Scorer, Spheres

FAR = 1e4  # in standard deviations; a kernel's score has levelled off this far out
UNBOUNDED = 1e300  # compiled code must be given no infinity
_SPHERE_ROWS = 2000


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    boundary: float  # the detector's own limit
    band: float = 0.0  # scores closer than this cannot be told apart
    offset: float = 0.0  # score + offset is comparable between fits on nearly the same rows
    used: dict[str, float] = field(default_factory=dict)  # hyperparameters as they took effect
    levels_off: bool = False  # far from the data, in every direction, the score tends to its highest

    def ceiling(self, variables: int) -> float:
        """A limit at or above this would let every row pass."""
        return float(self.scorer.score(np.full((1, variables), FAR))[0]) if self.levels_off else UNBOUNDED


class Detector(Protocol):
    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        """For scaled rows x variables."""


class Classifier(Protocol):
    def fit(self, rows: Floats, classes: Ints) -> Predictor:
        """For standardised rows x features, and two or more classes numbered from 0 without gaps."""


def fit_classifier(classifier: Classifier, features: Floats, classes: Ints, count: int) -> ProbabilityModel:
    """Standardise and fit. Some of the `count` classes may have no rows."""
    present, codes = np.unique(classes, return_inverse=True)
    mean, scale = standardisation(features)
    learner: Predictor = Network((np.zeros((len(mean), 1)),), (np.zeros(1),))
    if len(present) > 1:
        learner = classifier.fit((features - mean) / scale, codes)
    return ProbabilityModel(mean, scale, learner, present, count)


def standardisation(features: Floats) -> tuple[Floats, Floats]:
    deviation = features.std(axis=0)
    return features.mean(axis=0), np.where(deviation > 1e-12, deviation, 1)


@dataclass(frozen=True)
class TwoClassDetector:
    """A classifier as a detector, which scores the log-odds of a fault."""

    classifier: Classifier

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        return Fit(LogOdds(fit_classifier(self.classifier, rows, is_fault.astype(np.int64), 2)), 0.0)


@dataclass(frozen=True)
class SphereForEachClass:
    """A detector as a classifier. The other classes are each sphere's negative examples."""

    detector: Detector

    def fit(self, rows: Floats, classes: Ints) -> Spheres:
        fits: list[Any] = []
        for code in range(classes.max() + 1):
            others = classes != code
            sample = sample_rows(others, _SPHERE_ROWS)
            fits.append(self.detector.fit(rows[sample], others[sample]))
        return Spheres(tuple(fit.scorer for fit in fits), np.array([fit.boundary for fit in fits]))
