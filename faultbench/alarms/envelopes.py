"""The range of each feature that a class has shown, with room to spare. A row outside it is of a new kind."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample, squared_norms

BLOCKS = 4  # of each class's rows; how far one block outruns the rest shows how far new rows will
# Room, in half-widths. A range of few independent values falls short, and gets this over their root.
_LEAST_ROOM, _ROOM_FOR_FEW = 0.5, 8.0
_SEVERITY = 2.0  # a fault may go this much further again the way that it already departs from normal
_GROSS = 5.0  # half-widths; the room grows with the square of departures of several times this
# Of a row's squared distance from normal, this share may lie outside a fault that the classifier is sure of.
_UNEXPLAINED = 0.5
_FAR_OUTSIDE = 1.0  # squared half-widths
# Heuristics for a new operating point, tried on simulated chillers, three rigs and Tennessee Eastman.
_TOGETHER = 3  # so many variables move with it
_REACH = 1.5  # half-widths beyond the training rows; further out, a row may be unknown again
_MOST_ROWS = 2000


class Ranges:
    """The least and greatest features in each block of each class, gathered a stretch at a time."""

    def __init__(self, classes: int, windows: Ints) -> None:
        """`windows` holds the rows that each feature covers."""
        self.low = np.full((classes, BLOCKS, len(windows)), np.inf)
        self.high = -self.low
        self.independent = np.zeros((classes, len(windows)))
        self._windows = windows

    def add(self, features: Floats, classes: Ints, blocks: Ints) -> None:
        cells = classes * BLOCKS + blocks
        for cell in np.unique(cells):
            rows, at = features[cells == cell], divmod(cell, BLOCKS)
            self.low[at] = np.minimum(self.low[at], rows.min(axis=0))
            self.high[at] = np.maximum(self.high[at], rows.max(axis=0))
            self.independent[at[0]] += len(rows) / self._windows


@dataclass(frozen=True)
class Envelopes:
    """A box for each class. A row's excess is its squared distance from the box, in `unit`s."""

    low: Floats  # classes x features
    high: Floats
    unit: Floats
    has_normal: bool  # it is then the first class

    @classmethod
    def around(cls, ranges: Ranges, has_normal: bool, ignored: Bools) -> Self:
        # A class with no rows is never named; it borrows another's range so that all are finite.
        seen = ranges.independent[:, 0] > 0
        own = np.where(seen, np.arange(len(seen)), seen.argmax())
        (high, high_slack), (low, low_slack) = _furthest(ranges.high[own]), _furthest(-ranges.low[own])
        low = -low
        half = (high - low) / 2
        usual = half[0] if has_normal else np.median(half, axis=0)
        unit = np.where(usual > 1e-9, usual, 4.0)  # a feature that never moves is in the units of its scaling
        room = np.maximum(half, unit) * np.maximum(
            _ROOM_FOR_FEW / np.sqrt(ranges.independent[own]), _LEAST_ROOM
        )
        above, below = high + high_slack + room, low - low_slack - room
        if has_normal:  # a fault begins and ends as normal, and may be more severe than any seen
            above = np.maximum(above, above[0]) + _more_severe(high - above[0], unit)
            below = np.minimum(below, below[0]) - _more_severe(below[0] - low, unit)
        return cls(np.where(ignored, -np.inf, below), np.where(ignored, np.inf, above), unit, has_normal)

    def unlike(self, features: Floats, classes: Ints | int, probability: Floats | float = 1.0) -> Bools:
        allowed = _UNEXPLAINED * probability * self._excess(features, 0) if self.has_normal else 0
        return np.asarray(self._excess(features, classes) > allowed)

    def abnormal(self, features: Floats) -> Bools:
        """For rows that the classifier takes for normal: far outside that range, or outside every class's."""
        strange = ((features < self.low[0]) | (features > self.high[0])).any(axis=1)
        outside = features[strange]
        unlike_all = np.logical_and.reduce([self.unlike(outside, other) for other in range(len(self.low))])
        strange[strange] = unlike_all | (self._excess(outside, 0) > _FAR_OUTSIDE)
        return np.asarray(strange)

    def _excess(self, features: Floats, classes: Ints | int) -> Floats:
        beyond = (features - np.clip(features, self.low[classes], self.high[classes])) / self.unit
        return squared_norms(np.where(np.isnan(beyond), 0, beyond))


@dataclass(frozen=True)
class OperatingRange:
    """Tells a new operating point, at which every class leaves its envelope, from a new fault."""

    low: Floats  # for each variable, over all classes
    high: Floats
    votes: Floats  # 1 for a condition, a third for a variable that moves with the others, else 0

    @classmethod
    def fit(cls, values: Floats, classes: Ints, conditions: Ints) -> Self:
        """A variable moves with the others if the main principal axes, within classes, explain most of it."""
        sample = even_sample(len(values), _MOST_ROWS)
        low, high = np.nan_to_num(np.fmin.reduce(values)), np.nan_to_num(np.fmax.reduce(values))
        within = np.ma.masked_invalid((values[sample] - low) / np.where(high > low, high - low, 1))
        for code in np.unique(classes[sample]):
            within[classes[sample] == code] -= within[classes[sample] == code].mean(axis=0)
        scaled = (within / within.std(axis=0)).filled(0) / np.sqrt(len(sample))
        sizes, axes = np.linalg.svd(scaled, full_matrices=False)[1:]
        # Among independent variables, chance alone gives axes of up to this size (Marchenko and Pastur).
        main = sizes > np.sqrt(_TOGETHER) + np.sqrt(values.shape[1] / len(sample))
        votes = (sizes[main] ** 2 @ axes[main] ** 2 > 0.5) / _TOGETHER
        votes[conditions] = 1
        return cls(low, high, votes)

    def is_new(self, values: Floats) -> Bools:
        beyond = np.abs(values - np.clip(values, self.low, self.high))
        too_far = (beyond > _REACH * (self.high - self.low) / 2) & (self.high > self.low) & (self.votes < 1)
        return np.asarray(((beyond > 0) @ self.votes > 0.99) & ~too_far.any(axis=1))


def _more_severe(departure: Floats, unit: Floats) -> Floats:
    """The room beyond a fault's departure from normal. The size of a gross one says little."""
    departure = np.maximum(departure, 0)
    return departure * np.maximum(_SEVERITY, departure / unit / _GROSS)


def _furthest(highs: Floats) -> tuple[Floats, Floats]:
    """The greatest value, and its lead over the greatest of any other block."""
    second, first = np.moveaxis(np.sort(highs, axis=1)[:, -2:], 1, 0)
    return first, np.where(np.isfinite(second), first - second, 0)
