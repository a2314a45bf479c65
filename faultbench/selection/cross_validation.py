"""A candidate's cross-validated error, fold by fold so that a hopeless one can be dropped early.

Every kind's search uses `CrossValidation`, with its own features, learner and loss.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.selection.space import Candidate

Predict = Callable[[Floats], np.ndarray]  # one output for each row
# From the out-of-fold outputs, and which rows have one so far. It never falls as more rows get one.
Loss = Callable[[Candidate, Floats, Bools], float]


@dataclass(frozen=True)
class CrossValidation:
    features: Callable[[Candidate], Floats]  # rows x the features of its variables
    fit: Callable[[Candidate, Floats, np.ndarray], Predict]  # on some of those rows, with their targets
    target: np.ndarray
    fold_of: Ints
    loss: Loss
    identity: Callable[[Candidate], Hashable] = tuple  # equal for candidates that pose the same problem
    fast_path: Callable[[Candidate, float], Iterator[float]] | None = None  # gives what `running` would

    def running(self, candidate: Candidate, pause_at: float = 0.0) -> Iterator[float]:
        """Rising lower bounds on the error, ending with the error. Those below `pause_at` may be skipped."""
        if self.fast_path:
            return self.fast_path(candidate, pause_at)
        return (self.loss(candidate, *so_far) for so_far in self.out_of_fold(candidate))

    def out_of_fold(self, candidate: Candidate) -> Iterator[tuple[Floats, Bools]]:
        """After each fold: the outputs of fits that never saw their rows, and which rows have one."""
        rows = self.features(candidate)
        outputs, scored = np.zeros(len(rows)), np.zeros(len(rows), bool)
        for fold in np.unique(self.fold_of):
            held = self.fold_of == fold
            outputs[held] = self.fit(candidate, rows[~held], self.target[~held])(rows[held])
            scored |= held
            yield outputs, scored


def misclassification(classes: Ints) -> Loss:
    """The share of all rows that are given a wrong class."""
    return lambda _, named, scored: int((named != classes)[scored].sum()) / len(classes)


def relative_rmse(actual: Floats) -> Loss:
    """The root mean squared error over all rows, as a share of the target's standard deviation."""
    total = float(actual.var()) * len(actual) or 1.0
    return lambda _, predicted, scored: float(np.sqrt(np.sum((predicted - actual)[scored] ** 2) / total))
