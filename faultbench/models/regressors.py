"""scikit-learn's regressors, each with its default grid, fitted on scaled rows and then kept as arrays."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, kernel_ridge, linear_model
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from faultbench.arrays import Floats, even_sample
from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees
from faultbench.models.registry import REGRESSOR, learners

Grids = dict[str, list[Any]]  # the values to search for each setting

_ROUGH_ROWS = 400
_MOST_SVR_STEPS = 2_000_000  # libsvm has no limit of its own, and a large C can keep it busy for hours


class Recipe(NamedTuple):
    """A learner with one value for each of its settings."""

    name: str
    settings: dict[str, Any]


def fit(
    recipe: Recipe, rows: Floats, target: Floats, seed: int, unit: float = 1.0
) -> KernelMachine | Network | Trees:
    """For scaled rows x inputs, and a target that was divided by `unit`."""
    learner = learners(REGRESSOR)[recipe.name]
    if learner.max_rows and len(rows) > learner.max_rows:
        sample = even_sample(len(rows), learner.max_rows)
        rows, target = rows[sample], target[sample]
    # The cap on iterations is deliberate, and the held-out error shows what it costs.
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return learner.build(recipe.settings | {"seed": seed % 2**32, "unit": unit}).fit(rows, target)


@dataclass(frozen=True)
class _KernelModel:
    """rbf: exp(-gamma |x - y|^2 / p). poly: (1 + gamma x.y / p)^degree, for p inputs. linear: x.y."""

    kernel: str = "rbf"
    gamma: float = 1.0
    degree: int = 3

    def kernel_grids(self) -> Grids:
        if self.kernel == "poly":
            return {"kernel": [self.kernel], "gamma": [0.1, 0.3, 1.0], "degree": [self.degree]}
        widths = {"gamma": [0.03, 0.1, 0.3, 1.0, 3.0, 10.0]} if self.kernel == "rbf" else {}
        return {"kernel": [self.kernel], **widths}

    def kernel_settings(self, inputs: int) -> dict[str, Any]:
        return {"kernel": self.kernel, "gamma": self.gamma / inputs, "degree": self.degree, "coef0": 1.0}


@dataclass(frozen=True)
class Svr(_KernelModel):
    """Epsilon-insensitive support-vector regression, with C and epsilon in the target's own unit."""

    C: float = 1.0
    epsilon: float = 0.1
    unit: float = 1.0

    def grids(self, rows: int) -> Grids:
        bounds = [0.3, 1, 3, 10, 30] if self.kernel == "rbf" else [0.1, 0.3, 1]  # others converge slowly
        shares = {"C": bounds, "epsilon": [0.02, 0.06, 0.2]}
        return self.kernel_grids() | {k: [float(f"{self.unit * s:.2g}") for s in shares[k]] for k in shares}

    def fit(self, rows: Floats, target: Floats) -> KernelMachine:
        costs = {"C": self.C / self.unit, "epsilon": self.epsilon / self.unit}
        svr = SVR(max_iter=_MOST_SVR_STEPS, **costs, **self.kernel_settings(rows.shape[1]))
        return KernelMachine.from_svm(svr.fit(rows, target))


@dataclass(frozen=True)
class KernelRidge(_KernelModel):
    """Weights (K + ridge I)^-1 y. An RBF kernel first stretches each input by its relevance."""

    ridge: float = 0.1

    def grids(self, rows: int) -> Grids:
        return self.kernel_grids() | {"ridge": [1e-4, 1e-3, 0.01, 0.1, 1.0]}

    def fit(self, rows: Floats, target: Floats) -> KernelMachine:
        stretch = _relevance(rows, target) if self.kernel == "rbf" else None
        fitted = kernel_ridge.KernelRidge(alpha=self.ridge, **self.kernel_settings(rows.shape[1]))
        fitted.fit(rows if stretch is None else rows * stretch, target)
        return replace(KernelMachine.from_kernel_ridge(fitted), stretch=stretch)


@dataclass(frozen=True)
class Perceptron:
    """One layer of tanh units, trained by L-BFGS with a penalty on the weights."""

    hidden: int = 32
    ridge: float = 1.0
    iterations: int = 300
    seed: int = 0

    def grids(self, rows: int) -> Grids:
        return {"hidden": [32], "ridge": [0.03, 0.2, 1.0, 5.0, 25.0]}

    def fit(self, rows: Floats, target: Floats) -> Network:
        network = MLPRegressor(
            hidden_layer_sizes=(self.hidden,),
            activation="tanh",
            solver="lbfgs",
            alpha=self.ridge,
            max_iter=self.iterations,
            random_state=self.seed,
        )
        return Network.from_mlp(network.fit(rows, target))


@dataclass(frozen=True)
class Boosting:
    """Histogram gradient boosting."""

    trees: int = 100
    leaves: int = 31
    leaf_rows: int = 5
    loss: str = "squared_error"
    seed: int = 0

    def grids(self, rows: int) -> Grids:
        return {"trees": [50, 250], "leaves": [max(leaves_for(rows) // 3, 2), leaves_for(rows)]}

    def fit(self, rows: Floats, target: Floats) -> Trees:
        booster = HistGradientBoostingRegressor(
            loss=self.loss,
            max_iter=self.trees,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=self.leaf_rows,
            max_features=0.5,
            early_stopping=False,  # it would set rows aside at random, across groups and time
            random_state=self.seed,
        )
        return Trees.from_boosting(booster.fit(rows, target))


@dataclass(frozen=True)
class Ridge:
    """Least squares with a penalty of `ridge` |w|^2."""

    ridge: float = 1.0

    def grids(self, rows: int) -> Grids:
        return {"ridge": [1e-3, 0.1, 1.0, 10.0, 100.0]}

    def fit(self, rows: Floats, target: Floats) -> Network:
        return Network.from_linear(linear_model.Ridge(alpha=self.ridge).fit(rows, target))


def leaves_for(rows: int) -> int:
    return int(np.clip(rows**0.5 / 3, 4, 63))


def _relevance(rows: Floats, target: Floats) -> Floats:
    """A factor for each input, from the slopes of a rough first fit.

    A kernel takes all inputs to matter alike, so those that do not would blur its distances.
    """
    sample = even_sample(len(rows), _ROUGH_ROWS)
    points, gamma = rows[sample], 0.5 / rows.shape[1]
    kernel, rough = rbf_kernel(points, gamma=gamma), kernel_ridge.KernelRidge(alpha=0.1, kernel="precomputed")
    kernel *= rough.fit(kernel.copy(), target[sample]).dual_coef_
    slopes = np.linalg.norm(kernel @ points - kernel.sum(axis=1)[:, None] * points, axis=0)
    return np.sqrt(slopes / slopes.mean()) if slopes.any() else np.ones(len(slopes))
