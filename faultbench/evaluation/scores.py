"""Errors of predicted numbers."""

import numpy as np

from faultbench.arrays import Floats


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def mae(errors: Floats) -> float:
    return float(np.mean(np.abs(errors)))


def covered(actual: Floats, lower: Floats, upper: Floats) -> float:
    return float(np.mean((lower <= actual) & (actual <= upper)))
