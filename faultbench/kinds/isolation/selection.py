"""The wrapper search: which variables, and which hyperparameters, name the fewest rows wrongly."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Ints, columns_of
from faultbench.config.isolation import IsolationConfig
from faultbench.errors import InputError
from faultbench.kinds.constraints import search_space
from faultbench.kinds.isolation.classifiers import Setting, fit_classifier, settings_of
from faultbench.kinds.isolation.examples import Examples
from faultbench.models.probabilities import ProbabilityModel
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers import SearchRecord, minimise
from faultbench.selection.space import Candidate

_SEARCH_TREES = 20  # enough to rank subsets


@dataclass(frozen=True)
class Choice:
    variables: tuple[int, ...]
    setting: Setting
    record: SearchRecord | None = None  # None when there was nothing to choose


class NamingErrors:
    """The share of rows that the classifier alone names wrongly on the inner folds."""

    def __init__(self, examples: Examples, config: IsolationConfig) -> None:
        problem, self._examples, self._seed = examples.problem, examples, config.seed
        sample = np.arange(len(examples.rows))
        if len(sample) > config.optimizer.max_rows:
            sample = np.sort(
                np.random.default_rng(0).choice(sample, config.optimizer.max_rows, replace=False)
            )
        self._inputs, self._classes = examples.inputs[sample], examples.classes[sample]
        self._fold_of = problem.folds(config.validation.folds, config.shuffle_seed)[examples.rows[sample]]
        if np.ptp(self._fold_of) == 0:
            raise InputError(
                f"{problem.data.source}: too few rows or groups of each class to cross-validate a search. "
                "Add data, or use optimizer: none with one value for each hyperparameter."
            )
        self._classifier = config.classifier.model_copy(
            update={"trees": min(config.classifier.trees, _SEARCH_TREES)}
        )
        self._settings = settings_of(config.classifier)

    def identity(self, candidate: Candidate) -> Hashable:
        return self._examples.features_of(candidate.variables).tobytes(), candidate.setting

    def running(self, candidate: Candidate, pause_at: float) -> Iterator[float]:
        inputs, classes = self._inputs[:, self._examples.features_of(candidate.variables)], self._classes
        if not inputs.shape[1]:  # one sensor of a redundant pair, say
            yield 1.0
            return
        setting, count, wrong = self._settings[candidate.setting[1]], len(self._examples.problem.labels), 0
        for fold in np.unique(self._fold_of):
            held = self._fold_of == fold
            fitted, _ = fit_classifier(
                inputs[~held], classes[~held], count, self._classifier, setting, self._seed
            )
            wrong += int((fitted.probabilities(inputs[held]).argmax(axis=1) != classes[held]).sum())
            yield wrong / len(classes)


def choose(examples: Examples, config: IsolationConfig) -> Choice:
    data, optimizer, constraints = examples.problem.data, config.optimizer, config.constraints
    settings = settings_of(config.classifier)
    offered = sorted({column for source in examples.sources for column in source.owners})
    if optimizer.name == "none" and len(settings) == 1:
        return Choice(tuple(offered), settings[0])
    # The grid's first axis is detection's amount of denoising.
    space = search_space(data, offered, (1, len(settings)), constraints)
    objective = Objective(
        NamingErrors(examples, config),
        len(data.names),
        config.weights.beta_for(len(data.names)),
        max_f1=constraints.max_f1,
        early_stop=optimizer.early_stop,
    )
    record = minimise(optimizer.name, objective, space, optimizer.plan, config.seed)
    best = objective.best.candidate
    if not len(examples.features_of(best.variables)):
        raise InputError(
            "The search found no subset that holds all the sensors of a difference or a residual. "
            "Raise constraints.max_variables, or set features.levels to true."
        )
    return Choice(best.variables, settings[best.setting[1]], record)


def fit_choice(
    examples: Examples, choice: Choice, config: IsolationConfig
) -> tuple[Ints, ProbabilityModel, Setting]:
    """The features that are used, the classifier, and its hyperparameters as they took effect."""
    used, count = examples.features_of(choice.variables), len(examples.problem.labels)
    inputs = columns_of(examples.inputs, used)
    return used, *fit_classifier(
        inputs, examples.classes, count, config.classifier, choice.setting, config.seed
    )
