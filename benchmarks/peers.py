"""The same cross-validation, assembled from existing libraries: libsvm, LAPACK and NumPy."""

import numpy as np
from scipy import linalg
from sklearn.svm import _libsvm

from faultbench.features.scaling import Scaler
from faultbench.kinds.detection.selection import inner_folds
from faultbench.selection.objective import Objective

_libsvm.set_verbosity_wrap(0)


def rbf(rows, s):
    norms = np.einsum("ij,ij->i", rows, rows)
    kernel = rows @ rows.T
    kernel *= 2
    kernel -= norms
    kernel -= norms[:, None]
    kernel /= s**2
    return np.exp(kernel, out=kernel)


def one_class(kernel, linear, total, C):
    """Minimise a'Ka - 2 linear.a over 0 <= a <= C with sum(a) = total, at libsvm's default tolerance."""
    if linear is not None:  # on sum(a) = total, a linear term is a change of the kernel
        kernel -= linear / total
        kernel -= linear[:, None] / total
    n = len(kernel)
    support, _, _, alpha, *_ = _libsvm.fit(
        kernel, np.ones(n), svm_type=2, kernel="precomputed", nu=total / (C * n)
    )
    a = np.zeros(n)
    a[support] = C * alpha[0]
    return a


def best_cut(scores, is_fault, a1, a2):
    order = np.argsort(scores)
    faults = is_fault[order]
    errors = a2 * faults.cumsum() / faults.sum() - a1 * (~faults).cumsum() / (~faults).sum()
    at = min(int(errors.argmin()), len(order) - 2)
    return (scores[order[at]] + scores[order[at + 1]]) / 2


def svdd_scores(kernel, train, is_fault, C):
    """Negative examples: adding C to each fault's multiplier puts all of them in [0, C]."""
    faults, normals = is_fault[train], (~is_fault[train]).sum()
    b = np.zeros(len(kernel))
    if C * normals <= 1:
        b[train] = ~faults / normals
    else:
        block, shift = kernel[train].take(train, axis=1), C * faults
        b[train] = one_class(block, block @ shift, 1 + shift.sum(), C) - shift
    return -(kernel @ b)


def mddm_scores(kernel, train, is_fault, C, ridge=0.01):
    """K - K Z (rI + Z K Z)^-1 Z K by one Cholesky factor; only the columns of training rows are formed."""
    normal = train[~is_fault[train]]
    m, rows = len(normal), kernel[normal]
    centred = rows - rows.mean(axis=0)
    scatter = centred.take(normal, axis=1)
    scatter -= scatter.mean(axis=1, keepdims=True)
    scatter[range(m), range(m)] += ridge * scatter.trace()
    lower = linalg.cholesky(scatter, lower=True, overwrite_a=True, check_finite=False)
    solved = linalg.solve_triangular(lower, centred, lower=True, overwrite_b=True, check_finite=False)
    diagonal = 1 - np.einsum("ij,ij->j", solved, solved)
    of_normal = solved.take(normal, axis=1)
    b = np.full(m, 1 / m)
    if C * m > 1:
        b = one_class(rows.take(normal, axis=1) - of_normal.T @ of_normal, diagonal[normal] / 2, 1, C)
    return diagonal - 2 * (b @ rows - (of_normal @ b) @ solved)


class PeerErrors:
    """Stands where faultbench's own cross-validation does, on the same rows, folds and grid."""

    def __init__(self, data, config, grid):
        self._rows = Scaler.fit(data.values, data.is_fault).transform(data.values)
        self._is_fault, self._fold_of, self._grid = data.is_fault, inner_folds(data, config), grid
        self._weights = config.weights.normalised
        self._scores = mddm_scores if config.classifier.name == "mddm" else svdd_scores

    def identity(self, candidate):
        """Every C up to 1/n poses the same problem."""
        values = self._grid.values(*candidate.setting[1:], len(candidate.variables))
        return candidate.variables, values["s"], max(values["C"], 1 / (~self._is_fault).sum())

    def running(self, candidate, pause_at=0.0):
        is_fault, values = self._is_fault, self._grid.values(*candidate.setting[1:], len(candidate.variables))
        kernel = rbf(self._rows[:, candidate.variables], values["s"])
        alarm, (a1, a2) = is_fault.copy(), self._weights  # a row is right until its fold is scored
        for fold in range(self._fold_of.max() + 1):
            held, train = self._fold_of == fold, np.flatnonzero(self._fold_of != fold)
            scores = self._scores(kernel, train, is_fault, values["C"])
            alarm[held] = scores[held] > best_cut(scores[train], is_fault[train], a1, a2)
            yield a1 * alarm[~is_fault].mean() + a2 * (~alarm[is_fault]).mean()


def peer_objective(data, config, selection):
    """With the same memo and early stop."""
    variables = len(data.names)
    errors = PeerErrors(data, config, selection.grid)
    return Objective(errors, variables, config.weights.beta_for(variables))
