"""Kernels, as squared distances in their feature space."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from faultbench.arrays import Floats, squared_norms

KernelName = Literal["rbf", "linear", "poly"]


@dataclass(frozen=True)
class Kernel:
    """rbf: exp(-|x - y|^2 / s^2). linear: x.y. poly: (1 + x.y / s^2)^degree."""

    name: KernelName = "rbf"
    s: float = 1.0
    degree: int = 2

    def __post_init__(self) -> None:
        if self.name not in ("rbf", "linear", "poly") or not self.s > 0 or not 1 <= self.degree <= 6:
            raise ValueError(f"{self} is not rbf, linear or poly, with s above 0 and a degree from 1 to 6")

    def distances(self, rows: Floats, others: Floats) -> Floats:
        """K(x, x) + K(y, y) - 2 K(x, y) for every x in rows and y in others."""
        own, theirs = self.diagonal(rows), self.diagonal(others)
        if self.name == "poly":
            return np.maximum(own[:, None] + theirs - 2 * self._power_less_one(rows @ others.T), 0)
        # |x|^2 + |y|^2 - 2 x.y as one product, which saves several passes over the result.
        factor = -1 / self.s**2 if self.name == "rbf" else 1.0
        left = np.column_stack([rows, own, np.ones(len(rows))])
        result = left @ (factor * np.column_stack([-2 * others, np.ones(len(others)), theirs])).T
        if self.name == "linear":
            return np.maximum(result, 0, out=result)
        np.expm1(np.minimum(result, 0, out=result), out=result)
        result *= -2
        return result

    def diagonal(self, rows: Floats) -> Floats:
        """|x|^2, or K(x, x) - 1 for the polynomial kernel."""
        norms = squared_norms(rows)
        return self._power_less_one(norms) if self.name == "poly" else norms

    def _power_less_one(self, products: Floats) -> Floats:
        # (1 + t)^d - 1 without forming 1 + t, which would round a small t away.
        term = products / self.s**2
        power = term
        for _ in range(self.degree - 1):
            power = power + term + power * term
        return power


def gaussian_units(rows: Floats, centres: Floats, width: float) -> Floats:
    """exp(-|x - c|^2 / width^2), rows x centres."""
    return 1 - Kernel("rbf", width).distances(rows, centres) / 2
