"""One way to fit any regressor, and the kernel and linear ones, each with its default grid."""

import ctypes
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from faultbench.arrays import Floats, even_sample
from faultbench.compiled import is_cached
from faultbench.models import boosting, perceptron
from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees
from faultbench.models.registry import REGRESSOR, learners

Grids = dict[str, list[Any]]  # the values to search for each setting

_ROUGH_ROWS = 400
_MOST_SVR_STEPS = 2_000_000  # libsvm has no limit of its own, and a large C can keep it busy for hours
# LAPACK's Cholesky solver. SciPy's wrapper holds the GIL, and NumPy's spends as long again on copies.
_DPOSV = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 8)(
    get_cython_function_address("scipy.linalg.cython_lapack", "dposv")
)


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
    return learner.build(recipe.settings | {"seed": seed % 2**32, "unit": unit}).fit(rows, target)


def load_regressors(announce: Callable[[str], None]) -> None:
    """Compile once, before the workers start."""
    if not (is_cached(boosting.boost) and is_cached(perceptron.minimise)):
        announce("Compiling the learners. This takes some seconds, and later runs reuse it.")
        for learner in (boosting.Boosting(1), perceptron.Perceptron(1)):
            learner.fit(np.eye(2), np.ones(2)).predict(np.eye(2))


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
        from sklearn.svm import SVR  # slow to import, and no other regressor needs it

        costs = {"C": self.C / self.unit, "epsilon": self.epsilon / self.unit}
        svr = SVR(max_iter=_MOST_SVR_STEPS, **costs, **self.kernel_settings(rows.shape[1]))
        # The cap is deliberate, and the held-out error shows what it costs. Threads cannot share a context.
        warnings.filterwarnings("ignore", "Solver terminated early")
        return KernelMachine.from_svm(svr.fit(rows, target))


@dataclass(frozen=True)
class KernelRidge(_KernelModel):
    """Weights (K + ridge I)^-1 y. An RBF kernel first stretches each input by its relevance."""

    ridge: float = 0.1

    def grids(self, rows: int) -> Grids:
        return self.kernel_grids() | {"ridge": [1e-4, 1e-3, 0.01, 0.1, 1.0]}

    def fit(self, rows: Floats, target: Floats) -> KernelMachine:
        stretch = _relevance(rows, target) if self.kernel == "rbf" else None
        rows = rows if stretch is None else rows * stretch
        machine = KernelMachine(
            support=rows, weights=target, intercepts=np.zeros(1), **self.kernel_settings(rows.shape[1])
        )
        weights = _ridge_solve(machine.gram(rows), self.ridge, target)
        return replace(machine, weights=weights[:, None], stretch=stretch)


@dataclass(frozen=True)
class Ridge:
    """Least squares with a penalty of `ridge` |w|^2."""

    ridge: float = 1.0

    def grids(self, rows: int) -> Grids:
        return {"ridge": [1e-3, 0.1, 1.0, 10.0, 100.0]}

    def fit(self, rows: Floats, target: Floats) -> Network:
        centre, mean = rows.mean(axis=0), target.mean()
        centred = rows - centre
        weights = _ridge_solve(centred.T @ centred, self.ridge, (target - mean) @ centred)
        return Network((weights[:, None],), (np.array([mean - centre @ weights]),))


def _ridge_solve(gram: Floats, ridge: float, right: Floats) -> Floats:
    """(G + ridge I)^-1 right. G is overwritten, and the ridge is raised above its rounding."""
    gram, solution = np.ascontiguousarray(gram, float), np.array(right, float)
    gram[np.diag_indices_from(gram)] += max(ridge, 1e-13 * gram.trace())
    size, one, failed = (np.array(number, np.intc) for number in (len(gram), 1, 0))
    _DPOSV(b"L", *(array.ctypes.data for array in (size, one, gram, size, solution, size, failed)))
    if failed:
        raise np.linalg.LinAlgError("the Gram matrix is not positive definite")
    return solution


def _relevance(rows: Floats, target: Floats) -> Floats:
    """A factor for each input, from the slopes of a rough first fit.

    A kernel takes all inputs to matter alike, so those that do not would blur its distances.
    """
    sample = even_sample(len(rows), _ROUGH_ROWS)
    points, gamma = rows[sample], 0.5 / rows.shape[1]
    kernel = KernelMachine("rbf", points, target, target, gamma).gram(points)
    kernel *= _ridge_solve(kernel.copy(), 0.1, target[sample])
    slopes = np.linalg.norm(kernel @ points - kernel.sum(axis=1)[:, None] * points, axis=0)
    return np.sqrt(slopes / slopes.mean()) if slopes.any() else np.ones(len(slopes))
