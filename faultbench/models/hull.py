"""Fewer training rows for an SVM: those that span each class's convex hull.

With an RBF kernel every row is a vertex. So each class is cut into small cells, and a cell keeps rows only
until the rest lie within a tolerance of their hull.
"""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from faultbench.arrays import Floats, Ints, squared_norms
from faultbench.compiled import compiled
from faultbench.features.kernels import Kernel

EXACT_DIMENSIONS = 4  # above this, most rows are vertices and Qhull is slower than the SVM
_CELL, _LEAST_KEPT = 128, 4
_STEPS = 3  # of Frank-Wolfe, for each row after each new vertex


def vertices(rows: Floats) -> Ints:
    """The exact hull's, found within the subspace that the rows span."""
    centred = rows - rows.mean(axis=0)
    spreads, axes = np.linalg.eigh(centred.T @ centred)
    spanned = centred @ axes[:, spreads > 1e-12 * spreads[-1]]
    if spanned.shape[1] < 2:
        along = centred @ axes[:, -1]
        return np.unique([along.argmin(), along.argmax()])
    try:
        return np.sort(ConvexHull(spanned).vertices).astype(np.int64)
    except QhullError:  # too flat to triangulate
        return np.arange(len(rows))


def approximate_hull(rows: Floats, kernel: Kernel, tolerance: float, max_share: float) -> Ints:
    """Rows whose hull comes within a squared distance of the rest, unless a cell fills its share first."""
    kept = []
    for cell in _cells(rows, np.arange(len(rows))):
        most = min(max(round(max_share * len(cell)), _LEAST_KEPT), len(cell))
        kept.append(cell[_span(kernel.distances(rows[cell], rows[cell]), tolerance, most)])
    return np.concatenate(kept)


def load_compiled() -> None:
    """So that no timing counts the compiler."""
    _span(np.zeros((1, 1)), 0.0, 1)


def _cells(rows: Floats, members: Ints) -> list[Ints]:
    """Halve at the median of a long axis until the parts are small."""
    if len(members) <= _CELL:
        return [members]
    centred = rows[members] - rows[members].mean(axis=0)
    along = centred @ centred[squared_norms(centred).argmax()]
    order = members[np.argpartition(centred @ (along @ centred), len(members) // 2)]
    return _cells(rows, order[: len(order) // 2]) + _cells(rows, order[len(order) // 2 :])


@compiled
def _span(distances: Floats, tolerance: float, most: int) -> Ints:
    """Keep adding the row that is furthest from the hull so far, and move each row's nearest point of it.

    For row x and a mixture p of the kept rows v, `gap` is |x - p|^2 and `reach` is |v - p|^2.
    """
    n = len(distances)
    chosen, mixture, reach = np.zeros(most, np.int64), np.zeros((n, most)), np.zeros((n, most))
    to_kept, gap, scatter = np.zeros((n, most)), np.zeros(n), np.zeros(n)
    newest, count = np.argmax(distances[0]), 0
    while True:
        chosen[count] = newest
        for x in range(n):
            to_kept[x, count] = distances[x, newest]
        for x in range(n):
            if count == 0 or x == newest:
                for v in range(count + 1):
                    mixture[x, v], reach[x, v] = 0.0, to_kept[newest, v]
                mixture[x, count], scatter[x], gap[x] = 1.0, 0.0, distances[x, newest]
            elif gap[x] > 0:
                reach[x, count] = -scatter[x]
                for v in range(count):
                    reach[x, count] += mixture[x, v] * to_kept[newest, v]
                for _ in range(_STEPS):
                    best = 0
                    for v in range(count + 1):
                        if reach[x, v] - to_kept[x, v] > reach[x, best] - to_kept[x, best]:
                            best = v
                    length = reach[x, best]
                    along = (gap[x] + length - to_kept[x, best]) / 2  # (x - p).(v - p)
                    if along <= 1e-12 or length <= 1e-12:
                        break
                    t = min(along / length, 1.0)
                    for v in range(count + 1):
                        mixture[x, v] *= 1 - t
                        reach[x, v] = (1 - t) * (reach[x, v] - t * length) + t * to_kept[chosen[best], v]
                    mixture[x, best] += t
                    scatter[x] = (1 - t) * (scatter[x] + t * length)
                    gap[x] += t * (t * length - 2 * along)
        count += 1
        newest = np.argmax(gap)
        if count == most or gap[newest] <= tolerance + 1e-12:
            return chosen[:count]
