"""What a search has to beat: no selection, and blind guessing."""

from math import inf

import numpy as np

from faultbench import progress
from faultbench.selection.objective import Objective
from faultbench.selection.space import Candidate, SearchPlan, Space


def all_variables(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """Keep every variable, and try every setting."""
    objective.budget = inf
    best = None
    for tried, setting in enumerate(space.settings, 1):
        best = objective(Candidate(space.subset(space.free), setting), best) or best
        progress.report(tried / len(space.settings))


def random_search(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """Sizes are drawn evenly on a log scale: a coin for each variable would never give a small subset."""
    sizes = np.array(space.sizes)
    best = None
    for size in rng.choice(sizes, plan.budget, p=(1 / sizes) / (1 / sizes).sum()):
        chosen = rng.permutation(space.free)[: size - len(space.keep)].tolist()
        setting = space.settings[rng.integers(len(space.settings))]
        best = objective(Candidate(space.subset(chosen), setting), best) or best
