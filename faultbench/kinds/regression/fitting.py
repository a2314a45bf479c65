"""scikit-learn's learners: their settings, and one fit on scaled rows."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from faultbench.arrays import Floats, even_sample
from faultbench.config.regression import Learner
from faultbench.kinds.regression.model import Predictor
from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees

Grids = dict[str, list[Any]]

# Beyond these, a fit takes an even sample: a kernel's cost grows with the square of the rows, or worse.
MOST_ROWS = {"svr": 5000, "kernel_ridge": 3000, "mlp": 20_000, "trees": 200_000}
_ROUGH_ROWS = 400
_MOST_SVR_STEPS = 2_000_000  # libsvm has no limit of its own, and a large C can keep it busy for hours


class Recipe(NamedTuple):
    """A learner with one value for each of its settings."""

    name: str
    settings: dict[str, Any]


def leaves_for(rows: int) -> int:
    return int(np.clip(rows**0.5 / 3, 4, 63))


def grids_of(learner: Learner, rows: int, unit: float) -> Grids:
    """The values to search for each setting. `unit` is the deviation of the target."""
    kernel: Grids = {"kernel": [learner.kernel]}
    if learner.kernel != "linear":
        kernel["gamma"] = [0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
    if learner.kernel == "poly":
        kernel |= {"degree": [learner.degree], "gamma": [0.1, 0.3, 1.0]}
    leaves = leaves_for(rows)
    bounds = [0.3, 1, 3, 10, 30] if learner.kernel == "rbf" else [0.1, 0.3, 1]  # others converge slowly
    svr = {"C": bounds, "epsilon": [0.02, 0.06, 0.2]}
    defaults: dict[str, Grids] = {
        "svr": kernel | {key: [float(f"{unit * share:.2g}") for share in svr[key]] for key in svr},
        "kernel_ridge": kernel | {"ridge": [1e-4, 1e-3, 0.01, 0.1, 1.0]},
        "mlp": {"hidden": [32], "ridge": [0.03, 0.2, 1.0, 5.0, 25.0]},
        "trees": {"trees": [50, 250], "leaves": [max(leaves // 3, 2), leaves]},
        "linear": {"ridge": [1e-3, 0.1, 1.0, 10.0, 100.0]},
    }
    given = {key: value for key, value in learner if isinstance(value, list)}
    return {key: sorted(given.get(key, values)) for key, values in defaults[learner.name].items()}


def fit(recipe: Recipe, rows: Floats, target: Floats, seed: int, unit: float = 1.0) -> Predictor:
    """`unit` is what the target was divided by."""
    if len(rows) > MOST_ROWS.get(recipe.name, len(rows)):
        sample = even_sample(len(rows), MOST_ROWS[recipe.name])
        rows, target = rows[sample], target[sample]
    if recipe.name == "kernel_ridge" and recipe.settings["kernel"] == "rbf":
        stretch = _relevance(rows, target)
        machine = _fit(recipe, rows * stretch, target, seed, unit)
        assert isinstance(machine, KernelMachine)
        return replace(machine, stretch=stretch)
    return _fit(recipe, rows, target, seed, unit)


def _relevance(rows: Floats, target: Floats) -> Floats:
    """A factor for each input, from the slopes of a rough first fit.

    A kernel takes all inputs to matter alike, so those that do not would blur its distances.
    """
    sample = even_sample(len(rows), _ROUGH_ROWS)
    points, gamma = rows[sample], 0.5 / rows.shape[1]
    with config_context(assume_finite=True, skip_parameter_validation=True):
        kernel = rbf_kernel(points, gamma=gamma)
        kernel *= KernelRidge(alpha=0.1, kernel="precomputed").fit(kernel.copy(), target[sample]).dual_coef_
    slopes = np.linalg.norm(kernel @ points - kernel.sum(axis=1)[:, None] * points, axis=0)
    return np.sqrt(slopes / slopes.mean()) if slopes.any() else np.ones(len(slopes))


def _fit(recipe: Recipe, rows: Floats, target: Floats, seed: int, unit: float) -> Predictor:
    estimator = _estimator(recipe, rows.shape[1], seed, unit)
    # The cap on iterations is deliberate, and the held-out error shows what it costs.
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        estimator.fit(rows, target)
    match recipe.name:
        case "svr":
            return KernelMachine.from_svm(estimator)
        case "kernel_ridge":
            return KernelMachine.from_kernel_ridge(estimator)
        case "mlp":
            return Network.from_mlp(estimator)
        case "trees":
            return Trees.from_boosting(estimator)
    return Network.from_linear(estimator)


def _estimator(recipe: Recipe, inputs: int, seed: int, unit: float) -> Any:
    given, seed = recipe.settings, seed % 2**32
    kernel = {
        "kernel": given.get("kernel"),
        "gamma": given.get("gamma", 1) / inputs,
        "degree": given.get("degree", 3),
        "coef0": 1.0,
    }
    match recipe.name:
        case "svr":
            return SVR(
                C=given["C"] / unit, epsilon=given["epsilon"] / unit, max_iter=_MOST_SVR_STEPS, **kernel
            )
        case "kernel_ridge":
            return KernelRidge(alpha=given["ridge"], **kernel)
        case "mlp":
            return MLPRegressor(
                hidden_layer_sizes=(given["hidden"],),
                activation="tanh",
                solver="lbfgs",
                alpha=given["ridge"],
                max_iter=given.get("iterations", 300),
                random_state=seed,
            )
        case "trees":
            return HistGradientBoostingRegressor(
                loss=given.get("loss", "squared_error"),
                max_iter=given["trees"],
                max_leaf_nodes=given["leaves"],
                min_samples_leaf=given.get("leaf_rows", 5),
                max_features=0.5,
                early_stopping=False,  # it would set rows aside at random, across groups and time
                random_state=seed,
            )
    return Ridge(alpha=given["ridge"])
