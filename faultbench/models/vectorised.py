"""Scalar functions, written so that the compiled loops that call them vectorise."""

import numpy as np

from faultbench.compiled import inlined


@inlined
def one_minus_exp(x: float) -> float:
    """1 - exp(-x) for x >= 0, to a relative 1e-14. Unlike the C library's, it vectorises."""
    x = min(x, 50.0)
    halvings = np.int64(x * 1.4426950408889634 + 0.5)
    r = halvings * 0.6931471805599453 - x
    series = 1 / 39916800
    series = 1 / 3628800 + r * series
    series = 1 / 362880 + r * series
    series = 1 / 40320 + r * series
    series = 1 / 5040 + r * series
    series = 1 / 720 + r * series
    series = 1 / 120 + r * series
    series = 1 / 24 + r * series
    series = 1 / 6 + r * series
    series = 1 / 2 + r * series
    series = 1 + r * series
    scale = np.int64((1023 - halvings) << 52).view(np.float64)
    # Selected rather than summed, or fast-math could reorder the sum and lose a small x.
    return -r * series if halvings == 0 else 1 - scale * (1 + r * series)


@inlined
def sort_key(value: float) -> int:
    """An integer that sorts as the value does. Unlike a float's, its maximum over a loop vectorises."""
    bits = np.float64(value).view(np.int64)
    return bits ^ ((bits >> 63) & (2**63 - 1))  # type: ignore[return-value]


@inlined
def from_key(key: int) -> float:
    return np.int64(key ^ ((key >> 63) & (2**63 - 1))).view(np.float64)
