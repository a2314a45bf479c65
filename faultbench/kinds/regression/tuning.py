"""Choose a learner's settings, and on request its variables, by cross-validation in the training rows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from math import nan, sqrt

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.config.regression import RegressionConfig
from faultbench.data.dataset import Dataset
from faultbench.features.encoding import Target
from faultbench.kinds.constraints import search_space
from faultbench.kinds.regression.fitting import Grids, Recipe, fit
from faultbench.selection import local
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers import SearchRecord, minimise
from faultbench.selection.space import Candidate, Setting


@dataclass(frozen=True)
class Problem:
    rows: Floats  # scaled
    owners: Ints  # the variable of each column
    actual: Floats
    target: Target
    fold_of: Ints
    seed: int

    def take(self, rows: Ints) -> "Problem":
        return replace(self, rows=self.rows[rows], actual=self.actual[rows], fold_of=self.fold_of[rows])

    def with_variables(self, variables: tuple[int, ...]) -> "Problem":
        kept = np.isin(self.owners, variables)
        return replace(self, rows=self.rows[:, kept], owners=self.owners[kept])

    def held_out(self, recipe: Recipe, fold: int) -> Floats:
        """The scaled predictions for one fold, from a fit on the others."""
        test = self.fold_of == fold
        fitted = fit(
            recipe, self.rows[~test], self.target.scaled(self.actual[~test]), self.seed, self.target.scale
        )
        return fitted.predict(self.rows[test])[:, 0]


@dataclass(frozen=True)
class _RelativeErrors:
    """The cross-validated RMSE as a share of the target's deviation."""

    problem: Problem
    name: str
    grids: Grids

    def recipe(self, setting: Setting) -> Recipe:
        return Recipe(
            self.name, {key: grid[i] for (key, grid), i in zip(self.grids.items(), setting, strict=True)}
        )

    def running(self, candidate: Candidate, pause_at: float) -> Iterator[float]:
        problem, recipe = self.problem.with_variables(candidate.variables), self.recipe(candidate.setting)
        squares, total = 0.0, float(problem.actual.var()) * len(problem.actual) or 1.0
        for fold in np.unique(problem.fold_of):
            predicted = problem.target.restored(problem.held_out(recipe, fold))
            squares += float(np.sum((predicted - problem.actual[problem.fold_of == fold]) ** 2))
            yield sqrt(squares / total)

    def identity(self, candidate: Candidate) -> Hashable:
        return candidate


def tuned(problem: Problem, name: str, grids: Grids) -> tuple[Recipe, float]:
    """From the middle of each list, step to a neighbouring value for as long as that helps.

    Also returns the relative error, or NaN when there was nothing to choose.
    """
    errors, variables = _RelativeErrors(problem, name, grids), tuple(np.unique(problem.owners).tolist())
    sizes = [len(grid) for grid in grids.values()]
    here = tuple(size // 2 for size in sizes)
    if max(sizes) == 1:
        return errors.recipe(here), nan
    objective = Objective(errors, len(variables), beta=1.0)
    best = objective(Candidate(variables, here))
    while True:
        steps = (
            Candidate(variables, (*here[:axis], value, *here[axis + 1 :]))
            for axis, size in enumerate(sizes)
            for value in (here[axis] - 1, here[axis] + 1)
            if 0 <= value < size
        )
        best = local.best_of(objective, steps, best)
        assert best
        if best.candidate.setting == here:
            return errors.recipe(here), best.f1
        here = best.candidate.setting


def selected(
    problem: Problem, recipe: Recipe, data: Dataset, config: RegressionConfig
) -> tuple[tuple[int, ...], SearchRecord]:
    everything, optimizer = tuple(range(len(data.names))), config.optimizer
    errors = _RelativeErrors(problem, recipe.name, {key: [value] for key, value in recipe.settings.items()})
    beta = 1 / (1 + optimizer.price * len(everything))
    objective = Objective(errors, len(everything), beta, early_stop=optimizer.early_stop)
    space = search_space(data, everything, (1,) * len(recipe.settings), config.constraints)
    record = minimise(optimizer.name, objective, space, optimizer.plan, problem.seed)
    # The budget may run out before a search reaches large subsets; it must not do worse than no search.
    if len(everything) in space.sizes and (
        whole := objective.measure(Candidate(everything, space.settings[0]), objective.best)
    ):
        return everything, replace(record, objective=whole.f, error=whole.f1)
    return objective.best.candidate.variables, record
