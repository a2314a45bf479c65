"""The optimizers by name, and what a finished search reports."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from faultbench.arrays import Floats
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers.baselines import all_variables, random_search
from faultbench.selection.optimizers.exact import auto, exact
from faultbench.selection.optimizers.genetic import ga
from faultbench.selection.optimizers.swarm import bpso, gbpso
from faultbench.selection.space import SearchPlan, Space

# An optimizer returns a lower bound on f if it can prove one.
Optimizer = Callable[[Objective, Space, SearchPlan, np.random.Generator], float | None]

OPTIMIZERS: dict[str, Optimizer] = {
    "auto": auto,
    "exact": exact,
    "gbpso": gbpso,
    "bpso": bpso,
    "ga": ga,
    "random": random_search,
    "none": all_variables,
}
_MAX_CURVE = 10_000


@dataclass(frozen=True)
class SearchRecord:
    objective: float
    error: float
    feasible: bool  # within the limit on error
    lower_bound: float | None
    evaluations: int
    unique_evaluations: int
    curve: Floats  # iteration, evaluations so far, best f

    @property
    def certified(self) -> bool:
        return self.lower_bound is not None and self.lower_bound >= self.objective

    def best_by_iteration(self, iterations: int) -> Floats:
        reached, _, best = self.curve.T
        return best[np.searchsorted(reached, np.arange(1, iterations + 1), side="right") - 1]


def minimise(name: str, objective: Objective, space: Space, plan: SearchPlan, seed: int) -> SearchRecord:
    """Run an optimizer. The winner is `objective.best`."""
    objective.budget = plan.budget
    lower_bound = OPTIMIZERS[name](objective, space, plan, np.random.default_rng(seed))
    best = objective.best
    return SearchRecord(
        objective=best.f,
        error=best.error,
        feasible=not best.excess,
        lower_bound=lower_bound,
        evaluations=objective.evaluations,
        unique_evaluations=objective.unique_evaluations,
        curve=_curve(objective, plan.population),
    )


def _curve(objective: Objective, population: int) -> Floats:
    """An iteration is `population` evaluations, so that all optimizers share one axis."""
    last = ceil(objective.evaluations / population)
    iterations = np.unique(np.linspace(1, last, min(last, _MAX_CURVE)).round())
    spent = np.minimum(iterations * population, objective.evaluations)
    found_at, values = np.array([(at, rank.f) for at, rank in objective.improvements]).T
    return np.column_stack([iterations, spent, values[np.searchsorted(found_at, spent, side="right") - 1]])
