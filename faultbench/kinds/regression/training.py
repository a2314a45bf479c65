"""Everything that is learnt from training rows: settings and variables by cross-validation, the blend, and
its conformal intervals."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from math import nan
from typing import Any

import numpy as np

from faultbench import progress
from faultbench.arrays import Bools, Floats, Ints, even_sample
from faultbench.config.regression import RegressionConfig, Regressor
from faultbench.data.dataset import Dataset
from faultbench.evaluation.regression import Intervals
from faultbench.evaluation.splits import block_folds
from faultbench.features.encoding import Inputs, Target, owners, variable_for, variables_of
from faultbench.kinds.constraints import search_space
from faultbench.kinds.held_out import Fold, Trained
from faultbench.kinds.regression.effects import permuted_errors
from faultbench.kinds.regression.model import Blend, Domain, Predictor, RegressionModel
from faultbench.models.blending import blend_weights
from faultbench.models.boosting import leaves_for
from faultbench.models.registry import Learner
from faultbench.models.regressors import Grids, Recipe, fit
from faultbench.selection import local
from faultbench.selection.objective import CrossValidation, Objective, Predict, relative_rmse
from faultbench.selection.optimizers import SearchRecord, minimise
from faultbench.selection.space import Candidate, Setting

_ENOUGH_ERRORS = 5000  # for weights and intervals; further folds are skipped
# Heuristics, tried on creep and on the simulated curing; docs/heuristics.md shows them on other sets.
_SEARCH_ROWS = 1000
_PRIOR_VARIANCE, _HIDDEN = 0.05, 32
_TREES, _FEW_TREES, _NOISY = 250, 60, 0.5  # few where the error is that share of the target's deviation
STRETCHES = 20  # stand for batches when rows are not shuffled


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


@dataclass(frozen=True, kw_only=True)
class FullRun(Trained):
    model: RegressionModel


@dataclass(frozen=True, kw_only=True)
class Scored(Fold):
    """Predictions for the held-out rows of one split. A brief run, such as a rival's, has only the values."""

    value: Floats
    lower: Floats | None = None
    upper: Floats | None = None
    outside: Bools | None = None
    permuted: Floats | None = None  # as `permuted_errors` gives them, for the selected variables


def train(data: Dataset, config: RegressionConfig, brief: bool = False) -> FullRun:
    began = time.perf_counter()
    training = _Training(data, config)
    blend = training.blend()
    actual, outputs = training.out_of_fold
    intervals = Intervals.fit(blend.combined(outputs[training.kept]), actual, config.interval)
    domain = Domain.fit(blend.inputs, data.values[:, training.columns], batches_of(data, config))
    model = RegressionModel(blend, intervals, config.interval, domain)
    return FullRun(
        model=model,
        selected=np.array(training.columns),
        hyperparameters=training.hyperparameters(),
        seconds={"search_s": time.perf_counter() - began},
        record=training.record,
    )


def score_fold(training: Dataset, test: Dataset, config: RegressionConfig, brief: bool) -> Scored:
    if brief:
        bare = _Training(training, config)
        return Scored(
            selected=np.array(bare.columns), value=bare.blend().predict(test.values[:, bare.columns])
        )
    trained = train(training, config)
    values = test.values[:, trained.selected]
    found = trained.model.predict(values)
    # Every model is scored on every row, also on one whose chosen inputs are all blank.
    value = np.where(np.isnan(found.value), trained.model.blend.predict(values[:1] * np.nan), found.value)
    assert test.target is not None
    splits, donors = (
        config.validation.splits or config.validation.outer_folds,
        training.values[:, trained.selected],
    )
    return Scored(
        selected=trained.selected,
        value=value,
        lower=found.lower,
        upper=found.upper,
        outside=found.outside,
        permuted=permuted_errors(trained.model.blend, values, test.target, donors, splits),
    )


