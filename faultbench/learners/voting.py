"""A support-vector classifier: one machine for each pair of classes, and their vote."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from faultbench.arrays import Floats
from faultbench.learners.kernel_machine import KernelMachine


@dataclass(frozen=True)
class PairwiseVote:
    machine: KernelMachine  # an output for each pair, positive for the pair's first class
    classes: int
    type: Literal["pairwise_vote"] = "pairwise_vote"

    @classmethod
    def from_svc(cls, fitted: Any) -> Self:
        machine = KernelMachine.from_svm(fitted)
        if len(fitted.classes_) == 2:  # scikit-learn turns this one sign around
            machine = replace(machine, weights=-machine.weights, intercepts=-machine.intercepts)
        return cls(machine, len(fitted.classes_))

    def predict(self, rows: Floats) -> Floats:
        """Each class's closest contest: positive if it wins every vote, and 1 on the margin."""
        decisions = self.machine.predict(rows)
        closest = np.full((self.classes, len(rows)), np.inf)
        for pair, (first, second) in enumerate(zip(*np.triu_indices(self.classes, 1), strict=True)):
            np.minimum(closest[first], decisions[:, pair], out=closest[first])
            np.minimum(closest[second], -decisions[:, pair], out=closest[second])
        return closest.T

    @property
    def margin(self) -> float:
        """1 / |w| in the kernel's feature space, for the narrowest pair."""
        machine = self.machine
        squares = (machine.weights * (machine.predict(machine.support) - machine.intercepts)).sum(axis=0)
        return float(max(squares.max(), np.finfo(float).tiny) ** -0.5)
