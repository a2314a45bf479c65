"""Train a support-vector classifier, on all rows or on their hulls."""

from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC

from faultbench.arrays import Floats, Ints
from faultbench.config.isolation import Hull
from faultbench.features.kernels import Kernel
from faultbench.models.exported.kernel_machine import PairwiseVote
from faultbench.models.hull import EXACT_DIMENSIONS, approximate_hull, vertices

_TOLERANCE = 1e-3  # libsvm's own
_FREE_ROWS = 2000  # an SVM on this many takes no time, so max_share never asks for fewer
_FEW_VECTORS = 200  # with so few, further rounds cost little and often end in the exact machine
_STAGES = (1 / 6, 1 / 2, 1.0)  # of the rows that may be kept: by the hulls, and after each round


class Reduced(NamedTuple):
    vote: PairwiseVote
    kept: Ints
    exact: bool  # no dropped row is inside the margin, so all rows would give the same machine


@dataclass(frozen=True)
class Svm:
    kernel: Kernel
    C: float

    def fit(self, rows: Floats, classes: Ints) -> PairwiseVote:
        kernel = self.kernel
        svc = SVC(
            C=self.C, kernel=kernel.name, gamma=kernel.s**-2, degree=kernel.degree, coef0=1, tol=_TOLERANCE
        )
        return PairwiseVote.from_svc(svc.fit(rows, classes))

    def fit_on_hulls(self, rows: Floats, classes: Ints, hull: Hull) -> Reduced:
        """Hulls alone are enough only for classes that a hard margin separates. So dropped rows that turn out
        to lie inside the margin are taken back, those nearest the boundary first."""
        most = max(hull.max_share * len(rows), _FREE_ROWS)
        kept, vote = self._start(rows, classes, hull, _STAGES[0] * most / len(rows))
        to_the_end = False
        for stage in count(1):
            if stage >= len(_STAGES) and not to_the_end and len(vote.machine.support) > _FEW_VECTORS:
                break
            lead = vote.predict(rows)[np.arange(len(rows)), classes]
            to_the_end = len(rows) <= _FREE_ROWS or (self.kernel.name == "linear" and lead[kept].min() > 0)
            lead[kept] = np.inf
            if not len(inside := np.flatnonzero(lead < 1 - _TOLERANCE)):
                return Reduced(vote, kept, True)
            if not to_the_end:
                # As far on both sides: rows deep in the wrong class would win without their neighbours.
                near = inside[lead[inside] > -1]
                room = max(int(_STAGES[min(stage, len(_STAGES) - 1)] * most) - len(kept), 0)
                if not len(inside := near[np.argsort(np.abs(lead[near]), kind="stable")[:room]]):
                    break
            kept = np.sort(np.concatenate([kept, inside]))
            vote = self.fit(rows[kept], classes[kept])
        return Reduced(vote, kept, False)

    def _start(self, rows: Floats, classes: Ints, hull: Hull, share: float) -> tuple[Ints, PairwiseVote]:
        members = [np.flatnonzero(classes == code) for code in range(classes.max() + 1)]
        linear = self.kernel.name == "linear"
        if linear and rows.shape[1] <= EXACT_DIMENSIONS:
            kept = np.concatenate([own[vertices(rows[own])] for own in members])
            vote = self.fit(rows[kept], classes[kept])
            if (vote.predict(rows[kept]).argmax(axis=1) == classes[kept]).all():
                return kept, vote
        # In the input space a distance is measured in kernel widths, so that one tolerance suits both spaces.
        in_input = linear or hull.space == "input"
        space, points = (Kernel("linear"), rows / self.kernel.s) if in_input else (self.kernel, rows)
        kept = np.concatenate(
            [own[approximate_hull(points[own], space, hull.tolerance, share)] for own in members]
        )
        return kept, self.fit(rows[kept], classes[kept])
