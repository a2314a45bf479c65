"""Where the training rows lie. Elsewhere a prediction and its interval have nothing to stand on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample, in_blocks, squared_norms
from faultbench.features.encoding import Inputs, encoded, owners

_MOST_LANDMARKS = 2000
_MARGINS = (0.05, 0.5)  # the least and the most, as shares of a variable's range
_NEAR_SHARE = 0.99
_SLACK = 1.2**2  # on the squared distance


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
        distances = _offset_distances(landmarks, landmarks) + squared_norms(landmarks)[:, None]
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

        def nearest(block: Floats) -> Floats:
            return _offset_distances(block, self.landmarks).min(axis=1) + squared_norms(block)

        return in_blocks(nearest, rows, width=len(self.landmarks)) > self.reach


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


def _offset_distances(rows: Floats, others: Floats) -> Floats:
    """Squared distances, less each row's own squared norm."""
    distances = (-2 * rows) @ others.T
    distances += squared_norms(others)
    return distances
