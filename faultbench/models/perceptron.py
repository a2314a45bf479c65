"""A regressor with one layer of tanh units, trained by L-BFGS (Nocedal and Wright, algorithms 7.4 and 3.1).

It has the loss of scikit-learn's MLPRegressor, but is compiled, in single precision, and releases the GIL.
Sums of vectors are spelt as loops, which compile in a fraction of the time of NumPy's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import allocation_free, compiled, inlined
from faultbench.models.exported.network import Network

_MEMORY = 10  # steps
_ENOUGH_FALL = 1e-4  # Armijo's share of the slope
_FLAT = 1e-5  # the largest gradient at which it stops
_BLOCK = 256  # rows, whose units stay in the processor's cache


@dataclass(frozen=True)
class Perceptron:
    """Minimises (|tanh(X W + b) v + c - y|^2 + ridge (|W|^2 + |v|^2)) / 2n."""

    hidden: int = 32
    ridge: float = 1.0
    iterations: int = 300
    seed: int = 0

    def grids(self, rows: int) -> dict[str, list[Any]]:
        return {"hidden": [32], "ridge": [0.03, 0.2, 1.0, 5.0, 25.0]}

    def fit(self, rows: Floats, target: Floats) -> Network:
        """For scaled rows x inputs. The start is Glorot and Bengio's (2010)."""
        rng, (count, inputs) = np.random.default_rng(self.seed), rows.shape
        layers = [(inputs, self.hidden), (self.hidden, 1)]
        start = np.concatenate([rng.uniform(-1, 1, (a + 1) * b) * (6 / (a + b)) ** 0.5 for a, b in layers])
        with_ones = np.ones((count, inputs + 1), np.float32)
        with_ones[:, :-1] = rows
        found = minimise(start, with_ones, target.astype(np.float32), float(self.ridge), self.iterations)
        first, second = found[: -self.hidden - 1].reshape(-1, self.hidden), found[-self.hidden - 1 :, None]
        return Network((first[:-1], second[:-1]), (first[-1], second[-1]), "tanh")


@compiled
def minimise(point: Floats, rows: np.ndarray, target: np.ndarray, ridge: float, iterations: int) -> Floats:
    """`point` is the start, and is overwritten."""
    steps, changes = np.empty((_MEMORY + 1, len(point))), np.empty((_MEMORY + 1, len(point)))
    curvatures, shares, trial = np.empty(_MEMORY + 1), np.empty(_MEMORY + 1), np.empty(len(point))
    loss, gradient = _loss(point, rows, target, ridge)
    kept, scale = 0, 1 / (_dot(gradient, gradient) ** 0.5 + 1e-12)
    for _ in range(iterations):
        steep = 0
        for slope in gradient:
            steep += abs(slope) >= _FLAT
        if not steep:
            break
        new, oldest = kept % len(steps), max(kept - _MEMORY, 0)
        direction = steps[new]
        _combine(direction, 0.0, gradient, -1.0, gradient)
        for number in range(kept - 1, oldest - 1, -1):
            at = number % len(steps)
            shares[at] = _dot(steps[at], direction) / curvatures[at]
            _combine(direction, 1.0, direction, -shares[at], changes[at])
        _combine(direction, scale, direction, 0.0, gradient)
        for number in range(oldest, kept):
            at = number % len(steps)
            _combine(
                direction,
                1.0,
                direction,
                shares[at] - _dot(changes[at], direction) / curvatures[at],
                steps[at],
            )
        for _ in range(20):
            _combine(trial, 1.0, point, 1.0, direction)
            new_loss, new_gradient = _loss(trial, rows, target, ridge)
            if new_loss < loss + _ENOUGH_FALL * _dot(gradient, direction):
                break
            _combine(direction, 0.3, direction, 0.0, gradient)
        else:
            break  # what is left to gain is under the rounding
        _combine(changes[new], 1.0, new_gradient, -1.0, gradient)
        curvatures[new] = _dot(direction, changes[new])
        if curvatures[new] > 0:
            kept, scale = kept + 1, curvatures[new] / _dot(changes[new], changes[new])
        else:
            scale *= 2  # the loss bends downward here, so a longer step is due
        point, trial, loss, gradient = trial, point, new_loss, new_gradient
    return point


@compiled
def _loss(point: Floats, rows: np.ndarray, target: np.ndarray, ridge: float) -> tuple[float, Floats]:
    """And its gradient. `point` holds W, b, v and c in that order; `rows` ends in a column of ones."""
    hidden = (len(point) - 1) // (rows.shape[1] + 1)
    split, single, gradient = len(point) - hidden - 1, np.empty(len(point), np.float32), np.empty(len(point))
    for at, weight in enumerate(point):
        is_bias = split - hidden <= at < split or at == len(point) - 1
        single[at], gradient[at] = weight, 0 if is_bias else ridge * weight
    first, second = single[:split].reshape((rows.shape[1], hidden)), single[split:-1]
    loss = _dot(gradient, point)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        units = block @ first
        flat = units.reshape((units.size,))
        for at in range(len(flat)):
            flat[at] = _tanh(flat[at])
        errors = units @ second
        for row in range(len(errors)):
            errors[row] += single[-1] - target[start + row]
        for at, slope in enumerate(errors @ units):
            gradient[split + at] += slope
        for row, error in enumerate(errors):
            loss += error * error
            gradient[-1] += error
            for unit in range(hidden):
                units[row, unit] = (
                    error * second[unit] * (np.float32(1) - units[row, unit] * units[row, unit])
                )
        for at, slope in enumerate((block.T @ units).reshape((split,))):
            gradient[at] += slope
    for at in range(len(gradient)):
        gradient[at] /= len(rows)
    return loss / (2 * len(rows)), gradient


@allocation_free
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@allocation_free
def _combine(result: Floats, a: float, x: Floats, b: float, y: Floats) -> None:
    """result = a x + b y."""
    for at in range(len(result)):
        result[at] = a * x[at] + b * y[at]


@inlined
def _tanh(value: np.float32) -> np.float32:
    """Lambert's continued fraction at x / 2, and the double angle. Unlike libm's tanh, it vectorises."""
    f = np.float32
    x = min(max(value * f(0.5), f(-4.5)), f(4.5))
    square = x * x
    above = x * (f(135135) + square * (f(17325) + square * (f(378) + square)))
    below = f(135135) + square * (f(62370) + square * (f(3150) + square * f(28)))
    return f(2) * above * below / (above * above + below * below)
