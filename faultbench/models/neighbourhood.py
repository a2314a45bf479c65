"""The nearest of a few hundred reference rows, by the cells that a row has, and means over them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultbench.arrays import Floats, Ints
from faultbench.compiled import compiled
from faultbench.features.readings import BLANK

REFERENCES, _NEIGHBOURS = 500, 12  # so a mode must hold about 2% of the rows to be known
MOST_REFERENCES = 2**10  # a reference's number takes the lowest bits of its distance
_STEPS = 64  # to a deviation
_FAR = 1e30
_LANES = 64  # the references are padded to whole vector registers
_TOGETHER = 8  # rows whose searches are interleaved, so that none waits for its last result
_BLOCK_ROWS = 2048


class Neighbourhood:
    """Distances come from one matrix product in single precision, of scores rounded to 1/_STEPS.

    Sums of whole numbers are exact, so a row's neighbours do not depend on the rows that come with it.
    """

    def __init__(self, references: Floats, weights: Floats) -> None:
        self._steps, self._last = _STEPS * weights, len(references) - 1
        self._count = min(_NEIGHBOURS, max(len(references) // 5, 1))
        padded = np.pad(np.rint(references * self._steps), ((0, -len(references) % _LANES), (0, 0)))
        self._columns = np.ascontiguousarray(padded.T, np.float32)
        self._norms = (self._columns**2).sum(axis=0)
        self._norms[len(references) :] = 2 * _FAR

    def nearest(self, rows: Floats, slack: Floats, barred: Ints | None = None) -> Ints:
        """Rows x neighbours, the nearest first. `barred` gives a range of references for each row."""
        near = np.empty((len(rows), self._count), np.int64)
        barred = np.zeros((len(rows), 2), np.int64) if barred is None else barred
        for block in (slice(at, at + _BLOCK_ROWS) for at in range(0, len(rows), _BLOCK_ROWS)):
            points = _rounded(rows[block], slack[block], self._steps)
            products = points @ self._columns
            _select(products, points, slack[block], self._columns, self._norms, barred[block], near[block])
        return np.minimum(near, self._last)  # only overflow in a damaged model could reach the padding


@compiled
def mean_of(table: NDArray[Any], near: Ints) -> NDArray[Any]:
    """For each row, the mean of its neighbours' lines of the table, in the table's precision."""
    count = near.shape[1]
    mean, weight = np.zeros((len(near), table.shape[1]), table.dtype), table.dtype.type(1 / count)
    for i in range(len(near)):
        for at in range(0, count - 3, 4):  # four lines a pass: the loop is bound by its stores
            a, b, c, d = near[i, at], near[i, at + 1], near[i, at + 2], near[i, at + 3]
            for j in range(table.shape[1]):
                mean[i, j] += weight * (table[a, j] + table[b, j] + table[c, j] + table[d, j])
        for at in range(count - count % 4, count):
            for j in range(table.shape[1]):
                mean[i, j] += weight * table[near[i, at], j]
    return mean


@compiled
def _rounded(rows: Floats, slack: Floats, steps: Floats) -> NDArray[np.float32]:
    points = np.empty(rows.shape, np.float32)
    for i in range(len(rows)):
        for j in range(len(steps)):
            points[i, j] = np.rint(rows[i, j] * steps[j]) * (slack[i, j] < BLANK)
    return points


@compiled
def _select(
    products: np.ndarray,
    points: np.ndarray,
    slack: Floats,
    columns: np.ndarray,
    norms: np.ndarray,
    barred: Ints,
    near: Ints,
) -> None:
    """A positive float's bits sort as it does. With the reference's number in the lowest of them, each
    neighbour is the least key above the last: a loop without branches, which vectorises.
    """
    keys, width, number_bits = products.view(np.uint32), len(norms), np.uint32(MOST_REFERENCES - 1)
    floors = np.zeros(len(points), np.uint32)
    for first in range(0, len(points), _TOGETHER):
        together = range(first, min(first + _TOGETHER, len(points)))
        for i in together:
            own, blanks = np.float32(0), 0
            for j in range(len(columns)):
                own += points[i, j] ** 2
                blanks += slack[i, j] >= BLANK
            for m in range(width):
                products[i, m] = own + norms[m] - np.float32(2) * products[i, m]
            for j in range(len(columns) if blanks else 0):
                if slack[i, j] >= BLANK:
                    for m in range(width):
                        products[i, m] -= columns[j, m] ** 2
            products[i, barred[i, 0] : barred[i, 1]] = _FAR
            for m in range(width):
                keys[i, m] = keys[i, m] & (np.uint32(2**31 - 1) - number_bits) | np.uint32(m)
        for at in range(near.shape[1]):
            for i in together:
                floor, least = floors[i], np.uint32(2**32 - 1)
                for m in range(width):
                    least = min(least, np.uint32(keys[i, m] - floor))  # a key under the floor wraps round
                near[i, at], floors[i] = (floor + least) & number_bits, floor + least + 1
