"""A regressor with one layer of tanh units, trained by L-BFGS (Nocedal and Wright, algorithms 7.4 and 3.1).

It has the loss of scikit-learn's MLPRegressor, but is compiled, in single precision, and releases the GIL.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import compiled, inlined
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
    steps, changes = np.zeros((_MEMORY, len(point))), np.zeros((_MEMORY, len(point)))
    curvatures, shares = np.zeros(_MEMORY), np.zeros(_MEMORY)
    loss, gradient = _loss(point, rows, target, ridge)
    kept, scale = 0, 1 / (np.sqrt(gradient @ gradient) + 1e-12)
    for _ in range(iterations):
        if np.abs(gradient).max() < _FLAT:
            break
        direction, oldest = -gradient, max(kept - _MEMORY, 0)
        for number in range(kept - 1, oldest - 1, -1):
            at = number % _MEMORY
            shares[at] = steps[at] @ direction / curvatures[at]
            direction -= shares[at] * changes[at]
        direction *= scale
        for number in range(oldest, kept):
            at = number % _MEMORY
            direction += (shares[at] - changes[at] @ direction / curvatures[at]) * steps[at]
        for _ in range(20):
            new_loss, new_gradient = _loss(point + direction, rows, target, ridge)
            if new_loss < loss + _ENOUGH_FALL * (gradient @ direction):
                break
            direction *= 0.3
        else:
            break  # what is left to gain is under the rounding
        change = new_gradient - gradient
        curvature = direction @ change
        if curvature > 0:
            at, kept, scale = kept % _MEMORY, kept + 1, curvature / (change @ change)
            curvatures[at] = curvature
            for j in range(len(point)):
                steps[at, j], changes[at, j] = direction[j], change[j]
        else:
            scale *= 2  # the loss bends downward here, so a longer step is due
        point, loss, gradient = point + direction, new_loss, new_gradient
    return point


@compiled
def _loss(point: Floats, rows: np.ndarray, target: np.ndarray, ridge: float) -> tuple[float, Floats]:
    """And its gradient. `point` holds W, b, v and c in that order; `rows` ends in a column of ones."""
    hidden = (len(point) - 1) // (rows.shape[1] + 1)
    split, single = len(point) - hidden - 1, point.astype(np.float32)
    first, second = single[:split].reshape(-1, hidden), single[split:-1]
    gradient = ridge * point
    gradient[split - hidden : split] = gradient[-1] = 0
    loss = float(gradient @ point)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        units = block @ first
        flat = units.reshape(-1)
        for at in range(len(flat)):
            flat[at] = _tanh(flat[at])
        errors = units @ second + single[-1] - target[start : start + _BLOCK]
        for at, slope in enumerate(errors @ units):
            gradient[split + at] += slope
        for row, error in enumerate(errors):
            loss += error * error
            gradient[-1] += error
            for unit in range(hidden):
                units[row, unit] = (
                    error * second[unit] * (np.float32(1) - units[row, unit] * units[row, unit])
                )
        for at, slope in enumerate((block.T @ units).reshape(-1)):
            gradient[at] += slope
    return loss / (2 * len(rows)), gradient / len(rows)


@inlined
def _tanh(value: np.float32) -> np.float32:
    """Lambert's continued fraction at x / 2, and the double angle. Unlike libm's tanh, it vectorises."""
    f = np.float32
    x = min(max(value * f(0.5), f(-4.5)), f(4.5))
    square = x * x
    above = x * (f(135135) + square * (f(17325) + square * (f(378) + square)))
    below = f(135135) + square * (f(62370) + square * (f(3150) + square * f(28)))
    return f(2) * above * below / (above * above + below * below)
