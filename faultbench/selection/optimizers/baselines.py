"""What a search has to beat: no selection, blind guessing, forward selection and a filter."""

from math import inf

import numpy as np

from faultbench import progress
from faultbench.arrays import Floats
from faultbench.selection import local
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


def forward(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """Sequential forward selection: add the variable that helps most and retune, until f stops falling."""
    if space.sizes[-1] == len(space.keep):
        local.best_of(objective, (Candidate(space.keep, setting) for setting in space.settings))
        return
    here, before = Candidate(space.keep, space.settings[0]), None
    if len(space.keep) in space.sizes:
        before = objective(here)
    while len(here.variables) < space.sizes[-1]:
        # A subset that is still too small must not be able to win.
        allowed = len(here.variables) + 1 in space.sizes
        evaluate = objective if allowed else objective.measure
        added = (space.subset((*here.variables, new)) for new in space.free if new not in here.variables)
        found = local.best_of(evaluate, (Candidate(subset, here.setting) for subset in added))
        assert found
        found = local.retune(evaluate, space, found)
        if before and before < found:
            return
        here, before = found.candidate, found if allowed else None


def filter_selection(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """Rank the variables by their mutual information with the target. The objective picks only how many."""

    def relevance(variable: int) -> float:
        features = objective.errors.features(Candidate((variable,), space.settings[0]))
        return max((mutual_information(column, objective.errors.target) for column in features.T), default=0)

    order, best = sorted(space.free, key=relevance, reverse=True), None
    for size in space.sizes:
        subset = space.subset(order[: size - len(space.keep)])
        best = local.best_of(objective, (Candidate(subset, setting) for setting in space.settings), best)


def mutual_information(column: Floats, target: np.ndarray) -> float:
    """In nats. Real values are cut into bins of equal counts, as many as the cube root of the rows."""
    shares = np.linspace(0, 1, round(len(column) ** (1 / 3)) + 1)[1:-1]

    def codes(values: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(values, return_inverse=True)
        if values.dtype.kind != "f" or len(distinct) <= len(shares) + 1:
            return places
        return np.searchsorted(np.quantile(values, shares), values)

    def entropy(classes: np.ndarray) -> float:
        counts = np.unique(classes, return_counts=True)[1]
        return float(np.log(len(classes)) - counts @ np.log(counts) / len(classes))

    x, y = codes(column), codes(target)
    return entropy(x) + entropy(y) - entropy(x * (y.max() + 1) + y)
