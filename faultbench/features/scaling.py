"""Centre and scale by the normal training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats

# Scaled values are cut off here, so that squares and kernels of a sensor's error code stay finite.
_FURTHEST = 1e6
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Scaler:
    mean: Floats
    scale: Floats
    median: Floats  # stands in for a missing cell
    frozen: Bools  # never moved in the normal rows
    informative: Bools  # moved in some training row, and was seen in a normal one

    @classmethod
    def fit(cls, values: Floats, is_fault: Bools | None = None) -> Self:
        normal = values[np.ones(len(values), bool) if is_fault is None else ~is_fault]
        seen = ~np.isnan(normal).all(axis=0)
        normal[:, ~seen] = 0
        median = np.nanmedian(normal, axis=0) if np.isnan(normal).any() else np.median(normal, axis=0)
        frozen = np.asarray(~_differs(normal, median).any(axis=0) & seen)
        informative = np.asarray(_differs(values, median).any(axis=0) & seen)
        # A column that moves only in faults is a fine detector, and needs some unit.
        scale = np.where(frozen, _deviation(values, median), _deviation(normal, median))
        mean = np.where(frozen, median, np.nanmean(normal, axis=0))
        return cls(mean, np.where(informative, scale, np.inf), median, frozen, informative)

    def apply(self, values: Floats) -> Floats:
        """Missing cells take the median, and columns that are not informative become 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = values - self.mean
            scaled /= self.scale
        if (missing := np.isnan(scaled)).any():
            np.copyto(scaled, (self.median - self.mean) / self.scale, where=missing)
        return np.clip(scaled, -_FURTHEST, _FURTHEST, out=scaled)

    def thawed(self, values: Floats) -> Bools:
        """For each frozen column, where it moves."""
        readings, level = values[:, self.frozen], self.median[self.frozen]
        with np.errstate(over="ignore"):  # another export may hold the same setpoint in single precision
            return _differs(readings, level) & (readings != level.astype(np.float32))


def _differs(values: Floats, level: Floats) -> Bools:
    return np.abs(values - level) > _ROUNDING * np.abs(level)


def _deviation(values: Floats, median: Floats) -> Floats:
    """Of the cells that are there; filled ones would shrink it."""
    centred = values - median
    centred[:, np.isnan(centred).all(axis=0)] = 0
    unit = (
        np.nanmax(np.abs(centred), axis=0) + np.finfo(float).tiny
    )  # or squares of 1e200 and 1e-200 are lost
    return np.nanstd(centred / unit, axis=0) * unit
