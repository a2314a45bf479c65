"""The one objective of every search: f = beta * error + (1 - beta) k / p, for k of p variables.

The error is cross-validated fold by fold, so that a hopeless candidate can be dropped early. Each kind
brings its features, learner and loss. All optimizers share the memo, the budget and the trace.
"""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, Protocol, Self

import numpy as np

from faultbench import progress
from faultbench.arrays import Bools, Floats, Ints
from faultbench.selection.space import Candidate

Predict = Callable[[Floats], np.ndarray]  # one output for each row
# From the out-of-fold outputs, and which rows have one so far. It never falls as more rows get one.
Loss = Callable[[Candidate, Floats, Bools], float]
_REPORT_EVERY = 64


class Errors(Protocol):
    """A candidate's error. `CrossValidation` gives any learner's; `BrierScore` solves all folds at once."""

    @property
    def identity(self) -> Callable[[Candidate], Hashable]: ...

    @property
    def features(self) -> Callable[[Candidate], np.ndarray]: ...

    @property
    def target(self) -> np.ndarray: ...

    def running(self, candidate: Candidate, pause_at: float) -> Iterator[float]: ...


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


class Rank(NamedTuple):
    """Compares as candidates do: by the limit on error, then f, then the tie order."""

    excess: float
    f: float
    size: int
    denoising: int
    candidate: Candidate
    error: float


class BudgetSpent(Exception):
    pass


class Objective:
    """Ranks candidates by f, and stops an evaluation once its running error cannot beat the cut-off."""

    def __init__(
        self,
        errors: Errors,
        variables: int,
        beta: float,
        budget: float = inf,
        max_error: float | None = None,
        early_stop: bool = True,
        rough: Errors | None = None,
        pairs: Callable[[], list[tuple[int, int]]] | None = None,
    ) -> None:
        """`rough` gives about the same errors for far less work.

        A smooth error has few local optima, and gives `pairs`: the only other starts that are worth trying.
        """
        self.pairs = pairs
        self.errors = errors
        self._rough = Objective(rough, variables, beta, inf, max_error, early_stop) if rough else None
        self.beta, self._price = beta, (1 - beta) / variables
        self._max_error = inf if max_error is None else max_error
        self._early_stop = early_stop
        self._memo: dict[Hashable, tuple[float, bool]] = {}  # error or a bound on it, and whether it is final
        self.visited: set[Candidate] = set()
        self.budget = budget
        self.evaluations = 0
        self.improvements: list[tuple[int, Rank]] = []  # each new best, and the evaluation that found it

    def restarted(self) -> Self:
        """For another search of the same problem: a fresh budget and trace, and the same memo."""
        fresh = copy(self)
        fresh.visited, fresh.evaluations, fresh.improvements = set(), 0, []
        return fresh

    def roughly(self) -> "Objective | None":
        """For exploring. It has its own budget and trace, so it has no say in the best."""
        return self._rough and self._rough.restarted()

    @property
    def best(self) -> Rank:
        return self.improvements[-1][1]

    @property
    def unique_evaluations(self) -> int:
        return len(self.visited)

    def rank(self, candidate: Candidate, error: float) -> Rank:
        size = len(candidate.variables)
        # Rounded, so that equal sums tie however they were added up.
        f = round(self.beta * error + self._price * size, 12)
        excess = round(error - self._max_error, 12) if error > self._max_error else 0.0
        return Rank(excess, f, size, candidate.setting[0], candidate, error)

    def floor(self, size: int) -> float:
        """No candidate of this size has a lower f."""
        return round(self._price * size, 12)

    def __call__(self, candidate: Candidate, cutoff: Rank | None = None) -> Rank | None:
        """Spend one evaluation. Return the candidate's rank if it beats the cut-off, else None."""
        if self.evaluations >= self.budget:
            raise BudgetSpent
        self.evaluations += 1
        self.visited.add(candidate)
        rank = self.measure(candidate, cutoff)
        if rank and (not self.improvements or rank < self.best):
            self.improvements.append((self.evaluations, rank))
        if self.evaluations % _REPORT_EVERY == 0 and self.budget < inf:
            progress.report(self.evaluations / self.budget)
        return rank

    def measure(self, candidate: Candidate, cutoff: Rank | None = None) -> Rank | None:
        """The same answer, outside the budget and the trace."""
        key = self.errors.identity(candidate)
        error, final = self._memo.get(key, (0.0, False))
        if not final:
            doubtful = self._doubtful_from(candidate, cutoff)
            if cutoff and error >= doubtful and self.rank(candidate, error) >= cutoff:
                return None
            for bound in self.errors.running(candidate, doubtful):
                if cutoff and bound >= doubtful and self.rank(candidate, bound) >= cutoff:
                    self._memo[key] = bound, False
                    return None
            self._memo[key] = (error := bound), True
        rank = self.rank(candidate, error)
        return rank if cutoff is None or rank < cutoff else None

    def _doubtful_from(self, candidate: Candidate, cutoff: Rank | None) -> float:
        """An error below this surely beats the cut-off, which spares the full comparison after every fold."""
        if cutoff is None or not self._early_stop:
            return 2.0
        even = (cutoff.f - 1e-9 - self._price * len(candidate.variables)) / (self.beta or 1e-300)
        return min(even, self._max_error)
