"""f = beta * error + (1 - beta) k / p for k of p variables.

All optimizers share its memo, its budget and its trace.
"""

from collections.abc import Hashable, Iterator
from copy import copy
from math import inf
from typing import NamedTuple, Protocol, Self

from faultbench import progress
from faultbench.selection.space import Candidate

_REPORT_EVERY = 64


class Errors(Protocol):
    def running(self, candidate: Candidate, pause_at: float) -> Iterator[float]:
        """Rising lower bounds on error, ending with error itself. Those below `pause_at` may be skipped."""

    def identity(self, candidate: Candidate) -> Hashable:
        """Equal for candidates that pose the same problem."""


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
    ) -> None:
        """`rough` gives about the same errors for far less work."""
        self._errors = errors
        self._rough = Objective(rough, variables, beta, inf, max_error, early_stop) if rough else None
        self._beta, self._price = beta, (1 - beta) / variables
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
        f = round(self._beta * error + self._price * size, 12)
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
        key = self._errors.identity(candidate)
        error, final = self._memo.get(key, (0.0, False))
        if not final:
            doubtful = self._doubtful_from(candidate, cutoff)
            if cutoff and error >= doubtful and self.rank(candidate, error) >= cutoff:
                return None
            for bound in self._errors.running(candidate, doubtful):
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
        even = (cutoff.f - 1e-9 - self._price * len(candidate.variables)) / (self._beta or 1e-300)
        return min(even, self._max_error)
