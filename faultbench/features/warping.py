"""Inputs for a kernel or a forest: numbers warped to an even spread, and text as indicators."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Floats, Ints

_KNOTS = 65
_RANK_SPREAD = 12**0.5  # gives a uniform rank unit variance


@dataclass(frozen=True)
class Warp:
    """x -> asinh((x - median) / deviation) + rank(x), standardised; a level's code -> one indicator a level.

    The rank spreads out crowded values, and the asinh keeps far ones far without letting them dominate.
    """

    knots: Floats  # columns x quantiles
    ranks: Floats  # of the knots
    deviation: Floats
    centre: Floats
    spread: Floats
    levels: Ints  # how many each column has; 0 for a number

    @classmethod
    def fit(cls, rows: Floats, levels: Ints) -> Self:
        """`rows` is rows x columns, with no missing cell."""
        ordered = np.sort(rows.T, axis=1)
        knots = ordered[:, np.linspace(0, len(rows) - 1, _KNOTS).round().astype(int)]
        # Tied values share their middle rank.
        twice = [
            np.searchsorted(column, at) + np.searchsorted(column, at, "right")
            for column, at in zip(ordered, knots, strict=True)
        ]
        ranks = _RANK_SPREAD * np.array(twice) / (2 * len(rows))
        deviation, one = _or_one(rows.std(axis=0)), np.ones(rows.shape[1])
        warped = cls(knots, ranks, deviation, 0 * one, one, levels)._numbers(rows)
        return cls(knots, ranks, deviation, warped.mean(axis=0), _or_one(warped.std(axis=0)), levels)

    @property
    def sources(self) -> Ints:
        """The column that each feature comes from."""
        return np.repeat(np.arange(len(self.levels)), np.maximum(self.levels, 1))

    def apply(self, rows: Floats) -> Floats:
        """Rows x features. Two levels are as far apart as two typical numbers; a new level is neither."""
        features = self._numbers(rows)
        if not self.levels.any():
            return features
        parts = [
            rows[:, [column]] == np.arange(count) if count else features[:, [column]]
            for column, count in enumerate(self.levels)
        ]
        return np.hstack(parts, dtype=float)

    def _numbers(self, rows: Floats) -> Floats:
        warped = np.arcsinh((rows - self.knots[:, _KNOTS // 2]) / self.deviation)
        for column, (knots, ranks) in enumerate(zip(self.knots, self.ranks, strict=True)):
            warped[:, column] += np.interp(rows[:, column], knots, ranks)
        return (warped - self.centre) / self.spread


def _or_one(spreads: Floats) -> Floats:
    return np.where(spreads > 1e-12, spreads, 1.0)
