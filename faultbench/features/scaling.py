"""Centre and scale columns by the normal training rows."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.features.step import ONE_STREAM, Step, Stream

# Scaled values are cut off here, so that squares and kernels of a sensor's error code stay finite.
FURTHEST = 1e6
_ROUNDING = 1e-14
_STILL_SPREAD = 0.25  # of a feature that never moves in normal rows, such as a count of repeats
_QUARTILES_APART = 1.349  # in a Gaussian's deviations


@dataclass(frozen=True)
class Scaler(Step):
    """z = (x - mean) / scale, with the mean and population deviation of the normal rows."""

    mean: Floats
    scale: Floats
    median: Floats  # stands in for a missing cell
    frozen: Bools  # never moved in the normal rows
    informative: Bools  # moved in some training row, and was seen in a normal one
    keeps_blanks: bool = False
    type: Literal["scaler"] = "scaler"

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

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        """Missing cells take the median unless they are kept, and uninformative columns become 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = rows - self.mean
            scaled /= self.scale
        if (missing := np.isnan(scaled)).any():
            missing &= ~np.isnan(rows) if self.keeps_blanks else True
            np.copyto(scaled, (self.median - self.mean) / self.scale, where=missing)
        return np.clip(scaled, -FURTHEST, FURTHEST, out=scaled)

    def thawed(self, values: Floats) -> Bools:
        """For each frozen column, where it moves."""
        readings, level = values[:, self.frozen], self.median[self.frozen]
        with np.errstate(over="ignore"):  # another export may hold the same setpoint in single precision
            return _differs(readings, level) & (readings != level.astype(np.float32))


@dataclass(frozen=True)
class Standardise(Step):
    """(x - centre) / spread for residuals, which keep their blanks and may lie very far out."""

    centre: Floats
    spread: Floats
    type: Literal["standardise"] = "standardise"

    @classmethod
    def fit(cls, normal: Floats) -> Self:
        known = np.ma.masked_invalid(normal)
        spread = known.std(axis=0).filled(1)
        return cls(known.mean(axis=0).filled(0), np.where(spread > 1e-9, spread, 1))

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        return np.clip((rows - self.centre) / self.spread, -1e9, 1e9)


@dataclass(frozen=True)
class RobustScaler(Step):
    """z = (x - median) / (IQR / 1.349) by the normal rows, and with `compress`, arcsinh(z / 2)."""

    centre: Floats
    spread: Floats
    compress: bool  # so that a fault of 1,000 spreads does not hide one of 5

    @classmethod
    def fit(cls, normal: Floats, compress: bool) -> Self:
        low, centre, high = np.quantile(normal[:: len(normal) // 5000 + 1], [0.25, 0.5, 0.75], axis=0)
        deviation = normal.std(axis=0)
        spread = np.where(high - low > 1e-3 * deviation, (high - low) / _QUARTILES_APART, deviation)
        return cls(centre, np.where(spread > 1e-9, spread, _STILL_SPREAD), compress)

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        return self.compressed(self.departures(rows))

    def departures(self, features: Floats) -> Floats:
        departures = features - self.centre
        departures /= self.spread
        return departures

    def compressed(self, departures: Floats) -> Floats:
        """In place, as these are the largest arrays of a run."""
        if self.compress:
            departures /= 2
            np.arcsinh(departures, out=departures)
        return departures


def _differs(values: Floats, level: Floats) -> Bools:
    return np.abs(values - level) > _ROUNDING * np.abs(level)


def _deviation(values: Floats, median: Floats) -> Floats:
    """Of the cells that are there; filled ones would shrink it."""
    centred = values - median
    centred[:, np.isnan(centred).all(axis=0)] = 0
    # In units of the largest, or squares of 1e200 and 1e-200 are lost.
    unit = np.nanmax(np.abs(centred), axis=0) + np.finfo(float).tiny
    return np.nanstd(centred / unit, axis=0) * unit
