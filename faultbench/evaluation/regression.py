"""Errors of predicted numbers, and conformal prediction intervals from out-of-fold errors."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from faultbench.arrays import Floats

_ROWS_IN_A_TAIL = 15  # of each band, so that its quantile is steady
_MOST_BANDS = 8


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def mae(errors: Floats) -> float:
    return float(np.mean(np.abs(errors)))


def covered(actual: Floats, lower: Floats, upper: Floats) -> float:
    return float(np.mean((lower <= actual) & (actual <= upper)))


def rows_for(coverage: float) -> int:
    """The fewest errors for such an interval: the range of n holds another with chance (n - 1) / (n + 1)."""
    return ceil(2 / (1 - coverage) - 1 - 1e-9)


def falls_short(found: float, coverage: float, count: int) -> bool:
    """Whether so many independent rows miss their intervals a fifth more often than promised, or worse.

    The shortfall must also pass a one-sided binomial test at 5%, in its normal approximation.
    """
    chance = 1.645 * (coverage * (1 - coverage) / count) ** 0.5
    return bool(coverage - found > max(0.2 * (1 - coverage), chance))


@dataclass(frozen=True)
class Intervals:
    """Errors often grow with the prediction, so each band of predictions has its own quantiles."""

    edges: Floats
    below: Floats  # for each band, what to add to a prediction
    above: Floats
    mean: Floats

    def __post_init__(self) -> None:
        if not len(self.below) == len(self.above) == len(self.mean) == len(self.edges) + 1:
            raise ValueError("the intervals lack a band")

    @classmethod
    def fit(cls, predicted: Floats, actual: Floats, coverage: float) -> Self:
        tail = (1 - coverage) / 2
        bands = int(np.clip(len(predicted) * tail / _ROWS_IN_A_TAIL, 1, _MOST_BANDS))
        ordered = np.sort(predicted)
        edges = np.unique(ordered[np.arange(1, bands) * len(ordered) // bands])
        edges = edges[edges > ordered[0]]  # so that no band is empty, however many predictions tie
        band_of = np.searchsorted(edges, predicted, side="right")
        errors = [actual[band_of == band] - predicted[band_of == band] for band in range(len(edges) + 1)]
        below = [min(-_conformal_quantile(-band, 1 - tail), 0.0) for band in errors]
        above = [max(_conformal_quantile(band, 1 - tail), 0.0) for band in errors]
        return cls(edges, np.array(below), np.array(above), np.array([band.mean() for band in errors]))

    def around(self, predicted: Floats) -> Floats:
        """The lower bound, the upper bound and the mean of what follows such a prediction, stacked."""
        band = np.searchsorted(self.edges, predicted, side="right")
        return predicted + np.array([self.below, self.above, self.mean])[:, band]


def _conformal_quantile(errors: Floats, share: float) -> float:
    """A new error is at or below the k-th of n with probability k / (n + 1)."""
    return float(np.sort(errors)[min(ceil((len(errors) + 1) * share - 1e-9), len(errors)) - 1])
