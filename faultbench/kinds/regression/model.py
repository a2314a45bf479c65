"""A fitted regression model, and the domain where its training rows lie. It predicts without scikit-learn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample, in_blocks
from faultbench.evaluation.regression import Intervals
from faultbench.features.cleaning import look_like_codes
from faultbench.features.encoding import Inputs, Target, encoded, owners
from faultbench.features.kernels import Kernel
from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees

_SQUARED = Kernel("linear").distances
_MOST_LANDMARKS, _FIRST_EVERY = 2000, 16
_MARGINS = (0.05, 0.5)  # the least and the most, as shares of a variable's range
_NEAR_SHARE = 0.99
_SLACK = 1.2**2  # on the squared distance
Predictor = KernelMachine | Network | Trees
_DONORS = 39  # each costs one more prediction of the rows that have blanks


@dataclass(frozen=True)
class Domain:
    low: Floats  # of each encoded column
    high: Floats
    landmarks: Floats  # scaled training rows
    reach: float  # the squared distance to the nearest of them that still counts as near

    @classmethod
    def fit(cls, inputs: Inputs, values: Floats, groups: Ints | None) -> Self:
        columns = encoded(inputs.variables, values)
        low, high = np.fmin.reduce(columns), np.fmax.reduce(columns)
        sample = even_sample(len(values), _MOST_LANDMARKS)
        landmarks = inputs.apply(values[sample])
        distances = _SQUARED(landmarks, landmarks)
        # The model was scored on new groups, so a row's own group does not count as a neighbour.
        group_of = sample if groups is None else groups[sample]
        distances[(group_of[:, None] == group_of) | (distances < 1e-9)] = np.inf
        nearest = distances.min(axis=1)
        reach = np.quantile(nearest[nearest < np.inf], _NEAR_SHARE) if nearest.min() < np.inf else 1e-6
        margin = _margin(columns[sample]) * (high - low)
        return cls(low - margin, high + margin, landmarks, _SLACK * float(reach))

    def beyond_range(self, inputs: Inputs, values: Floats) -> Bools:
        """Rows x variables. A text that training never saw counts too."""
        columns = encoded(inputs.variables, values)
        firsts = np.unique(owners(inputs.variables), return_index=True)[1]
        beyond = np.logical_or.reduceat((columns < self.low) | (columns > self.high), firsts, axis=1)
        return beyond | ((values < 0) & [bool(variable.levels) for variable in inputs.variables])

    def far(self, rows: Floats) -> Bools:
        """Each variable may be in range while their combination is new."""

        def nearest(rows: Floats, landmarks: Floats) -> Floats:
            return in_blocks(lambda part: _SQUARED(part, landmarks).min(axis=1), rows, len(landmarks))

        # Most rows are near one of a few landmarks, and need not be compared with the rest.
        far = nearest(rows, self.landmarks[::_FIRST_EVERY]) > self.reach
        far[far] = nearest(rows[far], self.landmarks) > self.reach
        return far


def _margin(columns: Floats) -> float:
    """Ordinary rows pass the extremes of a sample now and then, and more often the more variables there are.

    Each training row shows by how much: its largest step beyond the range of all the others.
    """
    beyond = np.zeros(len(columns))
    for column in columns.T:
        known = np.flatnonzero(~np.isnan(column))
        order = known[np.argsort(column[known])]
        if len(order) > 2 and (span := column[order[-1]] - column[order[0]]):
            steps = np.abs(column[order[[0, -1]]] - column[order[[1, -2]]]) / span
            np.maximum.at(beyond, order[[0, -1]], steps)
    return float(np.clip(np.quantile(beyond, _NEAR_SHARE), *_MARGINS))


@dataclass(frozen=True)
class Blend:
    """A weighted mean of learners; a single learner is a blend of one."""

    inputs: Inputs
    target: Target
    members: tuple[Predictor, ...]
    weights: tuple[float, ...]
    never_negative: bool

    def predict(self, values: Floats) -> Floats:
        return self.of_scaled(self.inputs.apply(values))

    def of_scaled(self, rows: Floats) -> Floats:
        return self.combined([member.predict(rows)[:, 0] for member in self.members])

    def combined(self, outputs: list[Floats] | Floats) -> Floats:
        return self.floored(np.array(self.weights) @ self.target.restored(np.array(outputs)))

    def floored(self, values: Floats) -> Floats:
        return np.maximum(values, 0) if self.never_negative else values


@dataclass(frozen=True)
class Predictions:
    value: Floats  # NaN for a row without any input
    lower: Floats
    upper: Floats
    beyond_range: Bools  # rows x variables
    far: Bools

    @property
    def outside(self) -> Bools:
        return self.far | self.beyond_range.any(axis=1)


@dataclass(frozen=True)
class RegressionModel:
    blend: Blend
    intervals: Intervals
    coverage: float
    domain: Domain

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.blend.inputs.variables]

    def predict(self, values: Floats) -> Predictions:
        inputs = self.blend.inputs
        beyond = self.domain.beyond_range(inputs, values)
        if beyond.any():  # an error code is a blank, as in training, and its row stays flagged
            values = values.copy()
            values[beyond] = np.where(look_like_codes(values[beyond]), np.nan, values[beyond])
        rows, blank = inputs.apply(values), np.isnan(values)
        value = np.where(blank.all(axis=1), np.nan, self.blend.of_scaled(rows))
        lower, upper, _ = self.intervals.around(value)
        if (gappy := blank.any(axis=1) & ~np.isnan(value)).any():
            below, above = self._doubt_from_blanks(rows[gappy], blank[gappy], value[gappy])
            lower[gappy] -= below
            upper[gappy] += above
        return Predictions(value, self.blend.floored(lower), upper, beyond, self.domain.far(rows))

    def _doubt_from_blanks(self, rows: Floats, blank: Bools, value: Floats) -> Floats:
        """How far below and above the prediction it goes when training rows' values fill the blanks."""
        landmarks, blank = self.domain.landmarks, blank[:, owners(self.blend.inputs.variables)]
        donors = landmarks[even_sample(len(landmarks), _DONORS)]
        tried = [self.blend.of_scaled(np.where(blank, donor, rows)) for donor in donors]
        tail = (1 - self.coverage) / 2
        low, high = np.quantile(tried, [tail, 1 - tail], axis=0, method="weibull")
        return np.maximum([value - low, high - value], 0)

    def check(self) -> None:
        trial = self.predict(np.ones((2, len(self.names))))
        if trial.value.shape != (2,) or not np.isfinite(trial.upper).all():
            raise ValueError("the model gives no prediction")
