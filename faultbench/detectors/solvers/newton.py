"""Newton steps on the free multipliers, for the ill-conditioned problems on which SMO stalls."""

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.compiled import compiled
from faultbench.detectors.solvers.distances import NONE_IN_USE, Distances, add_row, load_row

# Where the kernel has low rank, this turns the step into a long slide along the flat directions.
_JITTER = 1e-11


@compiled
def _dot(a: Floats, b: Floats, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total


@compiled
def _factor(block: Floats, lower: Floats) -> None:
    """Cholesky factor of a definite matrix that equals -block on every direction that sums to zero."""
    size = len(block)
    scale = 1e-300
    for a in range(size):
        scale += block[0, a] / size
    for a in range(size):
        for c in range(a + 1):
            entry = block[0, a] + block[0, c] - block[a, c] + scale
            for k in range(c):
                entry -= lower[a, k] * lower[c, k]
            if c < a:
                lower[a, c] = entry / lower[c, c]
            else:
                lower[a, a] = np.sqrt(max(entry, 0.0) + _JITTER * (scale + block[0, a]))


@compiled
def _drop(upper: Floats, size: int, gone: int) -> None:
    """Remove one variable from the transposed factor, by Givens rotations."""
    for a in range(size):
        for c in range(max(gone, a - 1), size - 1):
            upper[a, c] = upper[a, c + 1]
    for a in range(gone, size - 1):
        norm = np.sqrt(upper[a, a] ** 2 + upper[a + 1, a] ** 2)
        cos, sin = upper[a, a] / norm, upper[a + 1, a] / norm
        top, bottom = upper[a, a:], upper[a + 1, a:]
        for c in range(size - 1 - a):
            top[c], bottom[c] = cos * top[c] + sin * bottom[c], cos * bottom[c] - sin * top[c]


@compiled
def _direction(upper: Floats, size: int, slope: Floats, step: Floats, ones: Floats) -> None:
    """The Newton step for the given slope, among the steps that sum to zero."""
    for a in range(size):
        step[a], ones[a] = slope[a] - slope[0], 1.0
    for a in range(size):
        step[a] /= upper[a, a]
        ones[a] /= upper[a, a]
        x, y, row, later_step, later_ones = step[a], ones[a], upper[a, a + 1 :], step[a + 1 :], ones[a + 1 :]
        for c in range(size - 1 - a):
            later_step[c] -= x * row[c]
            later_ones[c] -= y * row[c]
    level = _dot(step, ones, size) / _dot(ones, ones, size)
    total = 0.0
    for a in range(size - 1, -1, -1):
        known = _dot(upper[a, a + 1 :], step[a + 1 :], size - 1 - a)
        step[a] = (step[a] - level * ones[a] - known) / upper[a, a]
        total += step[a]
    for a in range(size):
        step[a] -= total / size


@compiled
def newton(d: Distances, free: Ints, low: Floats, high: Floats, b: Floats, reach: Floats) -> None:
    """Step towards the optimum over the free rows; at the first bound, fix that row and step again."""
    count = size = len(free)
    block, upper = np.empty((count, count)), np.empty((count, count))
    work = np.empty((6, count))
    start, gradient, slope, step, ones, spread_step = work[0], work[1], work[2], work[3], work[4], work[5]
    moving = np.empty(count, np.int64)
    for a in range(count):
        slot = load_row(d, free[a], NONE_IN_USE)
        for c in range(count):
            block[a, c] = d.cache[slot, free[c]]
        start[a], gradient[a], moving[a] = b[free[a]], reach[free[a]], a
    _factor(block, upper)
    for a in range(count):
        for c in range(a):
            upper[c, a] = upper[a, c]

    while size > 1:
        for a in range(size):
            slope[a] = gradient[moving[a]] - gradient[moving[0]]
        _direction(upper, size, slope, step, ones)
        for c in range(count):
            spread_step[c] = 0.0
        for a in range(size):
            x, row = step[a], moving[a]
            for c in range(count):
                spread_step[c] += x * block[row, c]
        # An exact line search keeps every step an ascent, however inexact the factor is.
        rise, bend = _dot(slope, step, size), 0.0
        for a in range(size):
            bend -= step[a] * spread_step[moving[a]]
        if rise <= 0:
            break
        length, blocked = rise / max(bend, 1e-6 * rise), -1
        for a in range(size):
            i = free[moving[a]]
            room = high[i] - b[i] if step[a] > 0 else b[i] - low[i]
            if room < length * abs(step[a]):
                length, blocked = room / abs(step[a]), a
        for a in range(size):
            i = free[moving[a]]
            b[i] = min(max(b[i] + length * step[a], low[i]), high[i])
        if blocked < 0:
            break
        for c in range(count):
            gradient[c] += length * spread_step[c]
        i = free[moving[blocked]]
        b[i] = high[i] if step[blocked] > 0 else low[i]
        _drop(upper, size, blocked)
        size -= 1
        for a in range(blocked, size):
            moving[a] = moving[a + 1]

    for a in range(count):
        add_row(d, free[a], b[free[a]] - start[a], reach)
