"""Statistics of trailing windows. They are summed in one order, so they agree wherever a file starts."""

import numpy as np

from faultbench.arrays import Floats


def trailing_sum(values: Floats, window: int) -> Floats:
    """Of each row and the `window - 1` before it, within one sequence. Earlier rows count as 0."""
    total, covered = None, 0
    doubled, span = values, 1  # sums of `span` rows
    while span <= window:
        if window & span:
            total = doubled if total is None else _plus_earlier(total, doubled, covered)
            covered += span
        if 2 * span <= window:
            doubled = _plus_earlier(doubled, doubled, span)
        span *= 2
    assert total is not None
    return total


def trailing_mean(values: Floats, window: int) -> Floats:
    """Of the cells that are there; NaN where the window holds none."""
    missing = np.isnan(values)
    if not missing.any():
        return trailing_sum(values, window) / np.minimum(np.arange(1, len(values) + 1), window)[:, None]
    with np.errstate(invalid="ignore"):
        return trailing_sum(np.where(missing, 0, values), window) / trailing_sum(1.0 - missing, window)


def _plus_earlier(values: Floats, others: Floats, shift: int) -> Floats:
    total = np.empty_like(values)
    total[:shift] = values[:shift]
    np.add(values[shift:], others[:-shift], out=total[shift:])
    return total
