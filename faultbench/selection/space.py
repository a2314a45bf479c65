"""What a search chooses from, and its encoding as bits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import comb, prod
from typing import Literal, NamedTuple

import numpy as np

from faultbench.arrays import Bools

Setting = tuple[int, ...]  # an index into each hyperparameter's grid


class Candidate(NamedTuple):
    variables: tuple[int, ...]  # ascending
    setting: Setting


@dataclass(frozen=True)
class Space:
    free: tuple[int, ...]  # variables that may be chosen or left
    grid: tuple[int, ...]  # number of values of each hyperparameter; the first is the amount of denoising
    keep: tuple[int, ...] = ()
    min_size: int = 1
    max_size: int | None = None

    @cached_property
    def sizes(self) -> range:
        everything = len(self.free) + len(self.keep)
        return range(max(self.min_size, len(self.keep)), min(self.max_size or everything, everything) + 1)

    @cached_property
    def settings(self) -> list[Setting]:
        return list(product(*map(range, self.grid)))

    def subset(self, chosen: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted({*self.keep, *chosen}))

    def subsets(self, size: int, order: Iterable[int] | None = None) -> Iterator[tuple[int, ...]]:
        return map(self.subset, combinations(self.free if order is None else order, size - len(self.keep)))

    def count(self, size: int) -> int:
        return comb(len(self.free), size - len(self.keep)) * prod(self.grid)

    def random_bits(self, count: int, rng: np.random.Generator) -> Bools:
        return rng.random((count, len(self._place_values) + len(self.free))) < 0.5

    def decode(self, bits: Bools, rng: np.random.Generator) -> list[Candidate]:
        """Each grid index, least significant bit first, then a bit for each free variable.

        A row with too few or too many variables is repaired in place, at random.
        """
        head = len(self._place_values)
        chosen = bits[:, head:]
        sizes = chosen.sum(axis=1) + len(self.keep)
        surplus = sizes - np.clip(sizes, self.sizes[0], self.sizes[-1])
        for row in np.flatnonzero(surplus):
            flippable = np.flatnonzero(chosen[row] == (surplus[row] > 0))
            chosen[row, rng.choice(flippable, abs(surplus[row]), replace=False)] ^= True
        settings = (bits[:, :head] @ self._place_values % self.grid).tolist()
        members = np.zeros((len(bits), max((*self.free, *self.keep)) + 1), bool)
        members[:, list(self.free)], members[:, list(self.keep)] = chosen, True
        flat, ends = tuple(members.nonzero()[1].tolist()), members.sum(axis=1).cumsum().tolist()
        return [
            Candidate(flat[start:end], tuple(setting))
            for start, end, setting in zip([0, *ends], ends, settings, strict=False)
        ]

    @cached_property
    def _place_values(self) -> np.ndarray:
        """Bits x hyperparameters."""
        places = [
            (axis, bit) for axis, size in enumerate(self.grid) for bit in range((size - 1).bit_length())
        ]
        values = np.zeros((len(places), len(self.grid)), int)
        for row, (axis, bit) in enumerate(places):
            values[row, axis] = 2**bit
        return values


@dataclass(frozen=True)
class SearchPlan:
    population: int = 50
    iterations: int = 80  # the first population counts as one
    transfer: Literal["set", "flip"] = "set"
    schedule: Literal["forward", "reverse"] = "forward"
    # An inertia that falls over time cripples BPSO but not GBPSO, which would rig their comparison.
    inertia: float = 1.0
    c1: float = 2.0
    c2: float = 2.0
    v_max: float = 4.0
    gompertz_b: tuple[float, float] = (-0.2, -2.0)  # at the start, and at the end
    gompertz_c: tuple[float, float] = (-0.2, -1.5)
    crossover: float = 0.8
    mutation: float = 0.2
    plugin: Callable[..., object] | None = None  # the user's own optimizer

    @property
    def budget(self) -> int:
        return self.population * self.iterations
