"""A linear dynamic model from production inputs to demand.

    y(t) = sum_j [B_j(q) / A(q)] u_j(t) + base(time of week) + noise

It is fitted on the error of a free simulation. Least squares on past readings would be biased by their noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from faultbench.arrays import Floats, Ints

_ORDERS = (0, 1, 2)
_TAPS = 3  # an input acts at once, or one or two steps later
_LARGEST_REFLECTION = 0.995
_LEAST_OWN_VARIANCE = 0.01


@dataclass(frozen=True)
class Plant:
    denominator: Floats  # A, which starts with 1
    numerators: Floats  # inputs x taps
    has_profile: bool  # False when the base load had to be taken as constant
    r2: float  # of the simulation, on the rows that it was fitted to

    @property
    def gains(self) -> Floats:
        """The lasting change in demand for one more unit of each input."""
        return self.numerators.sum(axis=1) / self.denominator.sum()

    def response(self, inputs: Floats) -> Floats:
        """The part of demand that the inputs cause."""
        return _regressors(inputs, self.denominator) @ self.numerators.ravel()


def identify(inputs: Floats, demand: Floats, time_of_week: Ints) -> Plant:
    """`demand` is NaN in gaps; `inputs` has none."""
    seen = ~np.isnan(demand)

    def centred(values: Floats, groups: Ints) -> Floats:
        counts = np.maximum(np.bincount(groups), 1)
        return np.column_stack([v - (np.bincount(groups, v) / counts)[groups] for v in values.T])

    # Lighting and heating follow the calendar as production does, and must not be put down to it. They can
    # be told apart only if each input sometimes departs from its weekly routine.
    own_variance = centred(inputs[seen], time_of_week[seen]).var(axis=0)
    has_profile = bool(np.all(own_variance >= _LEAST_OWN_VARIANCE * inputs[seen].var(axis=0)))
    groups = time_of_week[seen] * has_profile
    actual = centred(demand[seen, None], groups)[:, 0]

    def solve(reflections: Floats) -> tuple[Floats, Floats]:
        """For given poles, the rest is linear."""
        regressors = centred(_regressors(inputs, _stable(reflections))[seen], groups)
        norms = np.linalg.norm(regressors, axis=0) + np.finfo(float).tiny
        taps = np.linalg.lstsq(regressors / norms, actual)[0] / norms
        return taps, actual - regressors @ taps

    candidates, size = [np.empty(0)], np.linalg.norm(actual) or 1.0
    for order in _ORDERS[1:]:
        start = np.append(candidates[-1], 0.5 if order == 1 else 0.0)
        limits = (-_LARGEST_REFLECTION, _LARGEST_REFLECTION)
        candidates.append(least_squares(lambda k: solve(k)[1] / size, start, bounds=limits, max_nfev=30).x)

    def bic(reflections: Floats) -> float:
        squares = np.sum(solve(reflections)[1] ** 2) + 1e-12 * size**2
        return float(len(actual) * np.log(squares) + len(reflections) * np.log(len(actual)))

    best = min(candidates, key=bic)
    taps, errors = solve(best)
    return Plant(
        _stable(best), taps.reshape(-1, _TAPS), has_profile, float(1 - errors.var() / demand[seen].var())
    )


def _stable(reflections: Floats) -> Floats:
    """Levinson's recursion: coefficients inside (-1, 1) give exactly the stable polynomials."""
    polynomial = np.ones(1)
    for reflection in reflections:
        padded = np.append(polynomial, 0)
        polynomial = padded - reflection * padded[::-1]
    return polynomial


def _regressors(inputs: Floats, denominator: Floats) -> Floats:
    """Each input through 1 / A, at each delay. The plant is taken to be at rest on the first inputs."""
    from scipy.signal import lfilter, lfilter_zi  # slow to import, and most runs identify nothing

    filtered = np.pad(inputs, [(_TAPS - 1, 0), (0, 0)], mode="edge")
    if len(denominator) > 1:
        at_rest = np.outer(lfilter_zi([1.0], denominator), inputs[0])
        filtered = lfilter([1.0], denominator, filtered, axis=0, zi=at_rest)[0]
    delayed = [filtered[_TAPS - 1 - tap : len(filtered) - tap] for tap in range(_TAPS)]
    return np.stack(delayed, axis=-1).reshape(len(inputs), -1)
