"""`classifier: auto`: discriminants and trees, each weighted by how well it names held-out blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.models.probabilities import ProbabilityModel

Weights = dict[str, tuple[float, float]]  # the weight and the sharpness of each member

# Heuristics, tried on a hydraulic rig, a multiphase flow rig, Tennessee Eastman and two tables of parts.
# Weights fitted by least squares did worse, as a few blocks of time rank the members only roughly.
_SHARPNESS = 2.0 ** np.arange(-6, 1.6, 0.5)
_PREFERENCE = 4  # a member with a Brier score that is 19% higher gets half the weight
_NEGLIGIBLE_BRIER, _LEAST_WEIGHT = 0.01, 0.05
_MOST_CELLS = 100_000  # of the held-out probabilities that are looked at
_TAIL = 0.005


@dataclass(frozen=True)
class LinearReadings:
    """The first inputs, which are the row's own readings, on their linear scale again.

    They are cut off one range beyond most training rows, or an error code would swamp their covariance.
    """

    low: Floats
    high: Floats

    @classmethod
    def fit(cls, compressed: Floats) -> Self:
        readings = np.sinh(compressed)
        least, low, high, most = np.quantile(readings, [0, _TAIL, 1 - _TAIL, 1], axis=0)
        return cls(np.where(high > low, 2 * low - high, least), np.where(high > low, 2 * high - low, most))

    def of(self, inputs: Floats) -> Floats:
        return np.asarray(np.clip(np.sinh(inputs[:, : len(self.low)], dtype=float), self.low, self.high))


@dataclass(frozen=True)
class Member:
    name: str
    model: ProbabilityModel
    readings: LinearReadings | None  # None if it sees all the inputs
    weight: float = 1.0
    sharpness: float = 1.0

    def probabilities(self, inputs: Floats) -> Floats:
        seen = self.readings.of(inputs) if self.readings else inputs
        return sharpened(self.model.probabilities(seen), self.sharpness)


@dataclass(frozen=True)
class Blend:
    """P(class) = sum_m weight_m p_m^sharpness_m / Z_m, over the members' probabilities p_m."""

    members: tuple[Member, ...]

    @property
    def classes(self) -> int:
        return self.members[0].model.classes

    def probabilities(self, inputs: Floats) -> Floats:
        return np.sum([member.weight * member.probabilities(inputs) for member in self.members], axis=0)

    def weighted(self, weights: Weights) -> Self:
        members = (replace(m, weight=weights[m.name][0], sharpness=weights[m.name][1]) for m in self.members)
        return replace(self, members=tuple(members))


def sharpened(probabilities: Floats, sharpness: float) -> Floats:
    """Temperature scaling (Guo et al., 2017), with the temperature 1 / sharpness."""
    if sharpness == 1:
        return probabilities
    powers = probabilities**sharpness
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def weigh(held_out: Sequence[Floats], classes: Ints) -> list[tuple[float, float]]:
    """Each member's weight and sharpness, from its out-of-fold probabilities, rows x classes.

    The sharpness gives the least Brier score B, and the weight is in proportion to B^-4.
    """
    rows = np.random.default_rng(0).permutation(len(classes))[: _MOST_CELLS // held_out[0].shape[1]]
    truth = np.eye(held_out[0].shape[1])[classes[rows]]
    briers = np.array(
        [[((sharpened(one[rows], power) - truth) ** 2).sum() for power in _SHARPNESS] for one in held_out]
    )
    weights = (briers.min(axis=1) / len(rows) + _NEGLIGIBLE_BRIER) ** -_PREFERENCE
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    sharpness = _SHARPNESS[briers.argmin(axis=1)]
    return list(zip((weights / weights.sum()).tolist(), sharpness.tolist(), strict=True))
