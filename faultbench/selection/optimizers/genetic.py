"""A genetic algorithm: tournaments, uniform crossover, mutation, and survival of the best."""

import numpy as np

from faultbench.arrays import Bools
from faultbench.selection.objective import Objective, Rank
from faultbench.selection.space import SearchPlan, Space


def ga(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """Binary tournaments; uniform crossover and mutation, each with its probability; elitist survival."""
    members: dict[Rank, Bools] = {}  # best first, and no candidate twice
    children = space.random_bits(plan.population, rng)
    for _ in range(plan.iterations):
        # Children compete with their parents, so one behind the last of a full population cannot survive.
        cutoff = max(members) if len(members) == plan.population else None
        for candidate, bits in zip(space.decode(children, rng), children, strict=True):
            if rank := objective(candidate, cutoff):
                members.setdefault(rank, bits)
        members = {rank: members[rank] for rank in sorted(members)[: plan.population]}
        children = _breed(np.array(list(members.values())), plan, rng)


def _breed(best_first: Bools, plan: SearchPlan, rng: np.random.Generator) -> Bools:
    count = plan.population
    mothers, fathers = best_first[rng.integers(len(best_first), size=(2, count, 2)).min(axis=2)]
    crossed = (rng.random((count, 1)) < plan.crossover) & (rng.random(mothers.shape) < 0.5)
    children = np.where(crossed, fathers, mothers)
    if length := children.shape[1]:
        # A mutant flips one bit for certain, and one more on average.
        flips = rng.random(children.shape) < 1 / length
        flips[range(count), rng.integers(length, size=count)] = True
        children ^= flips & (rng.random((count, 1)) < plan.mutation)
    return children