class _Training:
    def __init__(self, data: Dataset, config: RegressionConfig) -> None:
        assert data.target is not None
        self._data, selection = data, config.optimizer
        self._variables = variables_of(data, config.transforms)
        target = variable_for(config.target, data.target, config.transforms.get(config.target, "none"))
        problem = Problem(
            Inputs.fit(self._variables, data.values).apply(data.values),
            owners(self._variables),
            data.target,
            Target.fit(target, data.target),
            folds_of(data, config.validation.folds, config),
            config.seed,
        )
        selects = selection.name != "none"
        sample = _sample(
            problem.fold_of, selection.max_rows or (_SEARCH_ROWS // 2 if selects else _SEARCH_ROWS)
        )
        blends = config.model.learner is None
        searched = Regressor(name="kernel_ridge") if blends else config.model
        assert searched.learner
        grids = grids_of(searched.learner, searched, len(data), problem.target.scale)
        self.columns: tuple[int, ...] = tuple(range(len(data.names)))
        self.record: SearchRecord | None = None
        if selects:
            first, _ = tuned(problem.take(sample), searched.name, grids)
            self.columns, self.record = selected(problem.take(sample), first, data, config)
            problem = problem.with_variables(self.columns)
        self._problem = problem
        recipe, error = tuned(problem.take(sample), searched.name, grids)
        self._recipes = [recipe, *(_partners(error, len(data)) if blends else [])]
        self._weights = np.ones(1)
        if len(self._recipes) > 1:
            actual, outputs = self.out_of_fold
            self._weights = blend_weights(problem.target.restored(outputs) - actual)
        self.kept = self._weights > 0

    @cached_property
    def out_of_fold(self) -> tuple[Floats, Floats]:
        """Actual values, and each member's scaled output for them from a fit that had not seen them."""
        problem, actual, outputs = self._problem, [], []
        for fold in range(folds := problem.fold_of.max() + 1):
            held = problem.fold_of == fold
            fits = (problem.fit(r, problem.rows[~held], problem.actual[~held]) for r in self._recipes)
            actual.append(problem.actual[held])
            outputs.append([fitted.predict(problem.rows[held])[:, 0] for fitted in fits])
            progress.report((fold + 2) / (folds + 2))
            if fold and sum(map(len, actual)) >= _ENOUGH_ERRORS:
                break
        return np.concatenate(actual), np.hstack(outputs)

    def blend(self) -> Blend:
        problem, variables = self._problem, [self._variables[column] for column in self.columns]
        return Blend(
            Inputs.fit(variables, self._data.values[:, self.columns]),
            problem.target,
            tuple(problem.fit(recipe, problem.rows, problem.actual) for recipe, _ in self._weighted()),
            tuple(weight for _, weight in self._weighted()),
            never_negative=bool(problem.actual.min() >= 0),
        )

    def hyperparameters(self) -> dict[str, Any]:
        if len(self._recipes) == 1:
            return self._recipes[0].settings
        return {
            f"{recipe.name}.{key}": value
            for recipe, weight in self._weighted()
            for key, value in ({"weight": round(weight, 3)} | recipe.settings).items()
        }

    def _weighted(self) -> list[tuple[Recipe, float]]:
        return [(r, float(weight)) for r, weight in zip(self._recipes, self._weights, strict=True) if weight]


def _sample(fold_of: Ints, most: int) -> Ints:
    """Spread evenly over the rows, with some from every fold."""
    spread = even_sample(len(fold_of), most)
    return np.union1d(spread, np.unique(fold_of, return_index=True)[1])


def _partners(relative_error: float, rows: int) -> list[Recipe]:
    """The blend's other members. They cost most to tune and gain least, so their settings follow rules."""
    # A weight penalty is the noise variance over the weights' prior variance.
    penalty = float(f"{np.clip(relative_error**2 / _PRIOR_VARIANCE, 0.01, 20):.2g}")
    return [
        Recipe("linear", {"ridge": penalty}),
        Recipe("mlp", {"hidden": _HIDDEN, "ridge": penalty}),
        Recipe(
            "trees", {"trees": _FEW_TREES if relative_error >= _NOISY else _TREES, "leaves": leaves_for(rows)}
        ),
    ]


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


def folds_of(data: Dataset, folds: int, config: RegressionConfig) -> Ints:
    """Shuffled, or else blocks of neighbouring rows."""
    seed = config.seed if config.validation.shuffle else None
    return block_folds(np.zeros(len(data), int), folds, data.groups, seed)


def batches_of(data: Dataset, config: RegressionConfig) -> Ints | None:
    """Rows that are held out together, and so are nearer to each other than new rows will be."""
    if data.groups is not None or config.validation.shuffle:
        return data.groups
    return folds_of(data, STRETCHES, config)
