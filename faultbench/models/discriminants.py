"""Discriminant analysis (Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, 4.3).

Load and weather move many readings together, by far more than a fault does. Whitening by the covariance
within classes takes that out, also at operating points that training never saw, where trees are lost.
"""

from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.models.exported.gaussians import Gaussians
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import ProjectedTrees
from faultbench.models.forest import ExtraTrees

# Heuristics, tried on a hydraulic rig, a multiphase flow rig, Tennessee Eastman and simulated chillers.
_LEAST_SHRINKAGE = 1e-5  # a fault often shows only where two readings nearly cancel: 1e-3 already hides some
_OWN_SHARE = 0.5  # of a class's covariance; the rest is the pooled one
_FREEDOM = 10.0


@dataclass(frozen=True)
class LinearDiscriminant:
    """logit_c = x' W^-1 m_c - m_c' W^-1 m_c / 2 + ln n_c, for class means m_c and pooled covariance W."""

    def fit(self, rows: Floats, classes: Ints) -> Network:
        means, covariance = _means_and_covariance(rows, classes)
        weights = np.linalg.solve(covariance, means.T).astype(float)
        return Network((weights,), (np.log(np.bincount(classes)) - (means * weights.T).sum(axis=1) / 2,))


@dataclass(frozen=True)
class QuadraticDiscriminant:
    """Each class as a Student's t, with its covariance shrunk towards the pooled one (Friedman, 1989)."""

    def fit(self, rows: Floats, classes: Ints) -> Gaussians:
        (means, pooled), counts = _means_and_covariance(rows, classes), np.bincount(classes)
        whitening = np.empty((len(means), *pooled.shape))
        for code, mean in enumerate(means):
            own = rows[classes == code] - mean
            share = _OWN_SHARE * len(own) / (len(own) + len(mean))  # few rows say little of their own
            covariance = share * own.T @ own / len(own) + (1 - share) * pooled
            whitening[code] = np.linalg.inv(np.linalg.cholesky(covariance)).T
        weights = np.log(counts) + np.log(np.einsum("kii->ki", whitening)).sum(axis=1)
        return Gaussians(means, whitening, weights, np.arange(len(means)), _FREEDOM)


@dataclass(frozen=True)
class DiscriminantTrees:
    """Extra trees on Fisher's canonical variates, and on each class's log-odds against the first.

    They follow what one Gaussian a class cannot, such as grades of severity, and ignore the operating point.
    """

    trees: int = 100
    seed: int = 0

    def fit(self, rows: Floats, classes: Ints) -> ProjectedTrees:
        means, covariance = _means_and_covariance(rows, classes)
        weights = np.linalg.solve(covariance, means.T)
        variates = np.linalg.eigh(means @ weights)[1][:, -min(len(means) - 1, rows.shape[1]) :]
        axes = np.hstack([weights @ variates, weights[:, 1:] - weights[:, :1]])
        return ProjectedTrees(axes, ExtraTrees(self.trees, self.seed).fit(rows @ axes, classes))


def _means_and_covariance(rows: Floats, classes: Ints) -> tuple[Floats, Floats]:
    """Of standardised rows. Correlations shrink by (features / rows)^3, which matters only for few rows."""
    means = np.array([rows[classes == code].mean(axis=0) for code in range(classes.max() + 1)])
    within = rows - means[classes]
    covariance = within.T @ within / len(rows)
    shrinkage = min(_LEAST_SHRINKAGE + (rows.shape[1] / len(rows)) ** 3, 1)
    # A feature that is constant within each class still needs a variance.
    variances = covariance.diagonal() + _LEAST_SHRINKAGE
    return means, (1 - shrinkage) * covariance + np.diag(shrinkage * variances)
