"""The weights of a blend of models, from their errors on rows that they had not seen."""

import numpy as np
from scipy.optimize import nnls

from faultbench.arrays import Floats

_LEAST_WEIGHT = 0.02


def blend_weights(errors: Floats) -> Floats:
    """For members x rows: the weights, none negative and adding up to 1, with the least squared error."""
    size = np.linalg.norm(errors, axis=1).min() or 1.0
    # Minimising |E'w|^2 + (1 - sum w)^2 gives a multiple of the constrained optimum.
    system = np.vstack([errors.T / size, np.ones(len(errors))])
    weights = nnls(system, np.append(np.zeros(errors.shape[1]), 1.0))[0]
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


def least_absolute_weights(errors: Floats) -> Floats:
    """For members x rows, by reweighted least squares."""
    weights = blend_weights(errors)
    for _ in range(10):
        blended = np.abs(weights @ errors)
        weights = blend_weights(errors / np.sqrt(blended + 0.02 * blended.mean() + 1e-300))
    return weights
