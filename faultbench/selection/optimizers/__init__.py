"""The optimizers by name, and what a finished search reports."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

import numpy as np

from faultbench.arrays import Floats
from faultbench.errors import InputError, blamed_on
from faultbench.selection.objective import BudgetSpent, Objective
from faultbench.selection.optimizers.baselines import all_variables, filter_selection, forward, random_search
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
    "forward": forward,
    "filter": filter_selection,
    "none": all_variables,
}
_SWARM = ("inertia", "c1", "c2", "v_max")
# The settings in SearchPlan that not every optimizer reads.
OWN_KEYS = {
    "gbpso": (*_SWARM, "schedule", "gompertz_b", "gompertz_c"),
    "bpso": (*_SWARM, "transfer"),
    "ga": ("crossover", "mutation"),
}
_MAX_CURVE = 10_000


@dataclass(frozen=True)
class SearchRecord:
    objective: float
    error: float
    beta: float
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
    objective.budget, lower_bound, rng = plan.budget, None, np.random.default_rng(seed)
    with suppress(BudgetSpent):
        if name in OPTIMIZERS:
            lower_bound = OPTIMIZERS[name](objective, space, plan, rng)
        else:
            _run_plugin(name, objective, space, plan, rng)
    best = objective.best
    return SearchRecord(
        objective=best.f,
        error=best.error,
        beta=objective.beta,
        feasible=not best.excess,
        lower_bound=lower_bound,
        evaluations=objective.evaluations,
        unique_evaluations=objective.unique_evaluations,
        curve=_curve(objective, plan.population),
    )


def _run_plugin(
    name: str, objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator
) -> None:
    """What it returns is ignored, as a bound that it claims could not be checked."""
    assert plan.plugin
    with blamed_on(f"The optimizer {name}"), suppress(BudgetSpent):
        plan.plugin(objective, space, plan, rng)
    if not objective.improvements:
        raise InputError(f"The optimizer {name} evaluated no candidate; it must call objective(candidate).")
    variables = objective.best.candidate.variables
    if variables != space.subset(set(variables) & set(space.free)) or len(variables) not in space.sizes:
        raise InputError(
            f"The optimizer {name} chose the variables {variables}, which the constraints do not allow. "
            "Make candidates with space.decode or space.subset."
        )


def _curve(objective: Objective, population: int) -> Floats:
    """An iteration is `population` evaluations, so that all optimizers share one axis."""
    last = ceil(objective.evaluations / population)
    iterations = np.unique(np.linspace(1, last, min(last, _MAX_CURVE)).round())
    spent = np.minimum(iterations * population, objective.evaluations)
    found_at, values = np.array([(at, rank.f) for at, rank in objective.improvements]).T
    return np.column_stack([iterations, spent, values[np.searchsorted(found_at, spent, side="right") - 1]])
