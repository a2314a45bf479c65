"""Choose a learner's settings, and on request its variables, by cross-validation in the training rows."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.config.regression import RegressionConfig, Regressor
from faultbench.data.dataset import Dataset
from faultbench.features.encoding import Target
from faultbench.kinds.constraints import search_space
from faultbench.kinds.regression.model import Predictor
from faultbench.models.registry import Learner
from faultbench.models.regressors import Grids, Recipe, fit
from faultbench.selection import local
from faultbench.selection.objective import CrossValidation, Objective, Predict, relative_rmse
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

    def fit(self, recipe: Recipe, rows: Floats, actual: Floats) -> Predictor:
        """Its outputs are scaled."""
        return fit(recipe, rows, self.target.scaled(actual), self.seed, self.target.scale)

    def errors(self, name: str, grids: Grids) -> CrossValidation:
        """The cross-validated RMSE as a share of the target's deviation."""

        def fit_candidate(candidate: Candidate, rows: Floats, actual: Floats) -> Predict:
            fitted = self.fit(_recipe(name, grids, candidate.setting), rows, actual)
            return lambda held: self.target.restored(fitted.predict(held)[:, 0])

        def features(candidate: Candidate) -> Floats:
            return self.with_variables(candidate.variables).rows

        return CrossValidation(features, fit_candidate, self.actual, self.fold_of, relative_rmse(self.actual))


def grids_of(learner: Learner, block: Regressor, rows: int, unit: float) -> Grids:
    """The values to search for each setting, as given or by default. `unit` is the target's deviation."""
    defaults = learner.build({"kernel": block.kernel, "degree": block.degree, "unit": unit}).grids(rows)
    given = {key: value for key, value in block if isinstance(value, list)}
    return {key: sorted(given.get(key, values)) for key, values in defaults.items()}


def _recipe(name: str, grids: Grids, setting: Setting) -> Recipe:
    return Recipe(name, {key: grid[i] for (key, grid), i in zip(grids.items(), setting, strict=True)})


def tuned(problem: Problem, name: str, grids: Grids) -> tuple[Recipe, float]:
    """From the middle of each list, step to a neighbouring value for as long as that helps.

    Also returns the relative error, or NaN when there was nothing to choose.
    """
    errors, variables = problem.errors(name, grids), tuple(np.unique(problem.owners).tolist())
    sizes = [len(grid) for grid in grids.values()]
    here = tuple(size // 2 for size in sizes)
    if max(sizes) == 1:
        return _recipe(name, grids, here), nan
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
            return _recipe(name, grids, here), best.error
        here = best.candidate.setting


def selected(
    problem: Problem, recipe: Recipe, data: Dataset, config: RegressionConfig
) -> tuple[tuple[int, ...], SearchRecord]:
    everything, optimizer = tuple(range(len(data.names))), config.optimizer
    errors = problem.errors(recipe.name, {key: [value] for key, value in recipe.settings.items()})
    beta = 1 / (1 + optimizer.price * len(everything))
    objective = Objective(errors, len(everything), beta, early_stop=optimizer.early_stop)
    space = search_space(data, everything, (1,) * len(recipe.settings), config.constraints)
    record = minimise(optimizer.name, objective, space, optimizer.plan, problem.seed)
    # The budget may run out before a search reaches large subsets; it must not do worse than no search.
    if len(everything) in space.sizes and (
        whole := objective.measure(Candidate(everything, space.settings[0]), objective.best)
    ):
        return everything, replace(record, objective=whole.f, error=whole.error)
    return objective.best.candidate.variables, record
