"""The wrapper search: which variables, and which hyperparameters, name the fewest rows wrongly."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from faultbench.arrays import Floats, Ints, columns_of
from faultbench.config.isolation import IsolationClassifier, IsolationConfig
from faultbench.errors import InputError
from faultbench.features.kernels import Kernel
from faultbench.kinds.constraints import search_space
from faultbench.kinds.isolation.blend import LinearReadings, Member
from faultbench.kinds.isolation.examples import Examples
from faultbench.models.detector import Classifier, SphereForEachClass, fit_classifier
from faultbench.models.registry import ONE_CLASS, classifiers
from faultbench.models.svm import HullSettings
from faultbench.selection.objective import CrossValidation, Objective, Predict, misclassification
from faultbench.selection.optimizers import SearchRecord, minimise
from faultbench.selection.space import Candidate

Setting = dict[str, Any]  # one value for each hyperparameter that is searched
_SEARCH_TREES = 20  # enough to rank subsets
_MOST_READINGS, _MOST_COVARIANCES = 2000, 2_000_000  # the cells of all covariances: 16 MB, and about a second


@dataclass(frozen=True)
class Choice:
    variables: tuple[int, ...]
    setting: Setting
    record: SearchRecord | None = None  # None when there was nothing to choose


def settings_of(config: IsolationClassifier) -> list[Setting]:
    """Every combination of the hyperparameters that are given as lists."""
    grid = {key: values for key in config.learner.searched if (values := getattr(config, key))}
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def classifier_for(config: IsolationConfig, setting: Setting, features: int) -> tuple[Classifier, Setting]:
    """Also return the searched hyperparameters as they take effect."""
    block, learner = config.classifier, config.classifier.learner
    width = setting.get("s", float(np.sqrt(features)))
    kernel, hull = Kernel(block.kernel, width, block.degree), block.hull and HullSettings(**dict(block.hull))
    fitter = learner.build(
        dict(block) | setting | {"kernel": kernel, "hull": hull, "seed": config.seed % 2**32}
    )
    used = {key: getattr(fitter, key, width) for key in learner.searched}
    return SphereForEachClass(fitter) if learner.task == ONE_CLASS else fitter, used


def with_classifier(config: IsolationConfig, **keys: Any) -> IsolationConfig:
    return config.model_copy(update={"classifier": config.classifier.model_copy(update=keys)})


def candidates(examples: Examples, choice: Choice, config: IsolationConfig) -> tuple[str, ...]:
    """The members of the classifier that these rows can support."""
    readings = int((examples.features_of(choice.variables) < examples.readings).sum())
    members = config.classifier.members
    if not 0 < readings <= _MOST_READINGS:
        return members[:1]
    if len(examples.problem.labels) * readings**2 > _MOST_COVARIANCES:
        return (members[0], *(name for name in members[1:] if not classifiers()[name].covariance_a_class))
    return members


def fit_members(
    examples: Examples, choice: Choice, config: IsolationConfig, names: Iterable[str]
) -> tuple[Member, ...]:
    """The config's first member sees all the features, and the others only the row's readings."""
    used = examples.features_of(choice.variables)
    inputs, members = columns_of(examples.inputs, used), []
    for name in names:
        readings = None
        if name != config.classifier.members[0]:
            readings = LinearReadings.fit(inputs[:, : max((used < examples.readings).sum(), 1)])
        seen = readings.of(inputs) if readings else inputs
        classifier, _ = classifier_for(with_classifier(config, name=name), choice.setting, seen.shape[1])
        model = fit_classifier(classifier, seen, examples.classes, len(examples.problem.labels))
        members.append(Member(name, model, readings))
    return tuple(members)


def choose(examples: Examples, config: IsolationConfig) -> Choice:
    data, optimizer, constraints = examples.problem.data, config.optimizer, config.constraints
    settings = settings_of(config.classifier)
    offered = sorted({column for source in examples.sources for column in source.owners})
    if optimizer.name == "none" and len(settings) == 1:
        return Choice(tuple(offered), settings[0])
    # The grid's first axis is detection's amount of denoising.
    space = search_space(data, offered, (1, len(settings)), constraints)
    objective = Objective(
        _naming_errors(examples, config),
        len(data.names),
        config.weights.beta_for(len(data.names)),
        max_error=constraints.max_f1,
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


def _naming_errors(examples: Examples, config: IsolationConfig) -> CrossValidation:
    """The share of rows that the classifier alone names wrongly on the inner folds."""
    problem, sample = examples.problem, np.arange(len(examples.rows))
    if len(sample) > config.optimizer.max_rows:
        sample = np.sort(np.random.default_rng(0).choice(sample, config.optimizer.max_rows, replace=False))
    inputs, classes = examples.inputs[sample], examples.classes[sample]
    fold_of = problem.folds(config.validation.folds, config.shuffle_seed)[examples.rows[sample]]
    if np.ptp(fold_of) == 0:
        raise InputError(
            f"{problem.data.source}: too few rows or groups of each class to cross-validate a search. "
            "Add data, or use optimizer: none with one value for each hyperparameter."
        )
    smaller, settings = (
        with_classifier(config, trees=min(config.classifier.trees, _SEARCH_TREES)),
        settings_of(config.classifier),
    )

    def fit(candidate: Candidate, rows: Floats, target: Ints) -> Predict:
        if not rows.shape[1]:  # one sensor of a redundant pair, say, which names no row rightly
            return lambda held: np.full(len(held), -1)
        classifier, _ = classifier_for(smaller, settings[candidate.setting[1]], rows.shape[1])
        model = fit_classifier(classifier, rows, target, len(problem.labels))
        return lambda held: model.probabilities(held).argmax(axis=1)

    return CrossValidation(
        lambda candidate: inputs[:, examples.features_of(candidate.variables)],
        fit,
        classes,
        fold_of,
        misclassification(classes),
        lambda candidate: (examples.features_of(candidate.variables).tobytes(), candidate.setting),
    )
