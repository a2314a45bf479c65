"""Searches for the largest value in a vector, written on integers, which vectorise where floats do not."""

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import allocation_free, inlined
from faultbench.models.one_class.solvers.workspace import FALL, HIGH, LOW, RISE

SHUT = -1e200  # added to the reach of a row that cannot move in the wanted direction
_ROW_BITS = 2**24 - 1


@inlined
def mark(vectors: Floats, b: Floats, i: int) -> None:
    vectors[RISE, i] = 0.0 if b[i] < vectors[HIGH, i] else SHUT
    vectors[FALL, i] = 0.0 if b[i] > vectors[LOW, i] else SHUT


@inlined
def bits(value: float) -> int:
    """From 0 up, these sort as the floats do."""
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inlined
def rank(value: float, row: int) -> int:
    """Sorts like a positive value, is negative for a negative one, and ends in the row."""
    return (bits(value) & ~_ROW_BITS) | row


@inlined
def row_of(ranked: int) -> int:
    return ranked & _ROW_BITS


@allocation_free
def highest(reach: Floats, sign: float, shut: Floats) -> int:
    """The open row with the largest sign * reach."""
    best = -(2**63) + 1
    for j in range(len(reach)):
        pattern = bits(sign * (reach[j] - reach[0]) + shut[j])
        best = max(best, ((pattern ^ ((pattern >> 63) & (2**63 - 1))) & ~_ROW_BITS) | j)
    return row_of(best)
