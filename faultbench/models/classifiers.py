"""scikit-learn's classifiers, each fitted and then kept as arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier

from faultbench.arrays import Floats, Ints
from faultbench.models.exported.gaussians import Gaussians
from faultbench.models.exported.neighbours import Neighbours
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees

_FULL_COVARIANCE = 100  # features; with more, a mixture's Gaussians are diagonal
_LEAST_VARIANCE = 1e-3  # a feature may be constant within a class
_MLP_ROWS = 600_000  # shown to the network in all, over as many passes as that takes


@dataclass(frozen=True)
class Boosting:
    """Histogram gradient boosting of the log loss, for `trees` rounds."""

    trees: int = 100
    seed: int = 0

    def fit(self, rows: Floats, classes: Ints) -> Trees:
        booster = HistGradientBoostingClassifier(
            max_iter=self.trees,
            max_leaf_nodes=16,
            min_samples_leaf=int(np.clip(len(rows) // 50, 1, 20)),
            max_features=0.25,
            l2_regularization=0.1,
            early_stopping=False,
            random_state=self.seed,
        )
        return Trees.from_boosting(booster.fit(rows, classes))


@dataclass(frozen=True)
class NearestNeighbours:
    """The nearest rows vote, each with the inverse of its distance."""

    neighbours: int = 5

    def fit(self, rows: Floats, classes: Ints) -> Neighbours:
        return Neighbours(rows, classes, min(self.neighbours, len(rows)))


@dataclass(frozen=True)
class NaiveBayes:
    """Each class as one Gaussian with independent features."""

    def fit(self, rows: Floats, classes: Ints) -> Gaussians:
        return Gaussians.from_naive_bayes(GaussianNB(var_smoothing=_LEAST_VARIANCE).fit(rows, classes))


@dataclass(frozen=True)
class GaussianMixtures:
    """Each class as a mixture of up to `components` Gaussians."""

    components: int = 2
    seed: int = 0

    def fit(self, rows: Floats, classes: Ints) -> Gaussians:
        features, mixtures = rows.shape[1], []
        full, counts = features <= _FULL_COVARIANCE, np.bincount(classes)
        for code, count in enumerate(counts):
            supported = count // (2 * features if full else 20)  # or a Gaussian would collapse on a few rows
            mixture = GaussianMixture(
                int(np.clip(supported, 1, self.components)),
                covariance_type="full" if full else "diag",
                reg_covar=10 * _LEAST_VARIANCE,
                random_state=self.seed,
            )
            own = rows[classes == code]
            with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
                mixtures.append(mixture.fit(own if count > 1 else own.repeat(2, axis=0)))
        return Gaussians.from_mixtures(mixtures, counts / counts.sum())


@dataclass(frozen=True)
class Perceptron:
    """A multilayer perceptron of rectified units, trained by Adam."""

    hidden: Sequence[int] = (100,)
    seed: int = 0

    def fit(self, rows: Floats, classes: Ints) -> Network:
        passes = int(np.clip(_MLP_ROWS // len(rows), 10, 300))
        network = MLPClassifier(
            tuple(self.hidden),
            alpha=0.05,
            learning_rate_init=3e-3,
            max_iter=passes,
            tol=1e-3,
            random_state=self.seed,
        )
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            return Network.from_mlp(network.fit(rows, classes))
