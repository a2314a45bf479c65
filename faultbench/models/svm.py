"""A support-vector classifier, trained on all rows or on those that span each class's convex hull.

With an RBF kernel every row is a vertex. So each class is cut into small cells, and a cell keeps rows only
until the rest lie within a tolerance of their hull.
"""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError
from sklearn.svm import SVC

from faultbench.arrays import Floats, Ints, squared_norms
from faultbench.compiled import compiled
from faultbench.features.kernels import Kernel
from faultbench.models.exported.kernel_machine import PairwiseVote

EXACT_DIMENSIONS = 4  # above this, most rows are vertices and Qhull is slower than the SVM
_CELL, _LEAST_KEPT = 128, 4
_STEPS = 3  # of Frank-Wolfe, for each row after each new vertex
_TOLERANCE = 1e-3  # libsvm's own
_FREE_ROWS = 2000  # an SVM on this many takes no time, so max_share never asks for fewer
_FEW_VECTORS = 200  # with so few, further rounds cost little and often end in the exact machine
_STAGES = (1 / 6, 1 / 2, 1.0)  # of the rows that may be kept: by the hulls, and after each round


class HullSettings(NamedTuple):
    space: str = "kernel"  # or "input": where distances to the hull are taken
    tolerance: float = 0.01  # the squared distance that a dropped row may lie outside the hull
    max_share: float = 0.3  # of the rows that may be kept


class Reduced(NamedTuple):
    vote: PairwiseVote
    kept: Ints
    exact: bool  # no dropped row is inside the margin, so all rows would give the same machine


@dataclass(frozen=True)
class Svm:
    """C-SVC (Cortes and Vapnik, 1995), one against one, by libsvm."""

    kernel: Kernel = field(default_factory=Kernel)
    C: float = 10.0
    hull: HullSettings | None = None

    def fit(self, rows: Floats, classes: Ints) -> PairwiseVote:
        return (
            self.fit_on_hulls(rows, classes, self.hull).vote if self.hull else self.fit_on_all(rows, classes)
        )

    def fit_on_all(self, rows: Floats, classes: Ints) -> PairwiseVote:
        kernel = self.kernel
        svc = SVC(
            C=self.C, kernel=kernel.name, gamma=kernel.s**-2, degree=kernel.degree, coef0=1, tol=_TOLERANCE
        )
        return PairwiseVote.from_svc(svc.fit(rows, classes))

    def fit_on_hulls(self, rows: Floats, classes: Ints, hull: HullSettings) -> Reduced:
        """Hulls alone are enough only for classes that a hard margin separates. So dropped rows that turn out
        to lie inside the margin are taken back, those nearest the boundary first."""
        most = max(hull.max_share * len(rows), _FREE_ROWS)
        kept, vote = self._start(rows, classes, hull, _STAGES[0] * most / len(rows))
        to_the_end = False
        for stage in count(1):
            if stage >= len(_STAGES) and not to_the_end and len(vote.machine.support) > _FEW_VECTORS:
                break
            margin = vote.predict(rows)[np.arange(len(rows)), classes]
            to_the_end = len(rows) <= _FREE_ROWS or (self.kernel.name == "linear" and margin[kept].min() > 0)
            margin[kept] = np.inf
            if not len(inside := np.flatnonzero(margin < 1 - _TOLERANCE)):
                return Reduced(vote, kept, True)
            if not to_the_end:
                # As far on both sides: rows deep in the wrong class would win without their neighbours.
                near = inside[margin[inside] > -1]
                room = max(int(_STAGES[min(stage, len(_STAGES) - 1)] * most) - len(kept), 0)
                if not len(inside := near[np.argsort(np.abs(margin[near]), kind="stable")[:room]]):
                    break
            kept = np.sort(np.concatenate([kept, inside]))
            vote = self.fit_on_all(rows[kept], classes[kept])
        return Reduced(vote, kept, False)

    def _start(
        self, rows: Floats, classes: Ints, hull: HullSettings, share: float
    ) -> tuple[Ints, PairwiseVote]:
        members = [np.flatnonzero(classes == code) for code in range(classes.max() + 1)]
        linear = self.kernel.name == "linear"
        if linear and rows.shape[1] <= EXACT_DIMENSIONS:
            kept = np.concatenate([own[vertices(rows[own])] for own in members])
            vote = self.fit_on_all(rows[kept], classes[kept])
            if (vote.predict(rows[kept]).argmax(axis=1) == classes[kept]).all():
                return kept, vote
        # In the input space a distance is measured in kernel widths, so that one tolerance suits both spaces.
        in_input = linear or hull.space == "input"
        space, points = (Kernel("linear"), rows / self.kernel.s) if in_input else (self.kernel, rows)
        kept = np.concatenate(
            [own[approximate_hull(points[own], space, hull.tolerance, share)] for own in members]
        )
        return kept, self.fit_on_all(rows[kept], classes[kept])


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
